"""Plans a program as it stands, with no scheduling."""

from mcutool.backend.plan.checker import check_plan
from mcutool.backend.plan.planner import place_buffers


def checked_placement(program):
    plan = place_buffers(program)
    check_plan(plan)
    return plan
