"""The order of the passes, and the verifier that runs between them."""

from collections.abc import Callable, Sequence

from mcutool.graph import Graph
from mcutool.graph.verify import find_faults
from mcutool.passes.dead import remove_dead_layers

Pass = Callable[[Graph], Graph]

CLEAN_UP: tuple[Pass, ...] = (remove_dead_layers,)
"""Optional passes. Each takes one graph whose shapes are final, and leaves nested graphs alone."""


def run_passes(graph: Graph, passes: Sequence[Pass] = CLEAN_UP) -> Graph:
    """Runs the passes on `graph` and on each graph nested in it.

    It verifies the graph after each pass, so that a bug is blamed on the pass that has it.
    """
    graph = graph.map_nested(lambda nested: run_passes(nested, passes))
    for each in passes:
        graph = each(graph)
        for fault in find_faults(graph):
            raise AssertionError(f"the pass {each.__name__} broke the graph: {fault}")
    return graph
