"""Tensors, types and attributes, between ONNX's messages and mcutool's own."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from mcutool.frontend.onnx.values import OnnxValue
from mcutool.ir.graph import Array, DType, Shape
from mcutool.ops.refusal import UnsupportedLayerError
from mcutool.support import limits

_CODES = {
    dtype: TensorProto.DataType.Value(
        {DType.FLOAT32: "FLOAT", DType.FLOAT64: "DOUBLE"}.get(dtype, dtype.name)
    )
    for dtype in DType
    if not dtype.is_opaque and dtype.numpy.kind != "c"
}
_DTYPES = {code: dtype for dtype, code in _CODES.items()}


def dtype_of(code: int) -> DType:
    if code not in _DTYPES:
        name = TensorProto.DataType.Name(code).lower()
        raise UnsupportedLayerError(f"the type {name} is not supported")
    return _DTYPES[code]


def value_of(proto: TensorProto) -> OnnxValue:
    dtype = dtype_of(proto.data_type)
    limits.WEIGHT_BYTES.check(dtype.nbytes(math.prod(proto.dims)))
    return OnnxValue.constant(numpy_helper.to_array(proto), dtype)


def array_of(value: OnnxValue) -> Array:
    """In the type that the `onnx` package has for it, which for int4 is not NumPy's own."""
    return np.asarray(value.array, helper.tensor_dtype_to_np_dtype(_CODES[value.dtype]))


def type_of(value: OnnxValue) -> onnx.TypeProto:
    return helper.make_tensor_type_proto(_CODES[value.dtype], value.shape)


def declared_shape(kind: onnx.TypeProto) -> tuple[int | None, ...] | None:
    """None stands for an open axis, or for a shape whose rank is unknown."""
    if not kind.tensor_type.HasField("shape"):
        return None
    axes = kind.tensor_type.shape.dim
    return tuple(
        a.dim_value if a.HasField("dim_value") and a.dim_value >= 0 else None for a in axes
    )


def static_shape(kind: onnx.TypeProto) -> Shape | None:
    shape = declared_shape(kind)
    return None if shape is None or None in shape else tuple(size or 0 for size in shape)


def attribute_value(attribute: onnx.AttributeProto) -> Any:
    value = helper.get_attribute_value(attribute)
    if attribute.type == onnx.AttributeProto.STRINGS:
        return [each.decode(errors="replace") for each in value]
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def operator_name(node: onnx.NodeProto) -> str:
    return node.op_type if node.domain in ("", "ai.onnx") else f"{node.domain}.{node.op_type}"


def subgraphs(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    return (each.g for each in node.attribute if each.HasField("g"))


def captures(node: onnx.NodeProto) -> list[str]:
    """The names that its nested graphs read from outside themselves."""
    found: dict[str, None] = {}
    for graph in subgraphs(node):
        own = {each.name for each in graph.input} | {each.name for each in graph.initializer}
        own.update(name for each in graph.node for name in each.output)
        read = [name for each in graph.node for name in (*each.input, *captures(each))]
        read += (each.name for each in graph.output)
        found |= dict.fromkeys(name for name in read if name and name not in own)
    return list(found)


def live_nodes(
    nodes: Sequence[onnx.NodeProto], outputs: Iterable[str]
) -> tuple[list[onnx.NodeProto], set[str]]:
    """Those that the outputs depend on, and all the names that are read."""
    needed, kept = set(outputs), []
    for node in reversed(nodes):
        if any(name and name in needed for name in node.output):
            needed.update(node.input, captures(node))
            kept.append(node)
    return kept[::-1], needed - {""}
