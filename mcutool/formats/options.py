"""Converts between the schema's option tables and the Graph's options, by their field names."""

import enum
import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np

from mcutool.formats import schema
from mcutool.ir.graph import DType, Graph, control, options
from mcutool.ir.graph.options import Options, UnknownOptions

TABLES: Mapping[str, Any] = {
    name: kind for name, kind in (vars(options) | vars(control)).items() if name.endswith("Options")
}
"""The class for each of the schema's tables that has one."""
_QUANT_SPEC = 14
"""The place of a field of tflite's FullyConnectedOptions that names a scheme of quantisation."""


class OptionError(Exception):
    """An option has a value that the schema does not list."""


@dataclass(frozen=True)
class _OptionField:
    name: str
    stored_name: str
    kind: Any


@functools.cache
def _fields(kind: type) -> tuple[_OptionField, ...]:
    found, hints = [], get_type_hints(kind)
    for name in (field.name for field in fields(kind) if field.metadata.get("stored", True)):
        hint = hints[name]
        present = get_args(hint)[0] if isinstance(hint, UnionType) else hint
        first, *rest = ("fused_activation_function" if name == "activation" else name).split("_")
        suffix = "Index" if present is Graph else ""
        found.append(_OptionField(name, first + "".join(map(str.title, rest)) + suffix, present))
    return tuple(found)


def read_options(operator: Any, graph_at: Callable[[int], Graph]) -> Options | None:
    """The options of a schema `Operator`; None where it has none or they have no fields."""
    code, stored = operator.BuiltinOptionsType(), operator.BuiltinOptions()
    if operator.BuiltinOptions2Type():
        return UnknownOptions(table=f"extended table {operator.BuiltinOptions2Type()}")
    if not code or stored is None:
        return None
    if code not in schema.OPTIONS_NAMES:
        return UnknownOptions(table=f"table {code}")
    name = schema.OPTIONS_NAMES[code]
    spec = stored.Offset(_QUANT_SPEC) if name == "FullyConnectedOptions" else 0
    if spec and stored.VectorLen(spec):
        return UnknownOptions(table=f"{name} with a quant_spec")
    values = vars(schema.table(f"{name}T").InitFromBuf(stored.Bytes, stored.Pos))
    if (kind := TABLES.get(name)) is None:
        return UnknownOptions(table=name) if values else None
    read: Options = kind(
        **{
            field.name: _decode(values[field.stored_name], field.kind, graph_at)
            for field in _fields(kind)
            if values[field.stored_name] is not None
        }
    )
    return read


def _decode(value: Any, kind: Any, graph_at: Callable[[int], Graph]) -> object:
    if kind is Graph:
        return graph_at(value)
    if kind is DType:
        return schema.dtype_of(value)
    if kind is str:
        return value.decode(errors="replace")
    if issubclass(get_origin(kind) or kind, enum.Enum) and all(m.value != value for m in kind):
        raise OptionError(f"{value} is not a valid {kind.__name__}")
    return tuple(value.tolist()) if isinstance(value, np.ndarray) else kind(value)


def write_options(given: Options, index_of: Callable[[Graph], int]) -> tuple[int, Any]:
    """The union tag and the table for `given`."""
    kind: type = type(given)
    name = kind.__name__
    stored = schema.table(f"{name}T")()
    for field in _fields(kind):
        setattr(stored, field.stored_name, _encode(getattr(given, field.name), index_of))
    return schema.OPTIONS_CODES[name], stored


def _encode(value: object, index_of: Callable[[Graph], int]) -> object:
    match value:
        case Graph():
            return index_of(value)
        case DType():
            return schema.DTYPE_CODES[value]
        case enum.Enum():
            return value.value
        case _:
            return value
