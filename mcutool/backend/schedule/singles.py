"""The ways to run a step whole: apart from its input, in place, or running into it."""

from collections.abc import Iterator
from dataclasses import replace

from mcutool.backend.plan.lifetimes import replaced_in_place
from mcutool.backend.schedule.choices import Choice, Occupancy, room_for, with_overlap
from mcutool.backend.schedule.routines import Option
from mcutool.backend.schedule.timing import Track
from mcutool.ir.program import Buffer, Overlap, Pace, Step, Storage
from mcutool.ir.program.struct import Access


def single_choices(step: Step, time: int, option: Option, occupancy: Occupancy) -> Iterator[Choice]:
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
        yield from with_overlap(apart, _tracks(step, dying), _tracks(step, born))


def _tracks(step: Step, buffers: list[Buffer]) -> dict[Buffer, tuple[Track, ...]]:
    """Of those buffers that the step only sweeps."""
    pace = Pace(step.kernel.row_count, step.routine.rows_at_once())
    sweeps = {b: [o.sweep for o in step.operands if o.view.buffer is b] for b in buffers}
    return {
        buffer: tuple(Track(sweep, pace) for sweep in found if sweep)
        for buffer, found in sweeps.items()
        if all(found)
    }
