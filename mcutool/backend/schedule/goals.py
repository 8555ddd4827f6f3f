"""Turns the user's choice between time and RAM into a plan."""

import bisect
import math
from collections.abc import Iterable

from mcutool.backend.plan import Plan
from mcutool.backend.plan.checker import check_plan
from mcutool.backend.schedule.rewriting import PlanCandidate, plan_candidates
from mcutool.backend.schedule.search_space import SearchSpace
from mcutool.backend.schedule.slices import longest_call, require_slices_within
from mcutool.ir.program import Program
from mcutool.options.settings import Settings
from mcutool.targets.cpu import Cpu

_SPARE_TIME = {"speed": 0.0005, "balanced": 0.02}
"""The share of its time that a model may give up to save RAM."""
_SPARE_TIME_BY_ROWS = 0.05
"""Whoever asks for an input by rows is short of RAM, and only a stream turns that into a saving."""
_SPARE_RAM = 0.02
"""The share by which a balanced arena may grow, if that saves a larger share of the time."""
_ATTEMPTS = 4
"""How many schedules to place. A schedule's size leaves out fragmentation, so one may not do."""
_PADDING = 16
"""Fragmentation of up to this many bytes is accepted: it comes from alignment and over-reads."""


def best_plan(programs: Iterable[Program], cpu: Cpu, settings: Settings) -> Plan:
    """Plans each of some equivalent programs, and keeps the first unless another is better.

    Order and nesting are judged by whole tensors, and may spoil a stream that would save more.
    """
    every = [plan_program(program, cpu, settings) for program in dict.fromkeys(programs)]
    if most := settings.max_slice:
        longest = [longest_call(plan.program, cpu)[0] for plan in every]
        require_slices_within(every[longest.index(min(longest))].program, cpu, most)
        every = [plan for plan, cycles in zip(every, longest, strict=True) if cycles <= most]
    budget = math.inf if settings.ram_budget is None else settings.ram_budget
    if not (plans := [plan for plan in every if plan.ram_bytes <= budget]):
        return min(every, key=lambda plan: plan.ram_bytes)
    if settings.ram_budget is not None and settings.optimize != "ram":
        return min(plans, key=lambda plan: (plan.estimated_cycles, plan.ram_bytes))
    most_cycles = plans[0].estimated_cycles + _spare_cycles(settings, plans[0].estimated_cycles)
    in_time = (plan for plan in plans if plan.estimated_cycles <= most_cycles)
    return min(in_time, key=lambda plan: (plan.ram_bytes, plan.estimated_cycles))


def plan_program(program: Program, cpu: Cpu, settings: Settings) -> Plan:
    """Chooses variants, overlaps and streams, places the buffers, and checks the plan.

    `program` has only portable kernels. If no plan is within the budget, this gives the smallest.
    """
    if settings.ram_budget is None:
        plan = _without_budget(program, cpu, settings)
    else:
        plan = _within_budget(program, cpu, settings, settings.ram_budget)
    check_plan(plan)
    return plan


def _space(program: Program, cpu: Cpu, settings: Settings, allow_costly: bool) -> SearchSpace:
    return SearchSpace(program, cpu, allow_costly, settings.max_slice or math.inf)


def _spare_cycles(settings: Settings, cycles: int) -> float:
    """The extra cycles that the settings allow a model to spend on saving RAM."""
    if settings.optimize == "ram":
        return math.inf
    return cycles * (_SPARE_TIME_BY_ROWS if settings.row_input else _SPARE_TIME[settings.optimize])


def _without_budget(program: Program, cpu: Cpu, settings: Settings) -> Plan:
    space = _space(program, cpu, settings, allow_costly=settings.optimize == "speed")
    spare = _spare_cycles(settings, space.least_cycles)
    space.expand(spare)
    if settings.optimize == "speed":
        space.add_staging()
        fastest = space.fastest_within(space.sizes[-1])
        assert fastest is not None
        return _smallest(program, space, fastest.cycles + spare)
    plan = _smallest(program, space, space.least_cycles + spare)
    if not space.add_staging():
        return plan
    # The arena is as large as the step that needs most, which leaves others room for constants.
    plan = _fastest(program, space, plan.arena_bytes, plan)
    if settings.optimize == "balanced":
        larger = _fastest(program, space, int(plan.arena_bytes * (1 + _SPARE_RAM)), plan)
        if larger.arena_bytes * larger.estimated_cycles < plan.arena_bytes * plan.estimated_cycles:
            return larger
    return plan


def _within_budget(program: Program, cpu: Cpu, settings: Settings, budget: int) -> Plan:
    """The best plan that fits. All budgets search one space, so a larger is never slower."""
    goal, space = settings.optimize, _space(program, cpu, settings, allow_costly=False)
    space.expand(math.inf)
    plan = _smallest(program, space, math.inf)
    if plan.ram_bytes > budget:
        return plan
    space.add_staging()
    room = plan.arena_bytes if goal == "ram" else budget - plan.state_bytes
    plan = _fastest(program, space, room, plan)
    if goal == "speed":
        space = _space(program, cpu, settings, allow_costly=True)
        space.expand(math.inf)
        space.add_staging()
        plan = _fastest(program, space, room, plan)
    return plan


def _smallest(program: Program, space: SearchSpace, cycles: float) -> Plan:
    """The plan with the smallest arena among those that take at most `cycles`."""

    def is_in_time(nbytes: int) -> bool:
        schedule = space.fastest_within(nbytes)
        return schedule is not None and schedule.cycles <= cycles

    sizes = space.sizes
    limit = missed = sizes[bisect.bisect_left(sizes, True, key=is_in_time)]
    plans: dict[PlanCandidate, Plan] = {}
    for _ in range(_ATTEMPTS):
        schedule = space.fastest_within(limit)
        assert schedule is not None
        for candidate in plan_candidates(schedule, schedule.nbytes):
            if candidate not in plans:
                plans[candidate] = candidate.plan(program)
            if plans[candidate].arena_bytes <= limit + _PADDING:
                break
        else:
            missed = limit
        best = min(plans.values(), key=lambda plan: (plan.arena_bytes, plan.estimated_cycles))
        if best.arena_bytes <= missed + _PADDING:
            break
        limit = (missed + best.arena_bytes) // 2
    return best


def _fastest(program: Program, space: SearchSpace, arena_bytes: int, best: Plan) -> Plan:
    """The fastest plan within `arena_bytes`, or `best` if none beats it."""
    limit = arena_bytes
    while schedule := space.fastest_within(limit):
        ideal = space.fastest_within(limit, with_slides=False)
        if ideal and ideal.cycles >= best.estimated_cycles:
            break
        faster = (
            e for e in plan_candidates(schedule, arena_bytes) if e.cycles < best.estimated_cycles
        )
        plans = (
            candidate.plan(program) for candidate in sorted(faster, key=lambda each: each.cycles)
        )
        best = next((plan for plan in plans if plan.arena_bytes <= arena_bytes), best)
        limit = schedule.nbytes - 1
    return best
