"""Chooses among programs that compute the same, by planning each.

Order and nesting are judged by whole tensors, and may spoil a stream that would have saved more.
"""

import math
from collections.abc import Iterable

from mcutool.backend.plan import Plan
from mcutool.backend.schedule.goals import schedule, spare_cycles
from mcutool.ir.program import Program
from mcutool.options.settings import Settings
from mcutool.targets.cpu import Cpu


def best_plan(programs: Iterable[Program], cpu: Cpu, settings: Settings) -> Plan:
    """That of the first program, unless another's serves the settings better."""
    every = [schedule(program, cpu, settings) for program in dict.fromkeys(programs)]
    budget = math.inf if settings.ram_budget is None else settings.ram_budget
    if not (plans := [plan for plan in every if plan.ram_bytes <= budget]):
        return min(every, key=lambda plan: plan.ram_bytes)
    if settings.ram_budget is not None and settings.optimize != "ram":
        return min(plans, key=lambda plan: (plan.estimated_cycles, plan.ram_bytes))
    most_cycles = plans[0].estimated_cycles + spare_cycles(settings, plans[0].estimated_cycles)
    in_time = (plan for plan in plans if plan.estimated_cycles <= most_cycles)
    return min(in_time, key=lambda plan: (plan.ram_bytes, plan.estimated_cycles))
