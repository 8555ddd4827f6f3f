"""The ways to run adjacent steps as a stream, and the line buffers that each needs."""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from mcutool.backend.plan.placement import round_up
from mcutool.backend.schedule.choices import Choice, Occupancy, room_for, with_overlap
from mcutool.backend.schedule.members import Member
from mcutool.backend.schedule.pacing import Use, Uses, find_paces
from mcutool.backend.schedule.routines import Routines
from mcutool.backend.schedule.timing import Track, lead
from mcutool.ir.program import Buffer, Kernel, Pace, Step, Storage, Stream, Task
from mcutool.ir.program.buffers import WORD
from mcutool.targets.cpu import Cpu

_MOST_TICKS = 1024
_TURN_CYCLES = 45
"""For asking one step, at one tick, whether it is its turn."""


@dataclass(frozen=True)
class Draft:
    """Some steps as they would run in one stream."""

    steps: range
    members: tuple[Member, ...]
    uses: Uses
    occupancy: Occupancy
    cpu: Cpu
    may_spend: bool

    @functools.cached_property
    def paces(self) -> list[Pace]:
        return find_paces(self.members, self.uses)

    @functools.cached_property
    def ticks(self) -> int:
        return max(pace.end for pace in self.paces)

    @property
    def is_sensible(self) -> bool:
        return self.ticks <= _MOST_TICKS

    @functools.cached_property
    def cycles(self) -> int:
        return sum(member.cycles + self.ticks * _TURN_CYCLES for member in self.members)

    @functools.cached_property
    def inner(self) -> dict[Buffer, int]:
        """The bytes that each buffer needs which lives only within the stream."""
        occupancy, steps = self.occupancy, self.steps
        return {
            buffer: self._capacity(buffer)
            for buffer in self.uses
            if occupancy.is_born(buffer, steps) and occupancy.dies(buffer, steps)
        }

    @functools.cached_property
    def own_bytes(self) -> int:
        """Line buffers and scratch."""
        kept, passing = 0, [member.option.scratch_bytes for member in self.members]
        for buffer, capacity in self.inner.items():
            if self._is_fleeting(buffer):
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
        apart = Choice(steps, nbytes, self.cycles, None, self._tasks)
        dying = [b for b in older if occupancy.dies(b, steps) and not self._is_written(b)]
        inputs = {buffer: tracks for buffer in dying if (tracks := self._all_tracks[buffer])}
        outputs = {buffer: tracks for buffer in newer if (tracks := self._writers(buffer))}
        for choice in (apart, *with_overlap(apart, inputs, outputs)):
            yield replace(choice, nbytes=max(choice.nbytes, self._finishing_bytes))

    @functools.cached_property
    def _finishing_bytes(self) -> int:
        """What is in use after the loop, while totals become outputs."""
        kernels = (kernel for member in self.members for kernel in member.form.after)
        touched = {operand.view.buffer for kernel in kernels for operand in kernel.operands()}
        totals = (buffer for buffer in touched if buffer in self.uses)
        return self.occupancy.entering[self.steps.stop] + sum(map(room_for, totals))

    def _is_written(self, buffer: Buffer) -> bool:
        return any(use.is_write for use in self.uses[buffer])

    def _tracks(self, uses: Sequence[Use]) -> tuple[Track, ...]:
        """None at all, unless every use is a sweep."""
        tracks = tuple(Track(u.sweep, self.paces[u.place], u.place) for u in uses if u.sweep)
        return tracks if len(tracks) == len(uses) else ()

    @functools.cached_property
    def _all_tracks(self) -> dict[Buffer, tuple[Track, ...]]:
        return {buffer: self._tracks(uses) for buffer, uses in self.uses.items()}

    def _writers(self, buffer: Buffer) -> tuple[Track, ...]:
        return self._tracks([use for use in self.uses[buffer] if use.is_write])

    def _capacity(self, buffer: Buffer) -> int:
        tracks, writers = self._all_tracks[buffer], self._writers(buffer)
        # The rows of one call stay together, which lets a variant's tiles span them.
        calls = (track.sweep.stride * track.pace.count for track in writers)
        line = math.lcm(*(track.sweep.line for track in tracks), *calls)
        if not tracks or not line:
            return buffer.nbytes
        return min(round_up(lead(writers, tracks), line), buffer.nbytes)

    def _is_fleeting(self, buffer: Buffer) -> bool:
        """Whether all of its users run at the same ticks, and on just the same rows."""
        size, tracks = self.inner[buffer], self._all_tracks[buffer]
        return (
            size < buffer.nbytes
            and len({(track.pace.period, track.pace.phase) for track in tracks}) == 1
            and all(
                t.sweep.stride * t.pace.count == size
                and 0 <= t.sweep.start <= t.sweep.stride - t.sweep.length
                for t in tracks
            )
        )

    def _tasks(self) -> list[Task]:
        lines = {
            buffer: Buffer(buffer.name, buffer.storage, size, buffer.alignment, stands_for=buffer)
            for buffer, size in self.inner.items()
            if size < buffer.nbytes
        }

        def step(kernel: Kernel, member: Member) -> Step:
            option = Routines(kernel, self.cpu, self.may_spend).within(member.option.scratch_bytes)
            return Step(kernel, option.routine, member.step.origins)

        stream = Stream(
            tuple(step(each.form.kernel.in_line_buffers(lines), each) for each in self.members),
            tuple(self.paces),
            frozenset(line for buffer, line in lines.items() if self._is_fleeting(buffer)),
        )
        before = (step(kernel, each) for each in self.members for kernel in each.form.before)
        after = (step(kernel, each) for each in self.members for kernel in each.form.after)
        return [*before, stream, *after]
