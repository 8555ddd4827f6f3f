"""The order of the passes, and the verifier that runs between them."""

from collections.abc import Callable, Sequence

from mcutool.ir.graph import Graph
from mcutool.ir.graph.verify import find_faults
from mcutool.ops.forms import QUANTIZED
from mcutool.transforms.passes.channels import remove_dead_channels
from mcutool.transforms.passes.dead import remove_dead_layers
from mcutool.transforms.passes.fusion import (
    fold_channel_arithmetic,
    fuse_activation,
    keep_last_step,
    keep_weights_small,
)
from mcutool.transforms.passes.redundant import (
    copy_to_view,
    join_views,
    merge_duplicates,
    skip_idle_views,
)
from mcutool.transforms.passes.rewrite import rewrite
from mcutool.transforms.passes.transposes import cancel_transposes
from mcutool.transforms.passes.windows import absorb_pad, restore_dilation

Pass = Callable[[Graph], Graph]
"""Takes one graph whose shapes are final, and leaves nested graphs alone."""

_VIEW_RULES = (skip_idle_views, join_views, copy_to_view)
_FUSION_RULES = (absorb_pad, restore_dilation, fold_channel_arithmetic, fuse_activation)


def needs_exact_floats(model: Graph) -> bool:
    """A float that rounds otherwise could move an integer that is quantised from it by a step."""
    return model.exact_floats or any(
        tensor.dtype in QUANTIZED and tensor.quantization and not tensor.is_constant
        for graph in model.walk()
        for tensor in graph.tensors()
    )


def optional_passes(model: Graph, keeps_channels: bool) -> tuple[Pass, ...]:
    """For `model` and the graphs nested in it."""
    may_round = not needs_exact_floats(model)

    def simplify(graph: Graph) -> Graph:
        return rewrite(graph, (*_VIEW_RULES, keep_weights_small), may_round)

    def reorder_axes(graph: Graph) -> Graph:
        return cancel_transposes(graph, may_round)

    def fuse(graph: Graph) -> Graph:
        return rewrite(graph, (*_VIEW_RULES, *_FUSION_RULES), may_round)

    first = remove_dead_layers, simplify, merge_duplicates, reorder_axes, merge_duplicates
    return (*first, fuse) if keeps_channels else (*first, fuse, remove_dead_channels)


def passes_after_conversion(model: Graph) -> tuple[Pass, ...]:
    """They take out only layers that move elements."""
    may_round = not needs_exact_floats(model)

    def simplify(graph: Graph) -> Graph:
        return cancel_transposes(rewrite(graph, (*_VIEW_RULES, keep_last_step)), may_round)

    return merge_duplicates, simplify, remove_dead_layers


def simplify_views(graph: Graph) -> Graph:
    return rewrite(graph, _VIEW_RULES)


def fuse_for_export(graph: Graph) -> Graph:
    """The fusions that a file can say, for runtimes that make none of their own."""
    rules = (*_VIEW_RULES, fold_channel_arithmetic, fuse_activation)
    return rewrite(graph, rules, not needs_exact_floats(graph))


def run_passes(graph: Graph, passes: Sequence[Pass]) -> Graph:
    """Runs the passes on `graph` and each graph nested in it.

    It verifies the graph after each pass, so that a bug is blamed on the pass that has it.
    """
    graph = graph.map_nested(lambda nested: run_passes(nested, passes))
    for each in passes:
        graph = each(graph)
        for fault in find_faults(graph):
            raise AssertionError(f"the pass {each.__name__} broke the graph: {fault}")
    return graph
