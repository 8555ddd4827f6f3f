"""The pipeline, from a graph to a checked memory plan."""

from dataclasses import replace

from mcutool.cpu import GENERIC, Cpu
from mcutool.errors import DoesNotFitError
from mcutool.graph import Graph
from mcutool.lowering import Refusal, explain, find_refusals, lower
from mcutool.passes.dead import remove_dead_layers
from mcutool.passes.pipeline import run_passes
from mcutool.plan import Plan, plan_memory
from mcutool.program import Item, Program, Step, Storage
from mcutool.settings import DEFAULTS, Settings
from mcutool.shapes.resolver import Findings, resolve_shapes
from mcutool.variants.residual import fuse_residuals
from mcutool.variants.select import select_variants


def prepare(graph: Graph, settings: Settings = DEFAULTS) -> Graph:
    """The graph as it is lowered: with final shapes, and cleaned up."""
    prepared, findings = prepare_with_findings(graph, settings)
    if findings.refusals:
        raise explain(all_refusals(prepared, findings))
    return prepared


def prepare_with_findings(graph: Graph, settings: Settings) -> tuple[Graph, Findings]:
    resolved, findings = resolve_shapes(run_passes(graph, [remove_dead_layers]), settings)
    resolved = run_passes(resolved, [remove_dead_layers])
    return run_passes(resolved) if settings.passes else resolved, findings


def all_refusals(prepared: Graph, findings: Findings) -> list[Refusal]:
    """One for each layer at most, in the model's order."""
    refusals = (*find_refusals(prepared), *findings.refusals)
    by_origin = {refusal.layer.origins: refusal for refusal in refusals}
    return [by_origin[origins] for origins in sorted(by_origin)]


def compile_graph(graph: Graph, cpu: Cpu = GENERIC, settings: Settings = DEFAULTS) -> Plan:
    portable = lower(prepare(graph, settings), settings)
    may_spend = settings.optimize == "speed"
    fused = fuse_residuals(portable, cpu, may_spend) if settings.passes else portable
    tuned = select_variants(fused, cpu, may_spend)
    plan, budget = plan_memory(tuned), settings.ram_budget
    if settings.optimize != "ram" and (budget is None or plan.ram_bytes <= budget):
        return plan
    least = plan_memory(portable)
    if budget is not None and least.ram_bytes > budget:
        raise DoesNotFitError(
            f"The model needs {least.ram_bytes:,} bytes of RAM, and its budget is {budget:,}.",
            "Raise --ram-budget, or make the model's largest tensors smaller.",
        )
    limit = least.ram_bytes if settings.optimize == "ram" or budget is None else budget
    plan = plan_memory(_with_scratch_that_fits(tuned, limit - least.state_bytes))
    return plan if plan.ram_bytes <= limit else least


def _with_scratch_that_fits(program: Program, limit: int) -> Program:
    """Returns to portable C, which needs no scratch, in steps that are over `limit` with theirs."""

    def lean(item: Item) -> Item:
        if isinstance(item, Step) and sum(b.nbytes for b in item.buffers(Storage.ARENA)) > limit:
            return replace(item, routine=item.kernel)
        return item

    return replace(program, body=tuple(map(lean, program.body)))
