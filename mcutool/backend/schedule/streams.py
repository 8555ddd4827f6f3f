"""The ways to run adjacent steps as a stream, and the line buffers that each needs."""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from mcutool.backend.plan.placement import round_up
from mcutool.backend.schedule.choices import Choice, Occupancy, room_for, with_overlap
from mcutool.backend.schedule.dependences import Accesses, lead
from mcutool.backend.schedule.pipelining import Use, Uses, find_timings
from mcutool.backend.schedule.routines import RoutineOptions
from mcutool.backend.schedule.stages import MOST_TICKS, Stage
from mcutool.ir.program import Buffer, Kernel, StageTiming, Step, Storage, Stream, Task
from mcutool.ir.program.buffers import WORD
from mcutool.targets.cpu import Cpu

_TURN_CYCLES = 45
"""The cost of testing, at one tick, whether one stage is due."""


@dataclass(frozen=True)
class StreamCandidate:
    """Some adjacent steps as one stream, with its timing, line buffers and cost."""

    steps: range
    stages: tuple[Stage, ...]
    uses: Uses
    occupancy: Occupancy
    cpu: Cpu
    allow_costly: bool

    @functools.cached_property
    def timings(self) -> list[StageTiming]:
        return find_timings(self.stages, self.uses)

    @functools.cached_property
    def ticks(self) -> int:
        return max(timing.end for timing in self.timings)

    @property
    def is_within_limits(self) -> bool:
        return self.ticks <= MOST_TICKS

    @functools.cached_property
    def cycles(self) -> int:
        return sum(stage.cycles + self.ticks * _TURN_CYCLES for stage in self.stages)

    @functools.cached_property
    def inner(self) -> dict[Buffer, int]:
        """The size of the line buffer for each buffer that lives only within the stream."""
        occupancy, steps = self.occupancy, self.steps
        return {
            buffer: self._capacity(buffer)
            for buffer in self.uses
            if occupancy.is_born(buffer, steps) and occupancy.dies(buffer, steps)
        }

    @functools.cached_property
    def own_bytes(self) -> int:
        """The bytes of its line buffers and scratch."""
        kept, passing = 0, [stage.option.scratch_bytes for stage in self.stages]
        for buffer, capacity in self.inner.items():
            if self._is_transient(buffer):
                for place in range(self.uses[buffer][0].place, self.uses[buffer][-1].place + 1):
                    passing[place] += round_up(capacity, WORD)
            else:
                kept += round_up(capacity, WORD)
        return kept + max(passing)

    def choices(self) -> Iterator[Choice]:
        occupancy, steps = self.occupancy, self.steps
        outer = [b for b in self.uses if b.storage is Storage.ARENA and b not in self.inner]
        older = [b for b in outer if b in occupancy.lifetimes and not occupancy.is_born(b, steps)]
        newer = [buffer for buffer in outer if buffer not in older]
        nbytes = occupancy.entering[steps.start] + sum(map(room_for, newer)) + self.own_bytes
        routines = tuple(stage.option.routine for stage in self.stages)
        apart = Choice(steps, nbytes, self.cycles, None, self._tasks, routines)
        dying = [b for b in older if occupancy.dies(b, steps) and not self._is_written(b)]
        inputs = {buffer: accesses for buffer in dying if (accesses := self._all_accesses[buffer])}
        outputs = {buffer: accesses for buffer in newer if (accesses := self._writers(buffer))}
        for choice in (apart, *with_overlap(apart, inputs, outputs)):
            yield replace(choice, nbytes=max(choice.nbytes, self._finishing_bytes))

    @functools.cached_property
    def _finishing_bytes(self) -> int:
        """The bytes in use after the loop, while accumulated totals become outputs."""
        kernels = (kernel for stage in self.stages for kernel in stage.form.after)
        touched = {operand.view.buffer for kernel in kernels for operand in kernel.operands()}
        totals = (buffer for buffer in touched if buffer in self.uses)
        return self.occupancy.entering[self.steps.stop] + sum(map(room_for, totals))

    def _is_written(self, buffer: Buffer) -> bool:
        return any(use.is_write for use in self.uses[buffer])

    def _accesses(self, uses: Sequence[Use]) -> tuple[Accesses, ...]:
        """The accesses of `uses`, or nothing if any of them is not row by row."""
        accesses = tuple(
            Accesses(u.pattern, self.timings[u.place], u.place) for u in uses if u.pattern
        )
        return accesses if len(accesses) == len(uses) else ()

    @functools.cached_property
    def _all_accesses(self) -> dict[Buffer, tuple[Accesses, ...]]:
        return {buffer: self._accesses(uses) for buffer, uses in self.uses.items()}

    def _writers(self, buffer: Buffer) -> tuple[Accesses, ...]:
        return self._accesses([use for use in self.uses[buffer] if use.is_write])

    def _capacity(self, buffer: Buffer) -> int:
        accesses, writers = self._all_accesses[buffer], self._writers(buffer)
        # The rows of one call stay together, which lets a variant's tiles span them.
        calls = (access.pattern.stride * access.timing.count for access in writers)
        line = math.lcm(*(access.pattern.line for access in accesses), *calls)
        if not accesses or not line:
            return buffer.nbytes
        return min(round_up(lead(writers, accesses), line), buffer.nbytes)

    def _is_transient(self, buffer: Buffer) -> bool:
        """Whether the buffer is written and used up within one tick, so that it carries nothing."""
        size, accesses = self.inner[buffer], self._all_accesses[buffer]
        return (
            size < buffer.nbytes
            and len({(access.timing.period, access.timing.phase) for access in accesses}) == 1
            and all(
                t.pattern.stride * t.timing.count == size
                and 0 <= t.pattern.start <= t.pattern.stride - t.pattern.length
                for t in accesses
            )
        )

    def _tasks(self) -> list[Task]:
        lines = {
            buffer: Buffer(buffer.name, buffer.storage, size, buffer.alignment, stands_for=buffer)
            for buffer, size in self.inner.items()
            if size < buffer.nbytes
        }

        def step(kernel: Kernel, stage: Stage) -> Step:
            option = RoutineOptions(kernel, self.cpu, self.allow_costly).within(
                stage.option.scratch_bytes
            )
            return Step(kernel, option.routine, stage.step.origins)

        stream = Stream(
            tuple(step(each.form.kernel.in_line_buffers(lines), each) for each in self.stages),
            tuple(self.timings),
            frozenset(line for buffer, line in lines.items() if self._is_transient(buffer)),
        )
        before = (step(kernel, each) for each in self.stages for kernel in each.form.before)
        after = (step(kernel, each) for each in self.stages for kernel in each.form.after)
        return [*before, stream, *after]
