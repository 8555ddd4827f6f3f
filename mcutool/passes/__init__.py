"""Graph-to-graph rewrites. None changes a bit of an integer model's output."""

from collections.abc import Callable, Sequence

from mcutool.graph import Graph
from mcutool.graph.verify import find_faults
from mcutool.passes.dead import remove_dead_layers

Pass = Callable[[Graph], Graph]

PASSES: tuple[Pass, ...] = (remove_dead_layers,)


def run_passes(graph: Graph, passes: Sequence[Pass] = PASSES) -> Graph:
    """Verifies the graph after each pass, so that a bug is blamed on the pass that has it."""
    for each in passes:
        graph = each(graph)
        for fault in find_faults(graph):
            raise AssertionError(f"the pass {each.__name__} broke the graph: {fault}")
    return graph
