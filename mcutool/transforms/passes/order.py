"""Reorders the branches of a graph, so that fewer bytes of tensors are alive at once."""

from dataclasses import replace

from mcutool.ir.graph import Graph, Tensor
from mcutool.ops.registry import operator_for
from mcutool.transforms.passes.parts import VIEWS
from mcutool.transforms.passes.sequencing import Job, Variable, leanest_order


def reorder_layers(graph: Graph, keeps_inputs: bool = False) -> Graph:
    """Gives `graph` itself where no order is better. All of its layers must be supported."""
    # The inputs of a nested graph belong to the layer that runs it.
    nested = {
        each: reorder_layers(each, keeps_inputs=True)
        for layer in graph.layers
        for each in layer.subgraphs
    }
    if any(old is not new for old, new in nested.items()):
        graph = graph.map_nested(nested.__getitem__)
    layers = tuple(graph.layers[number] for number in leanest_order(_jobs(graph, keeps_inputs)))
    return graph if layers == graph.layers else replace(graph, layers=layers)


def _jobs(graph: Graph, keeps_inputs: bool) -> list[Job]:
    values = _values(graph, keeps_inputs)
    makers = {t: number for number, layer in enumerate(graph.layers) for t in layer.outputs}
    jobs: list[Job] = []
    last_effect: list[int] = []
    for number, layer in enumerate(graph.layers):
        after = [makers[tensor] for tensor in layer.operands if tensor in makers]
        if layer.has_effects:
            after += last_effect
            last_effect = [number]
        reads = frozenset(values[tensor] for tensor in layer.operands if tensor in values)
        writes = frozenset(values[tensor] for tensor in layer.outputs if tensor in values) - reads
        replaces = frozenset(
            values[tensor]
            for tensor in (layer.operands if operator_for(layer).elementwise else ())
            if tensor in values
            and (tensor.size, tensor.nbytes) == (layer.output.size, layer.output.nbytes)
        )
        jobs.append(Job(frozenset(after), reads, writes, replaces))
    return jobs


def _values(graph: Graph, keeps_inputs: bool) -> dict[Tensor, Variable]:
    """The variable of each tensor in the arena. A view shares its source's."""
    owners = {tensor: tensor for tensor in graph.inputs if not tensor.dtype.is_opaque}
    for layer in graph.layers:
        source = owners.get(layer.input(0)) if layer.operator in VIEWS else None
        owners |= {t: source or t for t in layer.outputs if not t.dtype.is_opaque}
    kept = {owners.get(t) for t in (*graph.outputs, *(graph.inputs if keeps_inputs else ()))}
    values = {owner: Variable(owner.nbytes, owner in kept) for owner in owners.values()}
    return {tensor: values[owner] for tensor, owner in owners.items()}
