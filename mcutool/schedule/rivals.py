"""Chooses among programs that compute the same, by planning each.

Order and nesting are judged by whole tensors, and may spoil a stream that would have saved more.
"""

from collections.abc import Iterable

from mcutool.cpu import Cpu
from mcutool.plan import Plan
from mcutool.program import Program
from mcutool.schedule.goals import OverBudgetError, schedule, spare_cycles
from mcutool.settings import Settings


def best_plan(programs: Iterable[Program], cpu: Cpu, settings: Settings) -> Plan:
    """That of the first program, unless another's serves the settings better."""
    plans, refusals = [], []
    for program in dict.fromkeys(programs):
        try:
            plans.append(schedule(program, cpu, settings))
        except OverBudgetError as refusal:
            refusals.append(refusal)
    if not plans:
        raise min(refusals, key=lambda refusal: refusal.smallest.ram_bytes)
    if settings.ram_budget is not None and settings.optimize != "ram":
        return min(plans, key=lambda plan: (plan.estimated_cycles, plan.ram_bytes))
    most_cycles = plans[0].estimated_cycles + spare_cycles(settings, plans[0].estimated_cycles)
    in_time = (plan for plan in plans if plan.estimated_cycles <= most_cycles)
    return min(in_time, key=lambda plan: (plan.ram_bytes, plan.estimated_cycles))
