"""When each buffer of the arena is alive. Time counts steps, those of a stream once."""

import itertools

from mcutool.backend.plan.placement import Allocation
from mcutool.ir.program import Buffer, Program, Step, Storage, Stream
from mcutool.ir.program.struct import Access

Lifetimes = dict[Buffer, Allocation]


def find_lifetimes(program: Program) -> Lifetimes:
    """The caller fills inputs at -1, and reads outputs after the last step."""
    blocks: Lifetimes = {}

    def touch(buffer: Buffer, times: range, alignment: int = 1, margin: int = 0) -> None:
        if buffer.storage is Storage.ARENA:
            old = blocks.get(buffer) or Allocation(
                buffer.nbytes, buffer.alignment, times[0], times.stop
            )
            blocks[buffer] = Allocation(
                buffer.nbytes,
                max(old.alignment, alignment),
                min(old.start, times.start),
                max(old.end, times.stop),
                max(old.margin, margin),
            )

    for port in program.inputs:
        touch(port.view.buffer, range(-1, 0))
    spans = task_times(program)
    for task, span in zip(program.tasks, spans, strict=True):
        for time, step in zip(span, task.steps, strict=True):
            for operand in step.operands:
                buffer, is_read = operand.view.buffer, operand.is_read
                times = range(time, time + 1)
                if is_read and step.routine.may_overlap:
                    times = range(time - 1, time)
                elif isinstance(task, Stream) and not operand.is_scratch:
                    times = times if buffer in task.transient else span
                touch(buffer, times, step.routine.alignment, is_read * step.routine.over_read)
    for view in program.survivors:
        touch(view.buffer, range(len(program.steps), len(program.steps) + 1))
    # What a loop takes from before it is needed again in every round.
    for last, span in enumerate(spans):
        for first in (spans[task].start for task in program.successors(last) if task <= last):
            for buffer in [b for b, block in blocks.items() if block.start < first < block.end]:
                touch(buffer, span)
    return blocks


def task_times(program: Program) -> list[range]:
    ends = itertools.accumulate((len(task.steps) for task in program.tasks), initial=0)
    return [range(*pair) for pair in itertools.pairwise(ends)]


def replaced_in_place(step: Step, time: int, lifetimes: Lifetimes) -> tuple[Buffer, Buffer] | None:
    """An input that dies with the step, and the new output that may take over its bytes."""
    views = [view for view in step.routine.in_place() if view.offset == 0]
    dying = [
        buffer
        for buffer in step.buffers(Storage.ARENA, Access.READ)
        if lifetimes[buffer].end == time + 1
        and all(o.view in views for o in step.operands if o.view.buffer is buffer)
    ]
    if not dying:
        return None
    (output,) = (o.view for o in step.operands if o.is_written and not o.is_scratch)
    is_new = output.buffer in lifetimes and lifetimes[output.buffer].start == time
    return (dying[0], output.buffer) if is_new and output.offset == 0 else None
