"""Finds what one of circle and tflite can say and the other cannot."""

import functools
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

from mcutool.formats import schema
from mcutool.formats.schema import Format
from mcutool.ir.graph import DType, Graph, Layer
from mcutool.ir.graph.options import FullyConnectedOptions, WeightsFormat
from mcutool.ir.graph.squash import subnet_of

# Each has its weights as input 1.
_WEIGHTED = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV")
_TFLITE_TYPES = {19: "INT2", 20: "UINT4", 21: "FLOAT8_E4M3FN", 22: "FLOAT8_E5M2"}
_CUSTOM_QUANTIZATION = 1
# It is another field in circle.
_TFLITE_GRAPH_DEBUG_INDEX = 5


def obstacles(graph: Graph, model: Any, stored: Any, target: Format) -> Iterator[str]:
    """Takes one file three ways: as a graph, as a schema `ModelT` and as a schema `Model`."""
    for layer in (layer for each in graph.walk() for layer in each.layers):
        if reason := _layer_obstacle(layer, target):
            yield f"{layer.label} {reason}"
    for number, each in enumerate(model.subgraphs):
        yield from _graph_obstacles(each, stored.Subgraphs(number), number, model, target)
    if _has_unknown_fields(model, stored, shallow=True):
        yield "the model has external buffers, or other fields that are newer than circle 0.10"


def _layer_obstacle(layer: Layer, target: Format) -> str | None:
    if subnet_of(layer):
        return "is squashed: use `mcutool unsquash` first, or take its subnet with --subnet"
    if target is Format.CIRCLE:
        return None
    weights_format = layer.options_as(FullyConnectedOptions).weights_format
    if weights_format is WeightsFormat.SHUFFLED_16X1_FLOAT32:
        return "has weights in the format SHUFFLED16x1FLOAT32"
    weights = layer.optional_input(1) if layer.operator in _WEIGHTED else None
    if weights is None or weights.quantization is None:
        return None
    if weights.dtype is DType.INT16:
        return "has int16 weights, which LiteRT refuses or misreads"
    quantization, source = weights.quantization, layer.optional_input(0)
    is_unsigned, is_asymmetric = weights.dtype is DType.UINT8, any(quantization.zero_points)
    if source and source.dtype.is_float and not weights.dtype.is_float:
        if is_unsigned or is_asymmetric:
            return "is a float layer whose weights LiteRT would take for symmetric int8"
    elif quantization.per_channel and (
        is_unsigned or (is_asymmetric and layer.operator == "FULLY_CONNECTED")
    ):
        return "has weights with a zero point for each channel, where LiteRT takes only one"
    return None


def _graph_obstacles(
    graph: Any, stored: Any, number: int, model: Any, target: Format
) -> Iterator[str]:
    """Reads the tables, so that it sees the graphs and tensors that no layer uses too."""
    place = f" of graph {number}" if number else ""
    if target is Format.TFLITE:
        has_debug_index = graph.debugMetadataIndex >= 0
    else:
        has_debug_index = schema.has_slot(stored, _TFLITE_GRAPH_DEBUG_INDEX)
    if has_debug_index or _has_unknown_fields(graph, stored, shallow=True):
        yield f"graph {number} has debug metadata, which the two formats store differently"
    for index, operator in enumerate(graph.operators or ()):
        entry = model.operatorCodes[operator.opcodeIndex]
        code = schema.operator_code(entry.deprecatedBuiltinCode, entry.builtinCode)
        name = schema.OPERATOR_NAMES.get(code)
        subject = f"layer {index}{place} ({name or f'operator {code}'})"
        if code < 0:
            yield f"{subject} exists only in circle"
        elif name is None:
            yield f"{subject} is newer than circle 0.10"
        elif _has_unknown_fields(operator, stored.Operators(index)):
            yield f"{subject} has options that are newer than circle 0.10"
    for index, tensor in enumerate(graph.tensors or ()):
        if reason := _tensor_obstacle(tensor, stored.Tensors(index), target):
            name = schema.text(tensor.name)
            yield f"tensor {name or index!r}{place} {reason}"


def _tensor_obstacle(tensor: Any, stored: Any, target: Format) -> str | None:
    if tensor.type < 0 or tensor.type not in schema.TYPE_NAMES:
        names = schema.TYPE_NAMES if target is Format.TFLITE else _TFLITE_TYPES
        return f"has the type {names.get(tensor.type, tensor.type)}"
    if tensor.quantization and tensor.quantization.detailsType > _CUSTOM_QUANTIZATION:
        return "is quantised in blocks or along several axes"
    if target is Format.TFLITE and tensor.compressionType:
        return "is compressed"
    if target is Format.CIRCLE and schema.has_slot(stored, schema.TENSOR_STORAGE_SLOT):
        return "is stored in another file"
    if _has_unknown_fields(tensor, stored):
        return "has fields that are newer than circle 0.10"
    return None


def _has_unknown_fields(unpacked: Any, stored: Any, shallow: bool = False) -> bool:
    """Whether the bindings left something behind in a table, or in the tables that it names."""
    name = type(unpacked).__name__.removesuffix("T")
    table = getattr(stored, "_tab", stored)  # The member of a union comes as a bare table.
    typed = schema.table(name)()
    typed.Init(table.Bytes, table.Pos)
    known = _slot_count(name)
    if any(schema.has_slot(typed, slot) for slot in range(known, known + _slots_in(table))):
        return True
    for field, value in {} if shallow else vars(unpacked).items():
        if value is None and getattr(unpacked, f"{field}Type", False) and _member(typed, field):
            return True
        if hasattr(value, "Pack") and _has_unknown_fields(value, _member(typed, field)):
            return True
    return False


def _member(stored: Any, field: str) -> Any:
    return getattr(stored, field[0].upper() + field[1:])()


def _slots_in(table: Any) -> int:
    """A table starts with the distance back to its list of slots, which starts with its size."""
    start = table.Pos - int.from_bytes(
        table.Bytes[table.Pos : table.Pos + 4], "little", signed=True
    )
    return (int.from_bytes(table.Bytes[start : start + 2], "little") - 4) // 2


@functools.cache
def _slot_count(name: str) -> int:
    """The bindings say it only to a builder."""
    counts: list[int] = []
    schema.module(name).Start(SimpleNamespace(StartObject=counts.append))
    return counts[0]
