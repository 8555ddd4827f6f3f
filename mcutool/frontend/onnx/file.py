"""Parses an ONNX file, with the weights that lie beside it."""

import math
from collections.abc import Iterator
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError
from onnx import external_data_helper, version_converter

from mcutool.formats.files import Content
from mcutool.frontend.onnx.protos import declared_shape, subgraphs
from mcutool.support import limits
from mcutool.support.errors import ModelError, UnsupportedError

OLDEST_OPSET, NEWEST_OPSET = 11, 29
"""The converters follow the definitions in these. An operator that changes later is refused."""
_NUMPY_OPSET = 7
"""The first in which operands broadcast as they do in NumPy."""
_FIRST_RESIZE_OPSET = 10
UNSTATED_ROUNDING = "simple"
"""onnxruntime's name for the `nearest_mode` of the first Resize, which had no such attribute."""

EXPORT_AGAIN = "Export it again, and check that it was copied whole."


def parse_model(
    content: Content, folder: Path | None, subject: str
) -> tuple[onnx.ModelProto, tuple[Path, ...]]:
    """The model, and the side files that it was read from. Those lie in `folder`."""
    limits.ONNX_BYTES.check(len(content), subject)
    try:
        model = onnx.load_model_from_string(bytes(content))
    except DecodeError as error:
        raise ModelError(f"{subject} is damaged, or is not an ONNX model.", EXPORT_AGAIN) from error
    if not model.graph.output or not model.opset_import:
        raise ModelError(f"{subject} is cut short, or is not an ONNX model.", EXPORT_AGAIN)
    limits.TENSORS.check(len(model.graph.node) + len(model.graph.initializer), subject)
    if not all(isinstance(text, str) for text in _texts(model)):
        raise ModelError(f"{subject} is damaged: a name in it is not UTF-8.", EXPORT_AGAIN)
    side_files = tuple(dict.fromkeys(_load_side_files(model, folder, subject)))
    if (opset := opsets_of(model).get("", OLDEST_OPSET)) < OLDEST_OPSET:
        try:
            if opset < _NUMPY_OPSET:
                _require_trailing_broadcasts(onnx.shape_inference.infer_shapes(model))
            model = version_converter.convert_version(model, OLDEST_OPSET)
        except (
            RuntimeError,
            version_converter.ConvertError,
            onnx.shape_inference.InferenceError,
        ) as error:
            raise UnsupportedError(
                f"{subject} is of opset {opset}, and cannot be converted to {OLDEST_OPSET}.",
                "Export it with opset_version=17 or later.",
            ) from error
    if opset == _FIRST_RESIZE_OPSET:
        _mark_unstated_rounding(model)
    return model, side_files


def opsets_of(owner: onnx.ModelProto | onnx.FunctionProto) -> dict[str, int]:
    return {
        "" if each.domain == "ai.onnx" else each.domain: each.version for each in owner.opset_import
    }


def _require_trailing_broadcasts(model: onnx.ModelProto) -> None:
    """The version converter misplaces an operand that lines up with axes before the last."""
    shapes: dict[str, tuple[int | None, ...] | None] = {}
    for graph in _graphs(model):
        shapes |= {
            each.name: declared_shape(each.type)
            for each in (*graph.input, *graph.value_info, *graph.output)
        }
        shapes |= {each.name: tuple(each.dims) for each in graph.initializer}
        for node in (each for each in graph.node if len(each.input) == 2):
            stated = {each.name: each.i for each in node.attribute}
            whole, part = map(shapes.get, node.input)
            axis = stated.get("axis") if stated.get("broadcast") else None
            if node.op_type == "PRelu":
                axis = 1  # It had a slope for each channel.
            if not axis or (part is not None and set(part) <= {1}):
                continue
            if whole is None or part is None or len(whole) - len(part) not in (0, axis):
                raise version_converter.ConvertError(f"{node.op_type} broadcasts from axis {axis}")


def _mark_unstated_rounding(model: onnx.ModelProto) -> None:
    """The version converter says that it rounds down, which holds only where it enlarges."""
    for node in (node for graph in _graphs(model) for node in graph.node):
        for attribute in node.attribute:
            if (node.op_type, attribute.name) == ("Resize", "nearest_mode"):
                attribute.s = UNSTATED_ROUNDING.encode()


def _graphs(model: onnx.ModelProto) -> Iterator[onnx.GraphProto]:
    graphs = [model.graph, *(onnx.GraphProto(node=each.node) for each in model.functions)]
    for graph in graphs:
        yield graph
        graphs += (nested for node in graph.node for nested in subgraphs(node))


def _texts(model: onnx.ModelProto) -> Iterator[str]:
    """The parser gives bytes for a string that is not UTF-8."""
    for graph in _graphs(model):
        yield from (each.name for each in (*graph.input, *graph.output))
        yield from (each.name for each in graph.initializer)
        for node in graph.node:
            yield from (node.name, node.op_type, node.domain, *node.input, *node.output)
            yield from (each.name for each in node.attribute)
            yield from (each.value for each in node.metadata_props)


def _load_side_files(model: onnx.ModelProto, folder: Path | None, subject: str) -> Iterator[Path]:
    tensors = [
        tensor
        for graph in _graphs(model)
        for tensor in (*graph.initializer, *(a.t for node in graph.node for a in node.attribute))
        if external_data_helper.uses_external_data(tensor)
    ]
    limits.WEIGHT_BYTES.check(sum(math.prod(tensor.dims) for tensor in tensors), subject)
    total = 0
    for tensor in tensors:
        stated = {each.key: each.value for each in tensor.external_data}
        name = str(stated.get("location", ""))
        remedy = "Keep it in the model's own folder, as a file and not a link, under that name."
        if folder is None:
            raise ModelError(f"{subject} keeps weights in {name!r}.", "Load it by its path.")
        try:
            if (folder / name).resolve().parent != folder.resolve():
                raise ModelError(
                    f"{subject} keeps weights in {name!r}, outside its folder.", remedy
                )
            total += int(stated.get("length") or (folder / name).stat().st_size)
            limits.ONNX_BYTES.check(total, subject)
            external_data_helper.load_external_data_for_tensor(tensor, str(folder))
        except (OSError, ValueError, TypeError, onnx.checker.ValidationError) as error:
            cause = f"{subject} keeps weights in {name!r}, which is missing or cut short."
            raise ModelError(cause, remedy) from error
        yield folder / name
