"""Converts between a custom operator's bytes, which are a FlexBuffers map, and typed options."""

import struct
from collections.abc import Mapping
from dataclasses import MISSING, Field, fields
from typing import Any

import numpy as np
from flatbuffers import flexbuffers

from mcutool.ir.graph import custom
from mcutool.ir.graph.custom import MappedOptions
from mcutool.ir.graph.options import CustomOptions

CUSTOM_TABLES: Mapping[str, type[MappedOptions]] = {
    kind.name: kind
    for kind in vars(custom).values()
    if isinstance(kind, type) and issubclass(kind, MappedOptions) and kind.name
}
"""The class for each custom operator that has one."""

# What the flatbuffers library raises for a missing key, or for an offset that leads astray.
_DAMAGE = (ArithmeticError, AssertionError, LookupError, TypeError, ValueError, struct.error)


def mapped_fields(kind: type[MappedOptions]) -> dict[str, Field[Any]]:
    """The fields that the map holds, by their keys."""
    own = (each for each in fields(kind) if each.name not in ("name", "data"))
    return {each.metadata.get("key", each.name): each for each in own}


def read_custom_options(name: str, data: bytes) -> CustomOptions:
    """Bytes that cannot be understood stay untyped: they may be meant for a user's plugin.

    Only the known keys are looked up, and only numbers are read, so no damage can make this slow.
    """
    if (kind := CUSTOM_TABLES.get(name)) is None:
        return CustomOptions(name=name, data=data)
    try:
        values = {each.name: _value(data, key, each) for key, each in mapped_fields(kind).items()}
    except _DAMAGE:
        return CustomOptions(name=name, data=data)
    return kind(data=data, **values)


def _value(data: bytes, key: str, field: Field[Any]) -> Any:
    try:
        found = flexbuffers.GetRoot(data).AsMap[key]
    except KeyError:
        if field.default is MISSING:
            raise
        return field.default
    if not (found.IsNumeric or found.IsBool):
        raise TypeError(key)
    if field.type is float:
        with np.errstate(over="ignore"):
            return float(np.float32(found.Value))
    if not -(2**31) <= found.Value < 2**31:
        raise OverflowError(key)
    return bool(found.Value) if field.type is bool else int(found.Value)


def custom_bytes(options: CustomOptions) -> bytes:
    """Options from a file keep its bytes, and so any keys that mcutool does not read."""
    if options.data or not isinstance(options, MappedOptions):
        return options.data
    stored = {key: getattr(options, f.name) for key, f in mapped_fields(type(options)).items()}
    return bytes(flexbuffers.Dumps(stored)) if stored else b""
