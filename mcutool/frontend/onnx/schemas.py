"""What the `onnx` package knows of a node: its schema, its defaults and its outputs' types."""

from collections.abc import Sequence
from typing import Any

import onnx
from onnx import defs, helper, numpy_helper, shape_inference

from mcutool.frontend.onnx import protos
from mcutool.frontend.onnx.file import NEWEST_OPSET
from mcutool.frontend.onnx.values import OnnxValue
from mcutool.ops.refusal import InvalidLayerError, UnsupportedLayerError, require

_INFERENCE_ELEMENTS = 1024
"""Shapes follow only from the values of small constants."""


def schema_of(proto: onnx.NodeProto, opset: int) -> defs.OpSchema | None:
    """None for an operator outside the standard domain."""
    if protos.operator_name(proto) != proto.op_type:
        return None
    if opset > defs.onnx_opset_version():
        raise UnsupportedLayerError(f"opset {opset} is newer than the installed onnx package")
    require(defs.has(proto.op_type, opset), f"opset {opset} has no such operator")
    schema = defs.get_schema(proto.op_type, opset)
    if schema.since_version > NEWEST_OPSET:
        raise UnsupportedLayerError(f"it changed after opset {NEWEST_OPSET}; export with that")
    return schema


def output_types(
    proto: onnx.NodeProto,
    schema: defs.OpSchema | None,
    inputs: Sequence[OnnxValue | None],
    opset: int,
) -> list[onnx.TypeProto]:
    """Also checks the node against its schema."""
    found: dict[str, onnx.TypeProto] = {}
    formal = schema.inputs if schema else ()
    # ONNX's own check lets an empty name pass among any number of inputs.
    is_variadic = formal and formal[-1].option == defs.OpSchema.FormalParameterOption.Variadic
    if is_variadic and not all(inputs[len(formal) - 1 :]):
        raise InvalidLayerError("one of its inputs has no name")
    if schema and not any(protos.subgraphs(proto)):
        given = {name: v for name, v in zip(proto.input, inputs, strict=True) if v}
        # The inference of Pad cannot read axes that are int32.
        most = -1 if proto.op_type == "Pad" else _INFERENCE_ELEMENTS
        found = shape_inference.infer_node_outputs(
            schema,
            proto,
            {name: protos.type_of(value) for name, value in given.items()},
            {
                name: numpy_helper.from_array(protos.array_of(value))
                for name, value in given.items()
                if value.is_constant and value.size <= most
            },
            opset_imports=[helper.make_opsetid("", opset)],
        )
    return [found.get(name, onnx.TypeProto()) for name in proto.output]


def default_attributes(schema: defs.OpSchema | None) -> dict[str, Any]:
    return {
        name: protos.attribute_value(each.default_value)
        for name, each in (schema.attributes if schema else {}).items()
        if each.default_value.type
    }
