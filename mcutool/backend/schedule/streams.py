"""The ways to run adjacent steps as a stream, and the line buffers that each needs."""

import functools
from collections.abc import Iterator
from dataclasses import replace

from mcutool.backend.plan.placement import round_up
from mcutool.backend.schedule.choices import Choice, Occupancy, room_for, with_overlap
from mcutool.backend.schedule.pipelining import LineBuffer, Uses, pipeline_of
from mcutool.backend.schedule.stages import TICK_BUDGET, Stage
from mcutool.ir.program import Buffer, Kernel, Step, Storage, Stream, Task
from mcutool.ir.program.buffers import WORD

_TURN_CYCLES = 45
"""The cost of testing, at one tick, whether one stage is due."""


class StreamCandidate:
    """Some adjacent steps as one stream, with its timing, line buffers and cost."""

    def __init__(
        self, steps: range, stages: tuple[Stage, ...], uses: Uses, occupancy: Occupancy
    ) -> None:
        self.steps, self._stages, self._uses, self._occupancy = steps, stages, uses, occupancy
        self._pipeline = pipeline = pipeline_of(stages, uses)
        self.is_within_limits = pipeline.ticks <= TICK_BUDGET
        self.cycles = sum(stage.cycles + pipeline.ticks * _TURN_CYCLES for stage in stages)
        self.whole_cycles = sum(stage.whole_cycles for stage in stages)
        self.overhead = self.cycles - self.whole_cycles

    @functools.cached_property
    def _inner(self) -> dict[Buffer, LineBuffer]:
        """For each buffer that lives only within the stream."""
        occupancy, steps = self._occupancy, self.steps
        return {
            buffer: self._pipeline.line_buffer(uses, buffer.nbytes)
            for buffer, uses in self._uses.items()
            if occupancy.is_born(buffer, steps) and occupancy.dies(buffer, steps)
        }

    @functools.cached_property
    def own_bytes(self) -> int:
        """The bytes of its line buffers and scratch."""
        kept, passing = 0, [stage.option.scratch_bytes for stage in self._stages]
        for buffer, (nbytes, is_transient) in self._inner.items():
            if is_transient:
                for place in range(self._uses[buffer][0].place, self._uses[buffer][-1].place + 1):
                    passing[place] += round_up(nbytes, WORD)
            else:
                kept += round_up(nbytes, WORD)
        return kept + max(passing)

    def choices(self) -> Iterator[Choice]:
        occupancy, steps, uses = self._occupancy, self.steps, self._uses
        outer = [b for b in uses if b.storage is Storage.ARENA and b not in self._inner]
        older = [b for b in outer if b in occupancy.lifetimes and not occupancy.is_born(b, steps)]
        newer = [buffer for buffer in outer if buffer not in older]
        nbytes = occupancy.entering[steps.start] + sum(map(room_for, newer)) + self.own_bytes
        options = tuple(stage.option for stage in self._stages)
        apart = Choice(steps, nbytes, self.cycles, None, self._tasks, options)
        leads = (
            (source, result, self._pipeline.lead(uses[result], uses[source]))
            for source in older
            if occupancy.dies(source, steps) and not any(use.is_write for use in uses[source])
            for result in newer
        )
        least = self._finishing_bytes()
        for choice in (apart, *with_overlap(apart, leads)):
            yield choice if choice.nbytes >= least else choice._replace(nbytes=least)

    def _finishing_bytes(self) -> int:
        """The bytes in use after the loop, while accumulated totals become outputs."""
        kernels = (kernel for stage in self._stages for kernel in stage.form.after)
        touched = {operand.view.buffer for kernel in kernels for operand in kernel.operands()}
        totals = (buffer for buffer in touched if buffer in self._uses)
        return self._occupancy.entering[self.steps.stop] + sum(map(room_for, totals))

    def _tasks(self) -> list[Task]:
        lines = {
            buffer: Buffer(buffer.name, buffer.storage, size, buffer.alignment, stands_for=buffer)
            for buffer, (size, _) in self._inner.items()
            if size < buffer.nbytes
        }

        def step(kernel: Kernel, stage: Stage) -> Step:
            option = replace(stage.options, kernel=kernel).within(stage.option.scratch_bytes)
            return Step(kernel, option.routine, stage.step.origins)

        stream = Stream(
            tuple(step(each.form.kernel.in_line_buffers(lines), each) for each in self._stages),
            tuple(self._pipeline.timings),
            frozenset(line for buffer, line in lines.items() if self._inner[buffer].is_transient),
        )
        before = (step(kernel, each) for each in self._stages for kernel in each.form.before)
        after = (step(kernel, each) for each in self._stages for kernel in each.form.after)
        return [*before, stream, *after]
