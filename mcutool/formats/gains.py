"""The metadata that says by what quantising multiplied the channels of some tensors.

Such a tensor is named `NAME (equalized N)`, where N is the place of its gains in a list.
"""

import json
import re
from collections.abc import Sequence

import numpy as np

from mcutool.ir.graph import Array, Graph, Tensor
from mcutool.support.errors import ModelError, UnsupportedError

KEY = "mcutool_gains"
DECIMALS = 4
"""Gains have no more, so that they are stored exactly."""

_FORMAT = 1
_LEAST = 1e-12
_MARK = re.compile(r" \(equalized (\d{1,9})\)")


def marked(name: str, number: int) -> str:
    return f"{name} (equalized {number})"


def unmarked(name: str) -> str:
    return _MARK.sub("", name)


def to_bytes(gains: Sequence[Array]) -> bytes:
    listed = [each.astype(float).round(DECIMALS).tolist() for each in gains]
    return json.dumps({"format": _FORMAT, "gains": listed}, separators=(",", ":")).encode()


def gains_in(graph: Graph) -> dict[Tensor, Array]:
    """For each such tensor, the gain of each of its elements in their order, repeated as needed."""
    if KEY not in graph.metadata:
        return {}
    try:
        stored = json.loads(bytes(graph.metadata[KEY]))
        if stored["format"] != _FORMAT:
            raise UnsupportedError(
                f"The model's metadata {KEY} is of a later format.", "Upgrade mcutool."
            )
        marks = {t: _MARK.search(t.name) for t in graph.tensors() if not t.is_constant}
        return {t: _checked(stored["gains"][int(m[1])]) for t, m in marks.items() if m}
    except (ValueError, TypeError, LookupError, RecursionError) as error:
        raise ModelError(
            f"The model's metadata {KEY} is damaged.", "Quantise the model again."
        ) from error


def _checked(listed: object) -> Array:
    gains = np.array(listed, float)
    if gains.ndim != 1 or not gains.size or not np.all((gains > _LEAST) & (gains < 1 / _LEAST)):
        raise ValueError(listed)
    return gains
