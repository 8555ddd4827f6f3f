"""Copies a whole model into a graph under construction."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from mcutool.frontend.checked_builder import CheckedBuilder
from mcutool.frontend.types import type_of
from mcutool.ir.graph import Graph, Layer, Tensor
from mcutool.ir.graph.options import Options, VarHandleOptions
from mcutool.options.settings import Settings
from mcutool.support.errors import UsageError
from mcutool.transforms.shapes.resolver import resolve_shapes
from mcutool.transforms.substitution import substituted


def include(b: CheckedBuilder, graph: Graph, arguments: Sequence[Tensor] | None) -> Graph:
    """Returns the copy. With no arguments, the model's inputs become the builder's."""
    if (brought := _variables(graph.layers)) and brought & _variables(b.layers):
        raise UsageError(
            "The model has a variable of the same name as one here, so they would share state.",
            "Include it once, or export the models with different names for their variables.",
        )
    shapes = resolve_shapes(graph, Settings(passes=False))[1].shapes
    copies = {
        tensor: replace(tensor, shape=shapes[tensor], open_axes=())
        if tensor in shapes
        else replace(tensor)
        for tensor in graph.tensors()
    }
    if arguments is None:
        b.inputs += [copies[tensor] for tensor in graph.inputs]
    else:
        _require_match(graph.inputs, arguments)
        copies |= zip(graph.inputs, arguments, strict=True)
    copy = substituted(graph, copies)
    b.layers += copy.layers
    b.reserve(copy.tensors())
    return copy


def _variables(layers: Iterable[Layer]) -> set[Options]:
    found: set[Options] = set()
    for layer in layers:
        if isinstance(layer.options, VarHandleOptions):
            found.add(layer.options)
        for graph in layer.subgraphs:
            found |= _variables(graph.layers)
    return found


def _require_match(inputs: Sequence[Tensor], arguments: Sequence[Tensor]) -> None:
    wanted, given = ([(type_of(t), list(t.shape)) for t in side] for side in (inputs, arguments))
    if wanted != given:
        raise UsageError(
            f"The model takes {wanted}, but was given {given}.",
            "Give a value for each input. `convert` and `reshape` change types and shapes.",
        )
