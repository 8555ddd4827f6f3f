"""Turns the user's choice between time and RAM into a plan."""

import bisect
import math

from mcutool.cpu import Cpu
from mcutool.errors import DoesNotFitError
from mcutool.plan import Plan
from mcutool.plan.checker import check_plan
from mcutool.plan.planner import place_state
from mcutool.program import Program
from mcutool.schedule.menu import Menu
from mcutool.schedule.routes import follow
from mcutool.settings import Settings

SPARE_TIME = {"speed": 0.0005, "balanced": 0.02}
"""The share of its time that a model may give up to save RAM."""
_ATTEMPTS = 4
"""A route's size leaves out the gaps that placing its buffers makes, so the first may not do."""


class OverBudgetError(DoesNotFitError):
    def __init__(self, smallest: Plan, budget: int) -> None:
        self.smallest = smallest
        super().__init__(
            f"The model needs at least {smallest.ram_bytes:,} bytes of RAM, and its budget is "
            f"{budget:,}. {smallest.describe_peak()}",
            f"Raise --ram-budget to {smallest.ram_bytes}, or make those tensors smaller.",
        )


def schedule(program: Program, cpu: Cpu, settings: Settings) -> Plan:
    """`program` has only portable kernels, each run whole. The plan has been checked."""
    budget = settings.ram_budget
    plan = None
    if settings.optimize != "ram":
        menu = Menu(program, cpu, may_spend=settings.optimize == "speed")
        if budget is None:
            spare = SPARE_TIME[settings.optimize] * menu.least_cycles
            menu.widen(0, spare)
            plan = _thriftiest(program, menu, menu.least_cycles + spare)
        else:
            plan = _fastest(program, menu, budget - place_state(program)[1])
    plan = plan or _smallest(program, cpu)
    if budget is not None and plan.ram_bytes > budget:
        raise OverBudgetError(plan, budget)
    check_plan(plan)
    return plan


def _sizes_in_time(menu: Menu, cycles: float) -> list[int]:
    """The limits on RAM that leave a route of so many cycles or fewer, from the least."""

    def is_in_time(nbytes: int) -> bool:
        route = menu.fastest_within(nbytes)
        return route is not None and route.cycles <= cycles

    sizes = menu.sizes
    return sizes[bisect.bisect_left(sizes, True, key=is_in_time) :]


def _thriftiest(program: Program, menu: Menu, cycles: float) -> Plan:
    plans: list[Plan] = []
    for limit in _sizes_in_time(menu, cycles)[:_ATTEMPTS]:
        if plans and min(plan.arena_bytes for plan in plans) <= limit * 1.005:
            break
        route = menu.fastest_within(limit)
        assert route is not None
        plans.append(follow(program, route, limit, is_strict=False))
    return min(plans, key=lambda plan: plan.arena_bytes)


def _smallest(program: Program, cpu: Cpu) -> Plan:
    menu = Menu(program, cpu, may_spend=False)
    menu.widen(0, math.inf)
    return _thriftiest(program, menu, math.inf)


def _fastest(program: Program, menu: Menu, arena_bytes: int) -> Plan | None:
    menu.widen(arena_bytes * 7 // 8, math.inf)
    limit = arena_bytes
    for _ in range(2 * _ATTEMPTS):
        if (route := menu.fastest_within(limit)) is None:
            break
        plan = follow(program, route, arena_bytes, is_strict=True)
        if plan.arena_bytes <= arena_bytes:
            return plan
        limit = max((choice.nbytes for choice in route.choices), default=0) - 1
    return None
