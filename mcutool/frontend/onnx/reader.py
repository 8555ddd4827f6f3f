"""From an ONNX model to a Graph, with the file's inputs and outputs."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import onnx

from mcutool.frontend.onnx import protos
from mcutool.frontend.onnx.builder import OnnxBuilder
from mcutool.frontend.onnx.file import EXPORT_AGAIN, opsets_of
from mcutool.frontend.onnx.layout import channels_first
from mcutool.frontend.onnx.refusals import explain
from mcutool.frontend.onnx.scope import Conversion, Scope
from mcutool.frontend.onnx.values import OnnxValue, channels_last
from mcutool.frontend.ports import renumbered
from mcutool.ir.graph import DType, Graph, Shape, Tensor
from mcutool.ir.graph.size import check_rank, check_size
from mcutool.ops.forms import STORABLE
from mcutool.ops.refusal import LayerError
from mcutool.options.settings import Settings
from mcutool.support.errors import McutoolError, ModelError, UnsupportedError, UsageError
from mcutool.transforms.axes import inverse, permuted
from mcutool.transforms.passes.dead import remove_dead_layers
from mcutool.transforms.passes.pipeline import passes_after_conversion, run_passes
from mcutool.transforms.quantizing.conversions import fold_conversions
from mcutool.transforms.shapes.resolver import input_shapes
from mcutool.transforms.substitution import substituted

Shapes = Mapping[str, Sequence[int]]


def read_onnx(model: onnx.ModelProto, subject: str, settings: Settings) -> Graph:
    """Shapes are fixed here, so that the arithmetic on them folds away."""
    shapes, last = settings.shapes, settings.channels_last
    constants = {each.name for each in model.graph.initializer}
    inputs = [_input(each, subject) for each in model.graph.input if each.name not in constants]
    moved = _find_channels_first(model, inputs, shapes, subject) if last else set()
    scope = _convert(model, inputs, shapes, moved, subject)
    builder, outputs, names = scope.builder, list[Tensor](), {}
    for declared in model.graph.output:
        builder.begin(None, f"{declared.name}/port")
        try:
            value = scope.result(declared.name)
        except (LayerError, ValueError) as error:
            raise ModelError(
                f"{subject} has an output that is not sound: {error}.", EXPORT_AGAIN
            ) from error
        result = builder.arranged(
            value, channels_last(value.rank) if declared.name in moved else None
        )
        if result.open_axes and result in outputs:
            raise ModelError(f"{subject} lists the output {declared.name!r} twice.", EXPORT_AGAIN)
        if result.is_constant or result in (*outputs, *builder.inputs):
            result = builder.copy(result)
        outputs.append(result)
        names[result] = replace(result, name=declared.name)
    graph = Graph("main", tuple(builder.inputs), tuple(outputs), tuple(builder.layers))
    graph = _with_input_scales(remove_dead_layers(graph))
    check_size(graph, subject)
    graph = fold_conversions(graph)
    graph = run_passes(graph, passes_after_conversion(graph))
    # Numbered first, so that the last layer keeps its module's name.
    return substituted(renumbered(graph), dict(zip(graph.outputs, names.values(), strict=True)))


def _input(declared: onnx.ValueInfoProto, subject: str) -> Tensor:
    shape = protos.declared_shape(declared.type)
    try:
        dtype = protos.dtype_of(declared.type.tensor_type.elem_type)
    except (LayerError, ValueError):
        dtype = DType.UNKNOWN
    if shape is None or dtype not in STORABLE:
        raise UnsupportedError(
            f"{subject} has an input, {declared.name!r}, of a type that is not supported or of an "
            "unknown rank.",
            f"Export it with tensors of {', '.join(STORABLE)}. `model.float()` undoes `half()`.",
        )
    check_rank(declared.name, len(shape))
    open_axes = tuple(axis for axis, size in enumerate(shape) if size is None)
    sizes = tuple(1 if size is None else size for size in shape)
    return Tensor(declared.name, dtype, sizes, open_axes=open_axes)


def _convert(
    model: onnx.ModelProto,
    inputs: Sequence[Tensor],
    shapes: Shapes,
    moved: Collection[str],
    subject: str,
) -> Scope:
    functions = {(each.domain, each.name, each.overload): each for each in model.functions}
    scope = Scope(Conversion(functions), OnnxBuilder(), opsets_of(model))
    scope.values.update({each.name: each for each in model.graph.initializer})
    orders = [channels_last(t.rank) if t.name in moved else range(t.rank) for t in inputs]
    ports = [
        replace(t, shape=permuted(t.shape, o), open_axes=permuted(inverse(o), t.open_axes))
        for t, o in zip(inputs, orders, strict=True)
    ]
    final = input_shapes(ports, shapes)
    for number, (port, order) in enumerate(zip(ports, orders, strict=True)):
        _require_shape(port, bool({port.name, f"in{number}"} & set(shapes)))
        scope.builder.inputs.append(replace(port, shape=final[port], open_axes=()))
        scope.values[port.name] = OnnxValue.of(scope.builder.inputs[-1], order)
    outputs = [each.name for each in model.graph.output]
    scope.builder.reserve([*ports, *(Tensor(name, DType.UNKNOWN, ()) for name in outputs)])
    scope.convert(model.graph.node, outputs)
    if scope.conversion.refusals:
        raise explain(scope.conversion.refusals, subject)
    return scope


def _require_shape(port: Tensor, is_given: bool) -> None:
    """An open batch is 1. A guess for another axis would be another model."""
    if set(port.open_axes) - {0} and not is_given:
        pattern = ",".join("?" if a in port.open_axes else str(n) for a, n in enumerate(port.shape))
        raise UsageError(
            f"The input {port.name!r} has the shape [{pattern}], and firmware needs a fixed one.",
            f"Add --shape {pattern} with a number for each ?, or export it without dynamic axes.",
        )


def _find_channels_first(
    model: onnx.ModelProto, inputs: Sequence[Tensor], shapes: Shapes, subject: str
) -> set[str]:
    """It takes the shapes of a trial conversion. Given shapes may be in either layout for that."""
    images = {tensor.name for tensor in inputs if tensor.rank > 2}
    try:
        scope = _convert(model, inputs, shapes, images, subject)
    except McutoolError:
        if not shapes:
            raise
        scope = _convert(model, inputs, shapes, (), subject)

    def shape_of(name: str) -> Shape | None:
        value = scope.values.get(name)
        return value.shape if isinstance(value, OnnxValue) and not value.is_constant else None

    return channels_first(model.graph.node, shape_of)


def _with_input_scales(graph: Graph) -> Graph:
    """ONNX gives an integer input its scale where it is read. Here, the input itself has it."""
    for port in graph.inputs:
        readers = [layer for layer in graph.layers if port in layer.inputs]
        casts = [
            r.output for r in readers if r.operator == "CAST" and r.output not in graph.outputs
        ]
        kinds = {(each.dtype, each.quantization) for each in casts}
        if len(casts) == len(readers) and len(kinds) == 1 and casts[0].quantization:
            new = replace(port, quantization=casts[0].quantization)
            rest = tuple(layer for layer in graph.layers if layer not in readers)
            graph = substituted(replace(graph, layers=rest), dict.fromkeys((port, *casts), new))
    return graph
