"""Operators that are defined by other operators: in the standard, or in the model's own file."""

import onnx
from onnx import defs

from mcutool.frontend.onnx.node import Node
from mcutool.frontend.onnx.protos import subgraphs, type_of
from mcutool.ops.refusal import UnsupportedLayerError

EXPANDED = frozenset(
    ("CenterCropPad", "GeGLU", "MeanVarianceNormalization", "RotaryEmbedding", "SwiGLU")
)
"""The standard operators that are converted through their definitions."""


def standard_function(node: Node, schema: defs.OpSchema | None) -> onnx.FunctionProto:
    assert schema is not None
    fixed = [v for v in schema.function_opset_versions if v <= node.opset]  # type: ignore[attr-defined]
    if fixed:
        body = schema.get_function_with_opset_version(max(fixed))  # type: ignore[attr-defined]
        return onnx.FunctionProto.FromString(body)
    versions = schema.context_dependent_function_opset_versions  # type: ignore[attr-defined]
    if not (usable := [v for v in versions if v <= node.opset]):
        raise UnsupportedLayerError(f"it is not supported in opset {node.opset}")
    types = [(type_of(v) if v else onnx.TypeProto()).SerializeToString() for v in node.inputs]
    body = schema.get_context_dependent_function_with_opset_version(  # type: ignore[attr-defined]
        max(usable), node.proto.SerializeToString(), types
    )
    return onnx.FunctionProto.FromString(body)


def bound_nodes(
    function: onnx.FunctionProto, call: Node, schema: defs.OpSchema | None
) -> list[onnx.NodeProto]:
    """A copy of its nodes, with the call's attributes, and without the inputs that it omits."""
    given = {
        name: each.default_value for name, each in (schema.attributes if schema else {}).items()
    }
    given |= {each.name: each for each in (*function.attribute_proto, *call.proto.attribute)}
    absent = {name for number, name in enumerate(function.input) if not call.optional(number)}
    copy = onnx.GraphProto(node=function.node)
    nodes = list(copy.node)
    for node in nodes:
        node.input[:] = ["" if name in absent else name for name in node.input]
        for attribute in [each for each in node.attribute if each.ref_attr_name]:
            name, value = attribute.name, given.get(attribute.ref_attr_name)
            node.attribute.remove(attribute)
            if value and value.type:
                node.attribute.append(value)
                node.attribute[-1].name = name
        nodes += (inner for graph in subgraphs(node) for inner in graph.node)
    return list(copy.node)
