"""Turns the user's choice between time and RAM into a plan."""

import bisect
import math

from mcutool.backend.plan import Plan
from mcutool.backend.plan.checker import check_plan
from mcutool.backend.schedule.menu import Menu
from mcutool.backend.schedule.routes import Layout, layouts
from mcutool.ir.program import Program
from mcutool.options.settings import Settings
from mcutool.targets.cpu import Cpu

_SPARE_TIME = {"speed": 0.0005, "balanced": 0.02}
"""The share of its time that a model may give up to save RAM."""
_ATTEMPTS = 4
"""A route's size leaves out the gaps that placing its buffers makes, so the first may not do."""
_PADDING = 16
"""Gaps of so few bytes come from alignment and over-reads, and no other route would close them."""


def schedule(program: Program, cpu: Cpu, settings: Settings) -> Plan:
    """`program` has only portable kernels, each run whole. The plan has been checked.

    If no plan is within the budget, it is the smallest.
    """
    if settings.ram_budget is None:
        menu = Menu(program, cpu, may_spend=settings.optimize == "speed")
        spare = spare_cycles(settings, menu.least_cycles)
        menu.widen(spare)
        plan = _smallest(program, menu, menu.least_cycles + spare)
    else:
        plan = _within_budget(program, cpu, settings.optimize, settings.ram_budget)
    check_plan(plan)
    return plan


def spare_cycles(settings: Settings, cycles: int) -> float:
    """How many more a model may take, to save RAM."""
    return math.inf if settings.optimize == "ram" else _SPARE_TIME[settings.optimize] * cycles


def _within_budget(program: Program, cpu: Cpu, goal: str, budget: int) -> Plan:
    """What is weighed does not depend on the budget, so a larger one is never slower."""
    menu = Menu(program, cpu, may_spend=False)
    menu.widen(math.inf)
    plan = _smallest(program, menu, math.inf)
    if plan.ram_bytes > budget:
        return plan
    if goal != "ram":
        plan = _fastest(program, menu, budget - plan.state_bytes, plan)
    if goal == "speed":
        menu = Menu(program, cpu, may_spend=True)
        menu.widen(math.inf)
        plan = _fastest(program, menu, budget - plan.state_bytes, plan)
    return plan


def _smallest(program: Program, menu: Menu, cycles: float) -> Plan:
    """Of the plans that take no more than so many cycles."""

    def is_in_time(nbytes: int) -> bool:
        route = menu.fastest_within(nbytes)
        return route is not None and route.cycles <= cycles

    sizes = menu.sizes
    limit = missed = sizes[bisect.bisect_left(sizes, True, key=is_in_time)]
    plans: dict[Layout, Plan] = {}
    for _ in range(_ATTEMPTS):
        route = menu.fastest_within(limit)
        assert route is not None
        for layout in layouts(route, route.nbytes):
            if layout not in plans:
                plans[layout] = layout.plan(program)
            if plans[layout].arena_bytes <= limit + _PADDING:
                break
        else:
            missed = limit
        best = min(plans.values(), key=lambda plan: (plan.arena_bytes, plan.estimated_cycles))
        if best.arena_bytes <= missed + _PADDING:
            break
        limit = (missed + best.arena_bytes) // 2
    return best


def _fastest(program: Program, menu: Menu, arena_bytes: int, best: Plan) -> Plan:
    """Goes through ever smaller routes, until even free slides would not let one beat `best`."""
    limit = arena_bytes
    while route := menu.fastest_within(limit):
        ideal = menu.fastest_within(limit, with_slides=False)
        if ideal and ideal.cycles >= best.estimated_cycles:
            break
        faster = (e for e in layouts(route, arena_bytes) if e.cycles < best.estimated_cycles)
        plans = (layout.plan(program) for layout in sorted(faster, key=lambda each: each.cycles))
        best = next((plan for plan in plans if plan.arena_bytes <= arena_bytes), best)
        limit = route.nbytes - 1
    return best
