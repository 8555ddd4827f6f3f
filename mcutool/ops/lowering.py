"""Turns a graph into a program, or says why each layer that stands in the way does."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from mcutool.ir.graph import Graph, Layer, Tensor
from mcutool.ir.graph.role import Role
from mcutool.ir.program import Program, Storage, View
from mcutool.ops.copy import Copy
from mcutool.ops.emitter import Emitter
from mcutool.ops.forms import STORABLE
from mcutool.ops.quantization import require_real_values
from mcutool.ops.refusal import InvalidLayerError, LayerError, UnsupportedLayerError, require
from mcutool.ops.registry import operator_for, refuse_encoded
from mcutool.ops.user_function import author_of
from mcutool.options.settings import DEFAULTS, Settings
from mcutool.support.errors import McutoolError, ModelError, UnsupportedError
from mcutool.support.limits import LARGEST_TENSOR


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
            _check_size(tensor)
        if layer.has_effects or any(tensor.size for tensor in layer.outputs):
            operator.lower(layer, self)
        for tensor in layer.outputs:
            # A view of state would change under its readers when the state is next updated.
            buffer = self.view(tensor).buffer
            if buffer.storage is Storage.STATE and buffer.role is not Role.HISTORY:
                self.bind(tensor, self.in_arena(self.view(tensor)))

    def in_arena(self, view: View) -> View:
        """The view itself, or a copy of a constant or of state."""
        if view.buffer.storage is Storage.ARENA:
            return view
        copy = View.allocate(view.buffer.name, view.dtype, view.shape)
        self(Copy.whole(view, copy))
        return copy


def _check_size(tensor: Tensor) -> None:
    if tensor.nbytes > LARGEST_TENSOR:
        raise UnsupportedLayerError(
            f"{tensor.label} has {tensor.nbytes:,} bytes; the limit is {LARGEST_TENSOR:,}"
        )
    # An empty tensor has strides too.
    if not tensor.size and math.prod(filter(None, tensor.shape)) > LARGEST_TENSOR:
        raise UnsupportedLayerError(
            f"{tensor.label} is {tensor.describe()}; "
            f"the limit is {LARGEST_TENSOR:,} elements, not counting its empty axes"
        )


def _check_port(tensor: Tensor) -> None:
    """Callers rely on an input's or output's size and scale even where no layer does."""
    if tensor.dtype not in STORABLE:
        raise UnsupportedError(
            f"The model's input or output {tensor.label} is {tensor.dtype}.",
            f"Export it with one of the types {', '.join(STORABLE)}.",
        )
    try:
        _check_size(tensor)
        require_real_values(tensor)
        if tensor.is_constant:
            refuse_encoded(tensor)
    except LayerError as error:
        kind = ModelError if isinstance(error, InvalidLayerError) else UnsupportedError
        raise kind(f"The model's input or output {error}.", "Export it again.") from error


def lower(graph: Graph, settings: Settings = DEFAULTS) -> Program:
    emit = Lowering(settings)
    emit.graph(graph)
    if emit.refusals:
        raise explain(emit.refusals)
    for tensor in (*graph.inputs, *graph.outputs):
        _check_port(tensor)
    # Callers find every result in the arena, even one that is a constant.
    outputs = tuple(port.with_views(emit.in_arena) for port in emit.ports(graph.outputs))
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
