"""One way to run some adjacent steps, with its cost in RAM and time."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from mcutool.backend.plan.lifetimes import find_lifetimes
from mcutool.backend.plan.placement import round_up
from mcutool.backend.schedule.routines import CostedRoutine
from mcutool.backend.variants.staging import Stageable
from mcutool.ir.program import Buffer, Overlap, Program, Step, Task
from mcutool.ir.program.buffers import WORD


class Choice(NamedTuple):
    steps: range
    nbytes: int
    """All of the arena that is in use meanwhile, tensors that only wait included."""
    cycles: int
    overlap: Overlap | None
    """The input that its output overwrites, if any. A lead of 0 means in place."""
    tasks: Callable[[], Sequence[Task]]
    options: tuple[CostedRoutine, ...]

    def staged(self) -> "Choice | None":
        """The same with constants copied to RAM, if that saves any time."""
        stagings = [option.staging for option in self.options]
        if not (saved := sum(each.cycles for each in stagings)):
            return None
        # Scratch lasts for one call, so the stages of a stream share theirs.
        room = max(each.nbytes for each in stagings)
        return self._replace(
            nbytes=self.nbytes + room,
            cycles=self.cycles - saved,
            tasks=lambda: [_staged(task, room) for task in self.tasks()],
        )


def _staged(task: Task, room: int) -> Task:
    def staged(step: Step) -> Step:
        routine = step.routine
        if isinstance(routine, Stageable) and 0 < routine.staging().nbytes <= room:
            return replace(step, routine=routine.staged())
        return step

    if isinstance(task, Step):
        return staged(task)
    return replace(task, steps=tuple(map(staged, task.steps)))


def room_for(buffer: Buffer) -> int:
    return round_up(buffer.nbytes, WORD)


class Occupancy:
    """The live bytes between steps, in a program that has no streams or scratch yet."""

    def __init__(self, program: Program) -> None:
        self.lifetimes = find_lifetimes(program)
        scratch = {o.view.buffer for step in program.steps for o in step.operands if o.is_scratch}
        changes = [0] * (len(program.steps) + 2)
        for buffer, block in self.lifetimes.items():
            if buffer not in scratch:
                changes[block.start + 1] += room_for(buffer)
                changes[block.end] -= room_for(buffer)
        self.entering = list(itertools.accumulate(changes))[:-1]
        """Before each step and after the last, the bytes that are still needed."""

    def is_born(self, buffer: Buffer, steps: range) -> bool:
        return buffer in self.lifetimes and self.lifetimes[buffer].start in steps

    def dies(self, buffer: Buffer, steps: range) -> bool:
        return buffer in self.lifetimes and self.lifetimes[buffer].end - 1 in steps


def with_overlap(
    choice: Choice, leads: Iterable[tuple[Buffer, Buffer, int | None]]
) -> Iterable[Choice]:
    """Yields `choice` with the overlap of an output on an input that saves most, if any does."""
    pairs = (
        Overlap(source, result, round_up(lead, WORD))
        for source, result, lead in leads
        if lead is not None
    )
    best = max(pairs, key=lambda overlap: overlap.saving, default=None)
    if best and best.saving > 0:
        # The extra cycle keeps buffers apart unless that is needed, since they are easier to place.
        nbytes, cycles = choice.nbytes - best.saving, choice.cycles + 1
        yield choice._replace(nbytes=nbytes, cycles=cycles, overlap=best)
