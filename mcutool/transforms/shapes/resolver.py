"""Walks a graph forward from the shapes of its inputs, and builds it again with final shapes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from mcutool.ir.graph import Array, Graph, Layer, Shape, Tensor
from mcutool.ir.graph.control import WhileOptions
from mcutool.ops.lowering import Refusal
from mcutool.ops.refusal import LayerError, UnsupportedLayerError
from mcutool.options.settings import Settings
from mcutool.support.errors import UsageError
from mcutool.transforms.axes import matching_axes
from mcutool.transforms.shapes import dynamic
from mcutool.transforms.shapes.folding import FoldingBuilder, inferred_shapes
from mcutool.transforms.shapes.row_writes import find_row_write
from mcutool.transforms.shapes.sized import Sized, pin


@dataclass
class Findings:
    refusals: list[Refusal] = field(default_factory=list)
    shapes: dict[Tensor, Shape] = field(default_factory=dict)
    """The final shape of each of the file's tensors whose size does not depend on data."""
    constants: dict[Tensor, Array] = field(default_factory=dict)
    """The elements of those that layers write, but that are known at build time."""


def resolve_shapes(graph: Graph, settings: Settings) -> tuple[Graph, Findings]:
    findings = Findings()
    inputs = [replace(t, shape=s) for t, s in input_shapes(graph.inputs, settings.shapes).items()]
    return _Resolver(not settings.passes, findings).graph(graph, inputs, is_main=True), findings


def ports_by_key(ports: Sequence[Tensor], prefix: str) -> dict[str, Tensor]:
    """Users name an input or output by its own name, or by its place, such as in0."""
    return {f"{prefix}{n}": each for n, each in enumerate(ports)} | {t.name: t for t in ports}


def input_shapes(
    inputs: Sequence[Tensor], given: Mapping[str, Sequence[int]]
) -> dict[Tensor, Shape]:
    shapes = {tensor: tensor.shape for tensor in inputs}
    by_key = ports_by_key(inputs, "in")
    for key, shape in given.items():
        if key not in by_key:
            raise UsageError(f"The model has no input {key!r}.", f"Name one of {list(by_key)}.")
        tensor = by_key[key]
        fixed = [axis for axis in range(tensor.rank) if axis not in tensor.open_axes]
        if (
            len(shape) != tensor.rank
            or min(shape, default=1) < 1
            or any(shape[axis] != tensor.shape[axis] for axis in fixed)
        ):
            pattern = ",".join(str(n) if a in fixed else "?" for a, n in enumerate(tensor.shape))
            raise UsageError(
                f"The input {tensor.name!r} cannot have the shape {list(shape)}.",
                f"Its shape is [{pattern}], where only a ? may be chosen, as 1 or more.",
            )
        shapes[tensor] = tuple(shape)
    return shapes


class _Resolver:
    """Resolves one use of one graph. A graph that is called twice becomes two."""

    def __init__(self, folds_only_shapes: bool, findings: Findings) -> None:
        self._folds_only_shapes = folds_only_shapes
        self._findings = findings
        self._builder = FoldingBuilder(folds_only_shapes)
        self._values: dict[Tensor, Tensor | Sized] = {}
        self._producers: dict[Tensor, Layer] = {}

    def graph(self, graph: Graph, arguments: Sequence[Tensor], is_main: bool = False) -> Graph:
        """An argument that is a constant is used as one."""
        inputs = [replace(t, shape=a.shape) for t, a in zip(graph.inputs, arguments, strict=True)]
        stand_ins = {}
        for declared, parameter, argument in zip(graph.inputs, inputs, arguments, strict=True):
            is_constant = argument.is_constant and argument.dtype is parameter.dtype
            self._define(
                declared, replace(parameter, data=argument.data) if is_constant else parameter
            )
            stand_ins[declared] = parameter
        for layer in graph.layers:
            self._builder.origins = layer.origins
            for declared, value in zip(layer.outputs, self._layer(layer), strict=True):
                self._define(declared, value)
                self._producers[declared] = layer
        outputs = [stand_ins.get(t) or self._output(t, graph, is_main) for t in graph.outputs]
        layers = tuple(self._builder.layers)
        return replace(graph, inputs=tuple(inputs), outputs=tuple(outputs), layers=layers)

    def _define(self, declared: Tensor, value: Tensor | Sized) -> None:
        if isinstance(value, Sized) and value.is_static:
            value = pin(self._builder, value, value.bounds, declared)
        self._values[declared] = value
        if isinstance(value, Tensor):
            self._findings.shapes[declared] = value.shape
            if value.data is not None:
                self._findings.constants[declared] = value.data

    def _output(self, declared: Tensor, graph: Graph, is_main: bool) -> Tensor:
        value = self._values.get(declared, declared)
        if isinstance(value, Tensor):
            return value
        producer = next(layer for layer in graph.layers if declared in layer.outputs)
        self._builder.origins = producer.origins
        if is_main:
            return self._builder.apply("SIZED", value.data, value.extents, like=declared)
        return self._static(declared, producer, "and cannot leave its graph")

    def _layer(self, layer: Layer) -> Sequence[Tensor | Sized]:
        try:
            if written := self._row_written(layer):
                return [written]
            inputs = [Sized.of(self._values.get(tensor, tensor)) for tensor in layer.operands]
            if result := dynamic.rewrite(self._builder, layer, inputs):
                return [result]
        except LayerError as error:
            self._findings.refusals.append(Refusal(layer, error))
        problem = "which this operator cannot take"
        operands = tuple(tensor and self._static(tensor, layer, problem) for tensor in layer.inputs)
        resolved = self._with_nested(replace(layer, inputs=operands))
        shapes = inferred_shapes(resolved)
        is_reshaped = any(
            a.shape != b.shape for a, b in zip(layer.operands, resolved.operands, strict=True)
        )
        if shapes and not (is_reshaped or all(map(self._allows, layer.outputs, shapes))):
            # Runtimes disagree on such a file, so lowering reports the contradiction.
            shapes = None
        return self._builder.add(resolved, shapes)

    def _row_written(self, layer: Layer) -> Tensor | None:
        """The layer's output as one REPLACE_ROW, if the exporter says that it keeps its length."""
        if (found := find_row_write(layer, self._producers)) is None:
            return None
        array, row, index = (self._values.get(t, t) for t in (found.array, found.row, found.index))
        if not (
            isinstance(array, Tensor) and isinstance(row, Tensor) and isinstance(index, Tensor)
        ):
            return None
        declared = layer.output
        applies = (
            array.size > 1
            and row.shape == (1, *array.shape[1:])
            and declared.shape[:1] == array.shape[:1]
            and 0 not in declared.open_axes
            and index.size == 1
            and not index.is_constant
        )
        if not applies:
            return None
        return self._builder.apply(
            "REPLACE_ROW", array, row, index, like=declared, shape=array.shape
        )

    @staticmethod
    def _allows(declared: Tensor, shape: Shape) -> bool:
        """Exporters write a single element for a shape that they do not know."""
        is_unknown = bool(declared.open_axes) or declared.size == 1
        return is_unknown or matching_axes(declared.shape, shape) is not None

    def _static(self, declared: Tensor, layer: Layer, problem: str) -> Tensor:
        """Where the exporter fixed each size that depends on data, it is checked at run time."""
        value = self._values.get(declared, declared)
        if isinstance(value, Tensor):
            return value
        if declared.rank == value.rank:
            free = [axis for axis, size in enumerate(value.known) if size is None]
            shape = tuple(declared.shape[a] if a in free else n for a, n in enumerate(value.bounds))
            is_fixed = declared.size > 1 and not set(free) & set(declared.open_axes)
            if is_fixed and math.prod(shape) <= value.data.size:
                return pin(self._builder, value, shape, declared)
        reason = f"the size of {declared.name!r} depends on data, {problem}"
        self._findings.refusals.append(Refusal(layer, UnsupportedLayerError(reason)))
        # Zeros stand in, so that the layers after this one can be checked too.
        return replace(declared, is_variable=True)

    def _with_nested(self, layer: Layer) -> Layer:
        arguments = list(layer.operands[1:] if layer.operator == "IF" else layer.operands)
        if any(len(graph.inputs) != len(arguments) for graph in layer.subgraphs):
            return layer
        if body := layer.options_as(WhileOptions).body_subgraph:
            kept = [
                before is after for before, after in zip(body.inputs, body.outputs, strict=False)
            ]
            arguments = [
                argument if index < len(kept) and kept[index] else replace(argument, data=None)
                for index, argument in enumerate(arguments)
            ]
        return layer.map_subgraphs(
            lambda graph: _Resolver(self._folds_only_shapes, self._findings).graph(graph, arguments)
        )
