"""From a graph to a checked plan that fits: transform, lower, then schedule and place."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from mcutool.backend.fit import board_misfit, budget_misfit, ram_for_model
from mcutool.backend.plan import Plan
from mcutool.backend.plan.plan import Derivation
from mcutool.backend.plan.usage import flash_usage
from mcutool.backend.ports import arrange_ports
from mcutool.backend.schedule.goals import best_plan
from mcutool.backend.schedule.nesting import nest_parts
from mcutool.backend.variants.residual import fuse_residuals
from mcutool.ir.graph import Graph
from mcutool.ir.graph.size import weight_bytes
from mcutool.ir.program import Item, Program, Step
from mcutool.ops.lowering import lower
from mcutool.options.settings import DEFAULTS, Settings
from mcutool.support import limits
from mcutool.support.errors import DoesNotFitError
from mcutool.targets.board import Board
from mcutool.targets.cpu import GENERIC, Cpu
from mcutool.transforms.hop.transform import hop_forms
from mcutool.transforms.passes.order import reorder_layers
from mcutool.transforms.passes.series import each_orientation
from mcutool.transforms.prepare import prepare

_log = logging.getLogger("mcutool")


@dataclass(frozen=True)
class Fit:
    """A plan, and whether it fits the budget and the board. If none does, it is the smallest."""

    plan: Plan
    misfit: DoesNotFitError | None
    warnings: tuple[str, ...]

    def accept(self) -> Plan:
        """The plan for a command to go on with, which is when the user is warned."""
        if self.misfit:
            raise self.misfit
        for warning in self.warnings:
            _log.warning(warning)
        return self.plan


def compile_graph(graph: Graph, cpu: Cpu = GENERIC, settings: Settings = DEFAULTS) -> Plan:
    """For plans that are only compared with, so it warns of nothing."""
    return replace(plan_to_fit(graph, cpu, None, settings), warnings=()).accept()


def plan_to_fit(graph: Graph, cpu: Cpu, board: Board | None, settings: Settings) -> Fit:
    """The plan that `settings` give or, if the board lacks the memory, the fastest that fits."""
    limits.WEIGHT_BYTES.check(weight_bytes(graph))
    prepared = prepare(graph, settings)
    programs = _lower_each_form(prepared, settings)
    plan = _plan(programs, Derivation(graph, cpu, settings))
    misfit = budget_misfit(plan, settings.ram_budget)
    notes = []
    if board and not misfit and (misfit := board_misfit(plan, board)):
        wanted = plan
        for leaner in _leaner_settings(wanted, board, settings):
            # Under a budget, a hop has more forms.
            programs = _lower_each_form(prepared, leaner) if settings.hop else programs
            plan = _plan(programs, Derivation(graph, cpu, leaner))
            if not (misfit := board_misfit(plan, board)):
                notes.append(_replanned(wanted, plan, board))
                break
    return Fit(plan, misfit, (*notes, *_overflow_warnings(plan)))


def with_every_channel(plan: Plan) -> Plan:
    """The plan of a twin whose weights leave no channel dead."""
    assert plan.derivation is not None
    graph, settings = plan.derivation.graph, replace(plan.derivation.settings, max_slice=None)
    prepared = prepare(graph, replace(settings, updatable=True))
    return _plan(_lower_each_form(prepared, settings), replace(plan.derivation, settings=settings))


def _lower_each_form(graph: Graph, settings: Settings) -> list[Program]:
    """The graph as it is, or in each form that might take fewer cycles or bytes."""
    plain = lower(graph, settings)  # First, since it refuses what cannot run.
    forms = hop_forms(graph, settings)
    if settings.passes:
        keeps_inputs = settings.keep_inputs or settings.external_io
        forms = [turned for each in forms for turned in each_orientation(each)]
        forms += [reorder_layers(each, keeps_inputs) for each in forms]
    programs = [plain if each is graph else lower(each, settings) for each in dict.fromkeys(forms)]
    return [arrange_ports(each, settings) for each in programs]


def _plan(programs: Sequence[Program], derivation: Derivation) -> Plan:
    cpu, settings = derivation.cpu, derivation.settings
    if settings.updatable:
        programs = list(map(_updatable, programs))
    if settings.passes:
        fused = [fuse_residuals(each, cpu, settings.optimize == "speed") for each in programs]
        programs = [*fused, *map(nest_parts, fused)]
    return replace(best_plan(programs, cpu, settings), derivation=derivation)


def _updatable(program: Program) -> Program:
    def changed(item: Item) -> Item:
        if not isinstance(item, Step):
            return item
        kernel = item.kernel.updatable()
        return replace(item, kernel=kernel, routine=kernel)

    return replace(program, body=tuple(map(changed, program.body)))


def _leaner_settings(wanted: Plan, board: Board, settings: Settings) -> Iterator[Settings]:
    """From the fastest to the smallest. The kernels of `speed` spend both flash and RAM."""
    room = ram_for_model(wanted, board)
    if settings.ram_budget is not None:
        room = min(room, settings.ram_budget)
    if wanted.ram_bytes > room:
        yield replace(settings, ram_budget=room)
    if settings.optimize == "speed":
        yield replace(settings, ram_budget=room, optimize="balanced")


def _replanned(wanted: Plan, plan: Plan, board: Board) -> str:
    extra = plan.estimated_cycles / max(wanted.estimated_cycles, 1) - 1
    cost = f"about {extra:.0%} more" if extra >= 0.01 else "under 1% more"
    change = (
        "with --optimize balanced, as the kernels of --optimize speed need more flash than it has"
        if flash_usage(wanted).nbytes > board.image_room
        else f"{plan.ram_bytes:,} bytes of arena and state instead of {wanted.ram_bytes:,}"
    )
    return f"Replanned to fit {board.name}: {change}, for {cost} cycles (an estimate)."


def _overflow_warnings(plan: Plan) -> Iterator[str]:
    found = {step.origins: how for step in plan.program.steps if (how := step.kernel.overflow())}
    for origins, how in found.items():
        yield (
            f"Some inputs could overflow {' + '.join(map(str, origins))}: {how}. "
            "It would wrap, as in the reference. Check it on real data, or quantise it again "
            "with a wider range."
        )
