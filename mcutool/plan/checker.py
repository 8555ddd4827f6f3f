"""Proves a plan free of clashes, on every build.

It shares no reasoning with the planner and computes no lifetimes. It follows every path through the
program, tracking which buffers still hold what was written to them, and requires that of each read.
"""

import heapq
import itertools
from collections.abc import Iterable

from mcutool.plan.plan import ARENA_ALIGNMENT, Plan
from mcutool.program import Buffer, Step, Storage, View
from mcutool.program.struct import Access, Operand


class PlanClashError(AssertionError):
    """A bug in mcutool, caught before it could give a wrong answer."""


def check_plan(plan: Plan) -> None:
    program = plan.program
    for view in (*(port.view for port in program.inputs), *program.results):
        _check_bounds(plan, view, "the caller")
    inputs = [port.view.buffer for port in program.inputs]
    filled = _after_writing(plan, frozenset(), inputs)
    _check_intact(inputs, filled, "the first step")
    intact = _intact_before_each_step(plan, filled)
    for number, step in enumerate(program.steps):
        who = f"step {number} ({type(step.routine).__name__})"
        _check_operands(plan, step, who)
        _check_intact(step.buffers(Storage.ARENA, Access.READ), intact[number], who)
    _check_intact(
        [view.buffer for view in program.results], intact[len(program.steps)], "the caller"
    )


def _intact_before_each_step(plan: Plan, start: frozenset[Buffer]) -> dict[int, frozenset[Buffer]]:
    """Where paths meet, a buffer is intact only if it is so on all of them."""
    steps, intact, pending = plan.program.steps, {0: start}, [0]
    while pending:
        number = heapq.heappop(pending)
        if number == len(steps):
            continue
        written = steps[number].buffers(Storage.ARENA, Access.WRITE)
        after = _after_writing(plan, intact[number], written)
        for following in plan.program.successors(number):
            merged = after & intact.get(following, after)
            if merged != intact.get(following):
                intact[following] = merged
                heapq.heappush(pending, following)
    return intact


def _overlap(first: int, first_size: int, second: int, second_size: int) -> bool:
    return max(first, second) < min(first + first_size, second + second_size)


def _after_writing(
    plan: Plan, intact: frozenset[Buffer], written: Iterable[Buffer]
) -> frozenset[Buffer]:
    for new in written:
        start = plan.offsets[new]
        spoilt = {
            old for old in intact if _overlap(plan.offsets[old], old.nbytes, start, new.nbytes)
        }
        intact = intact - spoilt | {new}
    return intact


def _check_intact(buffers: Iterable[Buffer], intact: frozenset[Buffer], who: str) -> None:
    for buffer in buffers:
        if buffer.nbytes and buffer not in intact:
            raise PlanClashError(f"{who} reads {buffer.name!r}, which is unwritten or overwritten")


def _check_bounds(plan: Plan, view: View, who: str, alignment: int = 1, over_read: int = 0) -> None:
    address, alignment = plan.address(view), max(alignment, view.dtype.nbytes())
    if address % alignment or ARENA_ALIGNMENT % alignment:
        raise PlanClashError(f"{view.buffer.name!r} is not aligned for {who}")
    if not (
        0 <= view.offset <= view.buffer.nbytes - view.nbytes
        and 0 <= address <= plan.arena_bytes - view.nbytes - over_read
    ):
        raise PlanClashError(f"{who} reaches outside {view.buffer.name!r} or the arena")


def _check_operands(plan: Plan, step: Step, who: str) -> None:
    operands = [o for o in step.operands if o.view.buffer.storage is Storage.ARENA]
    for operand in operands:
        over_read = step.routine.over_read if operand.access & Access.READ else 0
        _check_bounds(plan, operand.view, who, step.routine.alignment, over_read)
    for written, other in itertools.permutations(operands, 2):
        if written.access & Access.WRITE and _clash(plan, step, written, other):
            names = f"{written.view.buffer.name!r} over {other.view.buffer.name!r}"
            raise PlanClashError(f"{who} writes {names}")


def _clash(plan: Plan, step: Step, written: Operand, other: Operand) -> bool:
    start, other_start = plan.address(written.view), plan.address(other.view)
    is_in_place = (
        start == other_start and not written.is_scratch and other.view in step.routine.in_place()
    )
    return not is_in_place and _overlap(start, written.view.nbytes, other_start, other.view.nbytes)
