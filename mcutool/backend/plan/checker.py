"""Proves a plan free of clashes, on every build.

It shares no reasoning with the planner or the scheduler, and computes no lifetimes. It follows
every path through the program, tracking which buffers still hold what was written to them. From
that state it replays the calls of each task, byte by byte.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable

from mcutool.backend.plan.ownership import Ownership, PlanClashError, describe
from mcutool.backend.plan.plan import ARENA_ALIGNMENT, Plan
from mcutool.ir.program import Buffer, Step, Storage, Stream, Task, View
from mcutool.ir.program.struct import Access


def check_plan(plan: Plan) -> None:
    program = plan.program
    for view in (*(port.view for port in program.inputs), *program.results):
        _check_bounds(plan, view, "the caller")
    inputs = [port.view.buffer for port in program.inputs]
    filled = _after_writing(plan, frozenset(), inputs, inputs)
    _check_intact(inputs, filled, "the first step")
    intact = _intact_before_each_task(plan, filled)
    for number, task in enumerate(program.tasks):
        _check_operands(plan, task)
        _replay(plan, task, intact[number])
        if isinstance(task, Stream):
            _check_turns(task)
    survivors = [view.buffer for view in program.survivors]
    _check_intact(survivors, intact[len(program.tasks)], "the caller")


def _intact_before_each_task(plan: Plan, start: frozenset[Buffer]) -> dict[int, frozenset[Buffer]]:
    """Where paths meet, a buffer is intact only if it is so on all of them."""
    tasks, intact, pending = plan.program.tasks, {0: start}, [0]
    while pending:
        number = heapq.heappop(pending)
        if number == len(tasks):
            continue
        steps = tasks[number].steps
        written = [buffer for step in steps for buffer in step.buffers(Storage.ARENA, Access.WRITE)]
        after = _after_writing(plan, intact[number], written, _lasting_outputs(tasks[number]))
        for following in plan.program.successors(number):
            merged = after & intact.get(following, after)
            if merged != intact.get(following):
                intact[following] = merged
                heapq.heappush(pending, following)
    return intact


def _lasting_outputs(task: Task) -> list[Buffer]:
    return [
        operand.view.buffer
        for step in task.steps
        for operand in step.operands
        if operand.is_written and not (operand.is_scratch or operand.view.buffer.stands_for)
    ]


def _after_writing(
    plan: Plan, intact: frozenset[Buffer], written: Iterable[Buffer], lasting: Iterable[Buffer]
) -> frozenset[Buffer]:
    offsets = plan.offsets
    intact |= {buffer for buffer in lasting if buffer.storage is Storage.ARENA}
    for new in (buffer for buffer in written if buffer.storage is Storage.ARENA and buffer.nbytes):
        start, stop = offsets[new], offsets[new] + new.nbytes
        met = (old for old in intact if start - old.nbytes < offsets[old] < stop)
        intact -= {old for old in met if old is not new and old.nbytes}
    return intact


def _check_intact(buffers: Iterable[Buffer], intact: frozenset[Buffer], who: str) -> None:
    for buffer in buffers:
        if buffer.storage is Storage.ARENA and buffer.nbytes and buffer not in intact:
            raise PlanClashError(f"{who} reads {buffer.label}, which is unwritten or overwritten")


def _check_bounds(
    plan: Plan, view: View, who: Step | str, alignment: int = 1, over_read: int = 0
) -> None:
    buffer, alignment = view.buffer, max(alignment, view.dtype.nbytes())
    if buffer.storage is Storage.EXTERNAL and (
        view.offset % alignment
        or buffer.alignment % alignment
        or not 0 <= view.offset <= buffer.nbytes - view.nbytes - over_read
    ):
        raise PlanClashError(
            f"{describe(who)} asks too much of the caller's buffer for {buffer.label}"
        )
    if buffer.storage is not Storage.ARENA:
        return
    start = plan.offsets[buffer]
    if (start + view.offset) % alignment or ARENA_ALIGNMENT % alignment:
        raise PlanClashError(f"{buffer.label} is not aligned for {describe(who)}")
    reach = max(view.offset + view.nbytes + over_read, buffer.nbytes)
    is_in_buffer = 0 <= view.offset <= buffer.nbytes - view.nbytes
    if not (is_in_buffer and 0 <= start <= plan.arena_bytes - reach):
        raise PlanClashError(f"{describe(who)} reaches outside {buffer.label} or the arena")


def _check_operands(plan: Plan, task: Task) -> None:
    first_rows = defaultdict(list)
    for step, rows in task.calls():
        first_rows[step].append(rows.start)
    for step, firsts in first_rows.items():
        for operand in step.operands:
            view, over_read = operand.view, step.routine.over_read if operand.is_read else 0
            for offset in set(map(view.offset_at, firsts)) if view.motion else (view.offset,):
                here = View(view.buffer, view.dtype, view.shape, offset)
                _check_bounds(plan, here, step, step.routine.alignment, over_read)


def _replay(plan: Plan, task: Task, intact: frozenset[Buffer]) -> None:
    ownership = Ownership(plan)
    for buffer in {b for step in task.steps for b in step.buffers(Storage.ARENA)} & intact:
        ownership.give(buffer, range(buffer.nbytes))
    for step, rows in task.calls():
        ownership.call(step, rows)


def _check_turns(stream: Stream) -> None:
    """Where two steps touch a byte and one writes it, they must do so in the order of the list.

    Ownership cannot tell, where several steps each write a part of every row.
    """
    places = {step: place for place, step in enumerate(stream.steps)}
    reached: dict[Buffer, dict[tuple[int, bool], int]] = {}
    touches = Counter(operand.view.buffer for step in places for operand in step.operands)
    shared = {step: [o for o in step.operands if touches[o.view.buffer] > 1] for step in places}
    for step, rows in stream.calls():
        for operand in shared[step]:
            buffer, span = operand.view.buffer, operand.span(rows)
            if not span:
                continue
            others = reached.setdefault(buffer, {})
            for (place, writes), end in others.items():
                is_conflict = writes or operand.is_written
                if is_conflict and place > places[step] and end > span.start:
                    raise PlanClashError(f"{describe(step)} comes to {buffer.label} too late")
            key = places[step], operand.is_written
            others[key] = max(others.get(key, 0), span.stop)
