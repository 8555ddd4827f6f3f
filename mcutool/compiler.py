"""The pipeline, from a graph to a checked memory plan."""

from mcutool import limits
from mcutool.cpu import GENERIC, Cpu
from mcutool.graph import Graph
from mcutool.graph.size import check_size, weight_bytes
from mcutool.graph.squash import inline_subnets
from mcutool.lowering import Refusal, explain, find_refusals, lower
from mcutool.passes.dead import remove_dead_layers
from mcutool.passes.order import reorder_layers
from mcutool.passes.pipeline import run_passes
from mcutool.plan import Plan
from mcutool.plugins.binding import bind_user_functions
from mcutool.ports import arrange_ports
from mcutool.schedule import schedule
from mcutool.schedule.nesting import nest_parts
from mcutool.schedule.rivals import best_plan
from mcutool.settings import DEFAULTS, Settings
from mcutool.shapes.resolver import Findings, resolve_shapes
from mcutool.variants.residual import fuse_residuals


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
    resolved = run_passes(resolved, [remove_dead_layers])
    return run_passes(resolved) if settings.passes else resolved, findings


def all_refusals(prepared: Graph, findings: Findings) -> list[Refusal]:
    """One for each layer at most, in the model's order."""
    refusals = (*find_refusals(prepared), *findings.refusals)
    by_origin = {refusal.layer.origins: refusal for refusal in refusals}
    return [by_origin[origins] for origins in sorted(by_origin)]


def compile_graph(graph: Graph, cpu: Cpu = GENERIC, settings: Settings = DEFAULTS) -> Plan:
    limits.WEIGHT_BYTES.check(weight_bytes(graph))
    graph = prepare(graph, settings)
    programs = [arrange_ports(lower(graph, settings), settings)]
    if not settings.passes:
        return schedule(programs[0], cpu, settings)
    if (
        reordered := reorder_layers(graph, settings.keep_inputs or settings.external_io)
    ) is not graph:
        programs.append(arrange_ports(lower(reordered, settings), settings))
    fused = [fuse_residuals(each, cpu, may_spend=settings.optimize == "speed") for each in programs]
    return best_plan((*fused, *map(nest_parts, fused)), cpu, settings)
