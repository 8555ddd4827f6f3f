"""Removes layers that no output depends on."""

from dataclasses import replace

from mcutool.graph import Graph, Layer


def _has_effects(layer: Layer) -> bool:
    return (
        not layer.outputs
        or layer.operator == "CUSTOM"
        or bool(layer.subgraphs)
        or any(tensor.is_variable for tensor in layer.operands)
    )


def remove_dead_layers(graph: Graph) -> Graph:
    needed = set(graph.outputs)
    kept = []
    for layer in reversed(graph.layers):
        if _has_effects(layer) or not needed.isdisjoint(layer.outputs):
            needed.update(layer.operands)
            kept.append(layer)
    return replace(graph, layers=tuple(reversed(kept)))
