"""Cuts a graph into parts, which share with it the very tensors that join them."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

from mcutool.ir.graph import Graph, Layer, Tensor
from mcutool.support.errors import UsageError
from mcutool.transforms.passes.dead import remove_dead_layers
from mcutool.transforms.splitting.state import (
    Variable,
    initialising,
    is_initialiser,
    variable_name,
    variables_used,
)

Group = Sequence[int]
"""The numbers of the layers that a part is to hold."""


def intervals(graph: Graph, cuts: Iterable[int]) -> list[range]:
    """The groups that come of cutting after each of these layers."""
    edges = (0, *sorted({cut + 1 for cut in cuts}), len(graph.layers))
    return [range(start, stop) for start, stop in pairwise(edges)]


def cut_graph(graph: Graph, groups: Sequence[Group]) -> tuple[Graph, ...]:
    """One graph for each group. The groups must be in an order in which they can run.

    A part takes what it reads from the model's inputs or from any earlier part, and gives what
    a later part or the model's caller needs.
    """
    free = free_layers(graph)
    own = [[graph.layers[n] for n in group if graph.layers[n] not in free] for group in groups]
    owners = _owners(graph, own)
    homes: dict[Variable, int] = {
        tensor: index for index, layers in enumerate(own) for tensor in _written(layers)
    }
    homes |= owners
    parts: list[Graph] = []
    wanted = set(graph.outputs)
    # An output that is a constant has no part of its own.
    homeless = [t for t in graph.outputs if t not in homes and t not in graph.inputs]
    for index in reversed(range(len(groups))):
        extra = homeless if index == len(groups) - 1 else []
        variables = {variable for variable, owner in owners.items() if owner == index}
        layers = _with_free_layers(graph, own[index], free, extra, variables)
        read = dict.fromkeys(tensor for layer in layers for tensor in layer.operands)
        received = (t for t in read if not t.is_variable and homes.get(t, index) != index)
        inputs = (*(tensor for tensor in graph.inputs if tensor in read), *received)
        made = dict.fromkeys((*graph.outputs, *_written(own[index])))
        outputs = tuple(t for t in made if t in extra or (t in wanted and homes.get(t) == index))
        wanted.update(inputs)
        parts.append(Graph(f"part_{index}", inputs, outputs, layers))
    return tuple(reversed(parts))


def free_layers(graph: Graph) -> set[Layer]:
    """The layers that read only constants, such as DEQUANTIZE of weights.

    They go to each part that needs them, wherever the cuts fall, so that weights never cross.
    """
    free, fixed = set(), set[Tensor]()
    for layer in graph.layers:
        is_fixed = all(tensor.is_constant or tensor in fixed for tensor in layer.operands)
        if layer.operator == "VAR_HANDLE" or (is_fixed and not layer.has_effects):
            fixed.update(layer.outputs)
            free.add(layer)
        elif is_initialiser(layer):
            free.add(layer)
    return free


def working_layers(graph: Graph) -> set[Layer]:
    """The layers that the model needs and that must each go in exactly one part."""
    return set(remove_dead_layers(graph).layers) - free_layers(graph)


def _written(layers: Iterable[Layer]) -> list[Tensor]:
    return [tensor for layer in layers for tensor in layer.outputs]


def _owners(graph: Graph, own: Sequence[Sequence[Layer]]) -> dict[Variable, int]:
    uses = variables_used(graph)
    first: dict[Variable, tuple[int, Layer]] = {}
    for index, layers in enumerate(own):
        for layer in layers:
            for variable in uses[layer]:
                owner, user = first.setdefault(variable, (index, layer))
                if owner != index:
                    raise UsageError(
                        f"The split would divide the variable {variable_name(variable)!r} between "
                        f"parts: {user.label} and {layer.label} both use it.",
                        "Keep those layers in one part: cut before the first or after the last.",
                    )
    return {variable: index for variable, (index, _) in first.items()}


def _with_free_layers(
    graph: Graph,
    own: Sequence[Layer],
    free: set[Layer],
    outputs: Sequence[Tensor],
    variables: set[Variable],
) -> tuple[Layer, ...]:
    members, needed, kept = set(own), set(outputs), []
    for layer in reversed(graph.layers):
        if layer in members or (layer in free and not needed.isdisjoint(layer.outputs)):
            needed.update(layer.operands)
            kept.append(layer)
        elif variables and is_initialiser(layer):
            kept.append(initialising(layer, variables))
    return tuple(reversed(kept))
