"""Puts tensors in the place of others, in the subnets of squashed layers too."""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import replace

from mcutool.ir.graph import Graph, Layer, Tensor
from mcutool.ir.graph.squash import squashed_layer, subnet_of

Substitutes = Mapping[Tensor, Tensor]


def substituted(graph: Graph, new: Substitutes) -> Graph:
    return replace(
        graph,
        inputs=substitutes_for(graph.inputs, new),
        outputs=substitutes_for(graph.outputs, new),
        layers=tuple(rewired(layer, new, new) for layer in graph.layers),
    )


def rewired(layer: Layer, read: Substitutes, written: Substitutes) -> Layer:
    if (subnet := subnet_of(layer)) is None:
        return replace(layer.reading(read), outputs=substitutes_for(layer.outputs, written))
    # A subnet shares its layer's tensors, lists each once, and holds its constants itself.
    inputs = dict.fromkeys(t for t in substitutes_for(subnet.inputs, read) if not t.is_constant)
    layers = tuple(rewired(inner, read, written) for inner in subnet.layers)
    subnet = Graph(subnet.name, tuple(inputs), substitutes_for(subnet.outputs, written), layers)
    return replace(squashed_layer(subnet), origins=layer.origins)


def substitutes_for(tensors: Iterable[Tensor], new: Substitutes) -> tuple[Tensor, ...]:
    return tuple(new.get(tensor, tensor) for tensor in tensors)


def unique_names(tensors: Iterable[Tensor]) -> dict[Tensor, str]:
    """The first to have a name keeps it, and the others get NAME#2, NAME#3, ..."""
    names = {tensor: tensor.name for tensor in tensors}
    taken, kept = set(names.values()), set()
    for tensor, name in names.items():
        if name in kept:
            names[tensor] = next(
                new for n in itertools.count(2) if (new := f"{name}#{n}") not in taken
            )
            taken.add(names[tensor])
        kept.add(name)
    return names
