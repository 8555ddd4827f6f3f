"""Builds a graph from a user's layers. Each is named and checked as it is added."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from mcutool.frontend.state import require_written, with_updates
from mcutool.frontend.types import indices, type_of
from mcutool.ir.graph import Graph, Layer, Shape, Tensor
from mcutool.ir.graph.options import ConcatenationOptions
from mcutool.ops.graph_builder import GraphBuilder, with_inferred_outputs
from mcutool.ops.lowering import find_refusals
from mcutool.ops.refusal import LayerError, UnsupportedLayerError
from mcutool.ops.registry import operator_for
from mcutool.support.errors import UnsupportedError, UsageError
from mcutool.transforms.passes.dead import remove_dead_layers
from mcutool.transforms.passes.pipeline import run_passes
from mcutool.transforms.substitution import substituted


class CheckedBuilder(GraphBuilder):
    def __init__(self) -> None:
        super().__init__()
        self.states: set[Tensor] = set()
        self.updates: dict[Tensor, Tensor] = {}
        """The value that a state has in the next inference."""
        self._names: set[str] = set()
        self._numbers: Counter[str] = Counter()
        """For each name, the number below which all its numbered forms are taken."""
        self._name = ""
        self._transposed: dict[Tensor, tuple[Tensor, Shape]] = {}
        self._first_layer = 0

    def begin(self, name: str | None, default: str) -> None:
        """Starts one of the user's layers. The tensors that it needs are named after it."""
        if name is not None and (not isinstance(name, str) or not name or name in self._names):
            raise UsageError(f"The name {name!r} is taken or empty.", "Choose another.")
        self._name, self._first_layer = name or self._unused(default), len(self.layers)

    def named(self, result: Tensor) -> Tensor:
        """Gives the name to a tensor that the user's layer has just made, and nothing reads yet."""
        if result.name and len(self.layers) == self._first_layer:
            return result
        renamed = replace(result, name=self._name)
        self._names.add(self._name)
        if result.name:
            last = self.layers[-1]
            self.layers[-1] = replace(last, outputs=(renamed, *last.outputs[1:]))
        if result in self._transposed:
            self._transposed[renamed] = self._transposed[result]
        return renamed

    def reserve(self, tensors: Sequence[Tensor]) -> None:
        self._names.update(tensor.name for tensor in tensors)

    def _unused(self, name: str) -> str:
        while True:
            numbered = f"{name}_{self._numbers[name]}" if self._numbers[name] else name
            if numbered not in self._names:
                return numbered
            self._numbers[name] += 1

    def _part(self, tensor: Tensor, role: str) -> Tensor:
        part = replace(tensor, name=self._unused(f"{self._name}/{role}"))
        self.reserve([part])
        return part

    def append(self, layer: Layer) -> tuple[Tensor, ...]:
        """Adds a layer unchecked, and names its outputs and its nameless constants."""
        return super().append(self._with_names(layer))

    def _with_names(self, layer: Layer) -> Layer:
        inputs = (t if t is None or t.name else self._part(t, "constant") for t in layer.inputs)
        outputs = (self._part(tensor, layer.kind.lower()) for tensor in layer.outputs)
        return replace(layer, inputs=tuple(inputs), outputs=tuple(outputs))

    def add(self, layer: Layer) -> tuple[Tensor, ...]:
        """Also checks that mcutool can run the layer."""
        try:
            operator_for(layer)  # It refuses types that the operator does not take.
            layer = self._with_names(with_inferred_outputs(layer))
            # A layer with state means nothing apart from its graph, so compiling checks that.
            if not layer.has_effects:
                for refusal in find_refusals(Graph("", (), (), (layer,))):
                    raise refusal.error
        except LayerError as error:
            cause = f"Cannot add {self._name!r} ({layer.kind}): {error}."
            if isinstance(error, UnsupportedLayerError):
                raise UnsupportedError(cause, "`mcutool ops` lists what runs.") from error
            raise UsageError(cause, "Check its arguments against its inputs' shapes.") from error
        return super().append(layer)

    def transpose(self, source: Tensor, order: Shape) -> Tensor:
        """Two in a row become one or none, so that NCHW layers meet in NHWC."""
        if source in self._transposed:
            source, earlier = self._transposed[source]
            order = tuple(earlier[axis] for axis in order)
        if order == tuple(range(source.rank)):
            return source
        result = self.apply("TRANSPOSE", source, indices(order))
        self._transposed[result] = source, order
        return result

    def pad(self, image: Tensor, margins: Sequence[Shape], value: Tensor | None = None) -> Tensor:
        """Puts margins of zero, or of `value`, round the rows and columns."""
        if not any(map(any, margins)):
            return image
        sizes = indices([(0, 0), *margins, (0, 0)])
        return (
            self.apply("PADV2", image, sizes, value) if value else self.apply("PAD", image, sizes)
        )

    def crop(self, source: Tensor, kept: Mapping[int, range]) -> Tensor:
        """Keeps a range of each of some axes."""
        ranges = [kept.get(axis, range(size)) for axis, size in enumerate(source.shape)]
        starts, sizes = [each.start for each in ranges], tuple(map(len, ranges))
        if sizes == source.shape:
            return source
        return self.apply("SLICE", source, indices(starts), indices(sizes))

    def join(self, parts: Sequence[Tensor], axis: int) -> Tensor:
        if len(parts) == 1:
            return parts[0]
        return self.apply("CONCATENATION", *parts, options=ConcatenationOptions(axis=axis))

    def convert(self, source: Tensor, like: Tensor) -> Tensor:
        """Keeps the real values, and changes the type."""
        if type_of(source) == type_of(like):
            return source
        return self.apply("DEQUANTIZE" if like.dtype.is_float else "QUANTIZE", source, like=like)

    def finish(self, model: str, outputs: Sequence[Tensor], names: Mapping[Tensor, str]) -> Graph:
        """The graph of what the outputs need, with some tensors renamed."""
        graph = Graph("main", tuple(self.inputs), tuple(outputs), tuple(self.layers))
        wanted = set(names.values())
        for tensor in graph.tensors():
            if tensor not in names and tensor.name in wanted:
                raise UsageError(f"The name {tensor.name!r} is taken.", "Choose another.")
        graph = run_passes(with_updates(graph, self.updates, model), [remove_dead_layers])
        require_written(graph, frozenset(self.states))
        named = zip(outputs, graph.outputs, strict=True)
        return substituted(
            graph, {t: replace(t, name=names[old]) for old, t in named if old in names}
        )
