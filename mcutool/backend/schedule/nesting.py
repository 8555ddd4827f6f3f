"""Drops the copies of joins and slices, by keeping a part inside its whole.

That takes a part which is one run of bytes, starts where a buffer could, and has one value from
the time it is written. Inputs and outputs may hold parts, but never move.
"""

import itertools
from collections import defaultdict
from dataclasses import dataclass, field, replace

import numpy as np

from mcutool.backend.plan.lifetimes import find_lifetimes
from mcutool.ir.program import Buffer, Item, Kernel, Program, Storage, View
from mcutool.ir.program.struct import Access
from mcutool.ops.copy import Copy


@dataclass(frozen=True)
class _Run:
    """Adjacent bytes of a buffer."""

    buffer: Buffer
    span: range

    @property
    def is_whole(self) -> bool:
        return len(self.span) == self.buffer.nbytes


@dataclass
class _Uses:
    """The numbers of the steps that touch a buffer."""

    reads: set[int] = field(default_factory=set)
    writes: set[int] = field(default_factory=set)


def nest_parts(program: Program) -> Program:
    """Gives `program` itself where no copy can go without raising the peak of whole buffers."""
    rules, nesting = _Rules(program), _Nesting(program)
    dropped: set[Item] = set()
    for time, step in enumerate(program.steps):
        if any(nesting.nest(part, place, time) for part, place in rules.options(time)):
            dropped.add(step)
    if not dropped:
        return program
    body = tuple(item for item in program.body if item not in dropped)
    return replace(program, body=body).with_views(nesting.moved)


def _runs(kernel: Kernel) -> tuple[_Run, _Run] | None:
    """The source and result of a copy within the arena that has no gaps."""
    if not isinstance(kernel, Copy) or kernel.walk.table[1:].tolist() != [[1], [1]]:
        return None
    size = kernel.element_bytes

    def run(view: View, first: int) -> _Run:
        start = view.offset + first * size
        return _Run(view.buffer, range(start, start + kernel.walk.length * size))

    runs = run(kernel.input, kernel.input_start), run(kernel.output, kernel.output_start)
    return runs if all(each.buffer.storage is Storage.ARENA for each in runs) else None


def _uses(program: Program) -> dict[Buffer, _Uses]:
    uses: dict[Buffer, _Uses] = defaultdict(_Uses)
    for time, step in enumerate(program.steps):
        for buffer in step.buffers(Storage.ARENA, Access.READ):
            uses[buffer].reads.add(time)
        for buffer in step.buffers(Storage.ARENA, Access.WRITE):
            uses[buffer].writes.add(time)
    return uses


class _Rules:
    """Which copies could go without changing what any step reads."""

    def __init__(self, program: Program) -> None:
        self._runs = [_runs(step.kernel) for step in program.steps]
        self._uses = _uses(program)
        self._fixed = {v.buffer for v in (*(p.view for p in program.inputs), *program.results)}
        starts = set(program.labels.values())
        starts |= {time + 1 for time, step in enumerate(program.steps) if step.kernel.labels()}
        self._basic_blocks = list(itertools.accumulate(t in starts for t in range(len(self._runs))))
        """The number of each step's basic block."""
        self._joins = {buffer for buffer in self._uses if self._is_join(buffer)}

    def options(self, time: int) -> list[tuple[Buffer, _Run]]:
        """The ways to drop the copy at `time`: each is a buffer, and where it could be nested."""
        if (runs := self._runs[time]) is None:
            return []
        source, result = runs
        if max(self._uses[source.buffer].writes, default=-1) >= time:
            return []
        options = []
        if self._uses[result.buffer].writes == {time} and result.buffer in self._joins:
            options.append((result, source))
        if result.buffer in self._joins:
            options.append((source, result))
        return [(part.buffer, place) for part, place in options if self._can_move(part, place)]

    def _can_move(self, part: _Run, place: _Run) -> bool:
        uses = self._uses[part.buffer]
        return (
            part.is_whole
            and part.buffer not in self._fixed
            and self._share_a_basic_block(uses.reads | uses.writes)
            # Tuned kernels load whole words.
            and place.span.start % part.buffer.alignment == 0
            and place.buffer.alignment % part.buffer.alignment == 0
        )

    def _is_join(self, buffer: Buffer) -> bool:
        """Whether plain copies write it, each byte once, before anything reads it."""
        uses = self._uses[buffer]
        spans = [runs[1].span for time in uses.writes if (runs := self._runs[time])]
        spans.sort(key=lambda span: span.start)
        return (
            len(spans) == len(uses.writes)
            and self._share_a_basic_block(uses.writes)
            and all(one.stop <= other.start for one, other in itertools.pairwise(spans))
            and max(uses.writes) < min(uses.reads, default=len(self._runs))
        )

    def _share_a_basic_block(self, times: set[int]) -> bool:
        return len({self._basic_blocks[time] for time in times}) == 1


class _Nesting:
    """Which buffer lies in which, and how many bytes are then alive at each time."""

    def __init__(self, program: Program) -> None:
        self._places: dict[Buffer, _Run] = {}
        self._uses = _uses(program)
        self._times = {
            buffer: slice(block.start + 1, block.end + 1)
            for buffer, block in find_lifetimes(program).items()
        }
        self._live = np.zeros(len(program.steps) + 2, np.int64)
        for buffer, times in self._times.items():
            self._live[times] += buffer.nbytes
        self._peak = self._live.max()

    def nest(self, part: Buffer, place: _Run, copy_time: int) -> bool:
        """Moves `part` to `place`, unless that would do harm."""
        if part in self._places:
            return False
        whole, _ = self._find(place.buffer)
        inner, outer = self._uses[part], self._uses[whole]
        # Kernels are entitled to take their output for another buffer than their inputs.
        if (inner.reads & outer.writes | inner.writes & outer.reads) - {copy_time}:
            return False
        first, second = self._times[part], self._times[whole]
        both = slice(min(first.start, second.start), max(first.stop, second.stop))
        live = self._live.copy()
        live[first] -= part.nbytes
        live[second] -= whole.nbytes
        live[both] += whole.nbytes
        if live[both].max() > self._peak:
            return False
        self._places[part], self._times[whole], self._live = place, both, live
        for times, more in ((outer.reads, inner.reads), (outer.writes, inner.writes)):
            times |= more
            times.discard(copy_time)
        return True

    def moved(self, view: View) -> View:
        buffer, start = self._find(view.buffer)
        return replace(view, buffer=buffer, offset=start + view.offset)

    def _find(self, buffer: Buffer) -> tuple[Buffer, int]:
        """The outermost buffer that holds it, and where."""
        start = 0
        while place := self._places.get(buffer):
            buffer, start = place.buffer, start + place.span.start
        return buffer, start
