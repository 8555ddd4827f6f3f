"""Turns a graph into a program, or says why each layer that stands in the way does."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from mcutool.errors import McutoolError, ModelError, UnsupportedError
from mcutool.graph import Graph, Layer, Tensor
from mcutool.ops.copy import Copy
from mcutool.ops.emitter import Emitter
from mcutool.ops.refusal import InvalidLayerError, LayerError, require
from mcutool.ops.registry import operator_for
from mcutool.program import Port, Program, Storage, View


@dataclass(frozen=True)
class Refusal:
    layer: Layer
    error: LayerError


def lower(graph: Graph) -> Program:
    emit = Emitter()
    if refusals := _lower_layers(graph, emit):
        raise _explain(refusals)
    for tensor in (*graph.inputs, *graph.outputs):
        if tensor.dtype.nbytes(2) < 2:
            raise UnsupportedError(
                f"The model's input or output {tensor.name!r} is {tensor.dtype}.",
                "Export it with inputs and outputs that are whole numbers or floats.",
            )
    outputs = tuple(_output_port(tensor, emit) for tensor in graph.outputs)
    return Program(emit.ports(graph.inputs), outputs, tuple(emit.body))


def find_refusals(graph: Graph) -> list[Refusal]:
    return _lower_layers(graph, Emitter())


def _lower_layers(graph: Graph, emit: Emitter) -> list[Refusal]:
    refusals = []
    for layer in graph.layers:
        try:
            _lower_layer(layer, emit)
        except LayerError as error:
            refusals.append(Refusal(layer, error))
    return refusals


def _lower_layer(layer: Layer, emit: Emitter) -> None:
    operator = operator_for(layer)
    for tensor, shape in zip(layer.outputs, operator.shapes(layer), strict=True):
        require(tensor.shape == shape, f"it gives {list(shape)}, but declares {tensor.describe()}")
    emit.begin(layer)
    if any(tensor.size for tensor in layer.outputs):
        operator.lower(layer, emit)
    emit.end(layer)


def _output_port(tensor: Tensor, emit: Emitter) -> Port:
    """Callers find every output in the arena, even one that is a constant."""
    port = Port(tensor, emit.view(tensor))
    if port.view.buffer.storage is Storage.ARENA:
        return port
    copy = View.allocate(tensor.name, tensor.dtype, tensor.shape)
    emit(Copy.whole(port.view, copy))
    return replace(port, view=copy)


def _explain(refusals: Sequence[Refusal]) -> McutoolError:
    listed = "".join(f"\n  {refusal.layer.label}: {refusal.error}" for refusal in refusals)
    count = "1 layer" if len(refusals) == 1 else f"{len(refusals)} layers"
    if all(isinstance(refusal.error, InvalidLayerError) for refusal in refusals):
        return ModelError(f"The model is inconsistent in {count}:{listed}", "Export it again.")
    return UnsupportedError(
        f"The model has {count} that mcutool cannot run:{listed}",
        "Export it with other operators or types in their place: `mcutool ops` lists what runs.",
    )
