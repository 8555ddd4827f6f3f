"""Takes a graph from what the file says to what is lowered."""

from mcutool.ir.graph import Graph
from mcutool.ir.graph.size import check_size
from mcutool.ir.graph.squash import inline_subnets
from mcutool.ops.lowering import Refusal, explain, find_refusals, lower
from mcutool.options.settings import DEFAULTS, Settings
from mcutool.plugins.binding import bind_user_functions
from mcutool.transforms.passes.dead import remove_dead_layers
from mcutool.transforms.passes.pipeline import optional_passes, run_passes
from mcutool.transforms.passes.spectra import fuse_spectra
from mcutool.transforms.shapes.resolver import Findings, resolve_shapes


def prepare(graph: Graph, settings: Settings = DEFAULTS) -> Graph:
    """The graph as it is lowered: with final shapes, and cleaned up."""
    prepared, findings = prepare_with_findings(graph, settings)
    if findings.refusals:
        raise explain(all_refusals(prepared, findings))
    return prepared


def prepare_with_findings(graph: Graph, settings: Settings) -> tuple[Graph, Findings]:
    check_size(graph)
    bare = Settings(passes=settings.passes, max_iterations=settings.max_iterations)
    bound = bind_user_functions(graph, settings, lambda subnet: lower(prepare(subnet, bare), bare))
    flat = run_passes(inline_subnets(bound), [remove_dead_layers])
    resolved, findings = resolve_shapes(flat, settings)
    resolved = run_passes(resolved, [remove_dead_layers, fuse_spectra])
    optional = (
        optional_passes(resolved, keeps_channels=settings.updatable) if settings.passes else ()
    )
    return run_passes(resolved, optional), findings


def all_refusals(prepared: Graph, findings: Findings) -> list[Refusal]:
    """Why each layer that cannot run is refused, in the model's order."""
    refusals = (*find_refusals(prepared), *findings.refusals)
    by_origin = {refusal.layer.origins: refusal for refusal in refusals}
    return [by_origin[origins] for origins in sorted(by_origin)]
