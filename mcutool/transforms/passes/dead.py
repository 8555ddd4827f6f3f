"""Removes layers that no output depends on."""

from dataclasses import replace

from mcutool.ir.graph import Graph


def remove_dead_layers(graph: Graph) -> Graph:
    needed = set(graph.outputs)
    kept = []
    for layer in reversed(graph.layers):
        if layer.has_effects or not needed.isdisjoint(layer.outputs):
            needed.update(layer.operands)
            kept.append(layer)
    return replace(graph, layers=tuple(reversed(kept)))
