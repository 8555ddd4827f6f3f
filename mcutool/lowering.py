"""Turns a graph into a program, or says why each layer that stands in the way does."""

from collections.abc import Sequence
from dataclasses import dataclass

from mcutool.errors import McutoolError, ModelError, UnsupportedError
from mcutool.graph import Graph, Layer
from mcutool.limits import LARGEST_TENSOR
from mcutool.ops.copy import Copy
from mcutool.ops.emitter import Emitter
from mcutool.ops.forms import STORABLE
from mcutool.ops.refusal import InvalidLayerError, LayerError, UnsupportedLayerError, require
from mcutool.ops.registry import operator_for
from mcutool.ops.user_function import author_of
from mcutool.program import Port, Program, Storage, View
from mcutool.settings import DEFAULTS, Settings


@dataclass(frozen=True)
class Refusal:
    layer: Layer
    error: LayerError


class Lowering(Emitter):
    """Carries on past a layer that is refused, so that the user hears of all of them at once."""

    def __init__(self, settings: Settings = DEFAULTS) -> None:
        super().__init__(settings.max_iterations)
        self.refusals: list[Refusal] = []

    def graph(self, graph: Graph) -> None:
        for layer in graph.layers:
            self.begin(layer)
            try:
                self._layer(layer)
            except LayerError as error:
                self.refusals.append(Refusal(layer, error))
            self.end()

    def _layer(self, layer: Layer) -> None:
        operator = operator_for(layer)
        shapes = operator.shapes(layer)
        require(len(shapes) == len(layer.outputs), f"it must have {len(shapes)} outputs")
        for tensor, shape in zip(layer.outputs, shapes, strict=True):
            require(
                tensor.shape == shape,
                f"{author_of(layer)} gives {list(shape)}, not {tensor.describe()}",
            )
        for tensor in (*layer.operands, *layer.outputs):
            if tensor.nbytes > LARGEST_TENSOR:
                raise UnsupportedLayerError(
                    f"{tensor.name!r} has {tensor.nbytes:,} bytes; the limit is {LARGEST_TENSOR:,}"
                )
        if layer.has_effects or any(tensor.size for tensor in layer.outputs):
            operator.lower(layer, self)
        for tensor in layer.outputs:
            # A view of state would change under its readers when the state is next updated.
            if self.view(tensor).buffer.storage is Storage.STATE:
                self.bind(tensor, self.in_arena(self.view(tensor)))

    def in_arena(self, view: View) -> View:
        """The view itself, or a copy of a constant or of state."""
        if view.buffer.storage is Storage.ARENA:
            return view
        copy = View.allocate(view.buffer.name, view.dtype, view.shape)
        self(Copy.whole(view, copy))
        return copy


def lower(graph: Graph, settings: Settings = DEFAULTS) -> Program:
    emit = Lowering(settings)
    emit.graph(graph)
    if emit.refusals:
        raise explain(emit.refusals)
    for tensor in (*graph.inputs, *graph.outputs):
        if tensor.dtype not in STORABLE:
            raise UnsupportedError(
                f"The model's input or output {tensor.name!r} is {tensor.dtype}.",
                f"Export it with one of the types {', '.join(STORABLE)}.",
            )
    # Callers find every result in the arena, even one that is a constant.
    outputs = tuple(
        Port(port.tensor, emit.in_arena(port.view), port.extents and emit.in_arena(port.extents))
        for port in emit.ports(graph.outputs)
    )
    return Program(emit.ports(graph.inputs), outputs, tuple(emit.body))


def find_refusals(graph: Graph) -> list[Refusal]:
    emit = Lowering()
    emit.graph(graph)
    return emit.refusals


def explain(refusals: Sequence[Refusal]) -> McutoolError:
    lines = dict.fromkeys(f"\n  {refusal.layer.label}: {refusal.error}" for refusal in refusals)
    count, listed = "1 layer" if len(lines) == 1 else f"{len(lines)} layers", "".join(lines)
    if all(isinstance(refusal.error, InvalidLayerError) for refusal in refusals):
        return ModelError(f"The model is inconsistent in {count}:{listed}", "Export it again.")
    return UnsupportedError(
        f"The model has {count} that mcutool cannot run:{listed}",
        "Export it with other operators or types in their place: `mcutool ops` lists what runs.",
    )
