"""The ways to run a step whole: apart from its input, in place, or overlapping it."""

from collections.abc import Iterator
from dataclasses import replace

from mcutool.backend.plan.lifetimes import replaced_in_place
from mcutool.backend.schedule.choices import Choice, Occupancy, room_for, with_overlap
from mcutool.backend.schedule.dependences import Accesses
from mcutool.backend.schedule.routines import CostedRoutine
from mcutool.ir.program import Buffer, Overlap, StageTiming, Step, Storage
from mcutool.ir.program.struct import Access


def whole_step_choices(
    step: Step, time: int, option: CostedRoutine, occupancy: Occupancy
) -> Iterator[Choice]:
    steps, step = range(time, time + 1), replace(step, routine=option.routine)
    data = dict.fromkeys(o.view.buffer for o in step.operands if not o.is_scratch)
    born = [buffer for buffer in data if occupancy.is_born(buffer, steps)]
    nbytes = occupancy.entering[time] + sum(map(room_for, born)) + option.scratch_bytes
    apart = Choice(steps, nbytes, option.cycles, None, lambda: [step])
    if pair := replaced_in_place(step, time, occupancy.lifetimes):
        overlap = Overlap(*pair, lead=0)
        yield replace(apart, nbytes=nbytes - overlap.saving, overlap=overlap)
    else:
        yield apart
    if step.kernel.row_count:
        read = step.buffers(Storage.ARENA, Access.READ)
        dying = [buffer for buffer in read if occupancy.dies(buffer, steps)]
        yield from with_overlap(apart, _accesses(step, dying), _accesses(step, born))


def _accesses(step: Step, buffers: list[Buffer]) -> dict[Buffer, tuple[Accesses, ...]]:
    """The accesses to each of `buffers` that the step touches only row by row."""
    timing = StageTiming(step.kernel.row_count, step.routine.rows_at_once())
    patterns = {b: [o.pattern for o in step.operands if o.view.buffer is b] for b in buffers}
    return {
        buffer: tuple(Accesses(pattern, timing) for pattern in found if pattern)
        for buffer, found in patterns.items()
        if all(found)
    }
