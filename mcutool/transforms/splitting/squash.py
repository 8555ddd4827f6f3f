"""Joins a graph's parts again, with one of them inside a squashed layer, and opens such layers."""

from collections.abc import Sequence
from dataclasses import replace

from mcutool.ir.graph import Graph, Layer
from mcutool.ir.graph.squash import squashed_layer, subnet_of
from mcutool.support.errors import UsageError
from mcutool.transforms.passes.pipeline import needs_exact_floats
from mcutool.transforms.splitting.naming import layer_number


def find_subnet(graph: Graph, layer: int | str) -> Graph:
    """What the squashed layer of this number or name carries, to be used as a model."""
    found = graph.layers[layer_number(graph, layer)]
    if subnet := subnet_of(found):
        return replace(subnet, exact_floats=needs_exact_floats(graph))
    numbers = ", ".join(str(n) for n, each in enumerate(graph.layers) if subnet_of(each))
    raise UsageError(
        f"The model's {found.label} is not squashed.",
        f"Name a layer that is: {numbers}."
        if numbers
        else "Make one with `mcutool split --squash`.",
    )


def squash_part(graph: Graph, parts: Sequence[Graph], main: int) -> Graph:
    """`parts` are those that `cut_graph` made of `graph`."""
    before = [layer for part in parts[:main] for layer in part.layers]
    after = [layer for part in parts[main + 1 :] for layer in part.layers]
    # A layer of constants that other parts need too stays outside, so that it is not doubled.
    outside = {*before, *after}
    shared = [layer for layer in parts[main].layers if layer in outside]
    subnet = _subnet(parts[main], shared)
    layers = dict.fromkeys((*before, *shared, squashed_layer(subnet), *after))
    return replace(graph, layers=tuple(layers))


def _subnet(part: Graph, shared: Sequence[Layer]) -> Graph:
    for tensor in part.outputs:
        if tensor.is_variable:
            raise UsageError(
                f"The variable {tensor.label} is an output of the model, "
                "so it cannot go inside a squashed layer.",
                "Squash another part, with --main.",
            )
    layers = tuple(layer for layer in part.layers if layer not in shared)
    read = {tensor for layer in layers for tensor in layer.operands}
    written = {tensor for layer in layers for tensor in layer.outputs}
    given = (*part.inputs, *(tensor for layer in shared for tensor in layer.outputs))
    return Graph(
        part.name,
        tuple(tensor for tensor in given if tensor in read),
        tuple(tensor for tensor in part.outputs if tensor in written),
        layers,
    )
