"""Writes results as JSON."""

import json
import math
from collections.abc import Mapping


def json_document(version: int, fields: Mapping[str, object]) -> str:
    """JSON has no NaN or infinity, so those become strings."""
    return json.dumps(_finite({"format": version, **fields}), indent=2)


def _finite(value: object) -> object:
    if isinstance(value, dict):
        return {key: _finite(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_finite, value))
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
