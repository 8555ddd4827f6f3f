"""Software pipelining: gives each stage a period and a phase, so that rows come when needed."""

import functools
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from mcutool.backend.plan.placement import round_up
from mcutool.backend.schedule.dependences import Accesses, lead, min_delay
from mcutool.backend.schedule.stages import Stage
from mcutool.ir.program import AccessPattern, Buffer, StageTiming


class Use(NamedTuple):
    """One operand of the stage at `place`."""

    place: int
    is_write: bool
    pattern: AccessPattern | None


BufferUses = tuple[Use, ...]
Uses = Mapping[Buffer, BufferUses]


def with_uses_of(stage: Stage, place: int, earlier: Uses) -> Uses:
    uses = dict(earlier)
    for operand in stage.operands:
        buffer = operand.view.buffer
        uses[buffer] = (*uses.get(buffer, ()), Use(place, operand.is_written, operand.pattern))
    return uses


def can_follow(stages: Sequence[Stage], uses: Uses) -> bool:
    """Whether the last stage can join the stream that the others already form."""
    last, linked = len(stages) - 1, False
    # What a stage makes once the stream has ended, no stage may touch.
    finishing = (o for stage in stages for kernel in stage.form.after for o in kernel.operands())
    if any(operand.is_written and operand.view.buffer in uses for operand in finishing):
        return False
    for operand in stages[last].operands:
        for use in (each for each in uses[operand.view.buffer] if each.place < last):
            is_write, are_by_rows = operand.is_written, bool(use.pattern and operand.pattern)
            if (is_write and not use.is_write) or (use.is_write and not are_by_rows):
                return False
            linked |= are_by_rows
    return linked or not last


class LineBuffer(NamedTuple):
    nbytes: int
    is_transient: bool
    """Whether it is written and used up within one tick, so that it carries nothing."""


class Pipeline:
    """A stream's timing. It knows buffers only by their uses, so alike streams can share it."""

    def __init__(self, stages: Sequence[StageTiming], buffers: Sequence[BufferUses]) -> None:
        self.timings = _timings(stages, buffers)
        self.ticks = max(timing.end for timing in self.timings)
        self.line_buffer = functools.cache(self._line_buffer)
        self.lead = functools.cache(self._lead)

    def _accesses(self, uses: Sequence[Use]) -> tuple[Accesses, ...]:
        """The accesses of `uses`, or nothing if any of them is not row by row."""
        accesses = tuple(
            Accesses(u.pattern, self.timings[u.place], u.place) for u in uses if u.pattern
        )
        return accesses if len(accesses) == len(uses) else ()

    def _lead(self, written: BufferUses, followed: BufferUses) -> int | None:
        """How far the writes to one buffer run ahead of the uses of another, if all go by rows."""
        writers = self._accesses([use for use in written if use.is_write])
        followers = self._accesses(followed)
        return lead(writers, followers) if writers and followers else None

    def _line_buffer(self, uses: BufferUses, whole_bytes: int) -> LineBuffer:
        accesses, ahead = self._accesses(uses), self._lead(uses, uses)
        writers = self._accesses([use for use in uses if use.is_write])
        # The rows of one call stay together, which lets a variant's tiles span them.
        calls = (each.pattern.stride * each.timing.count for each in writers)
        line = math.lcm(*(each.pattern.line for each in accesses), *calls)
        if ahead is None or not line or (size := round_up(ahead, line)) >= whole_bytes:
            return LineBuffer(whole_bytes, is_transient=False)
        is_in_step = len({(each.timing.period, each.timing.phase) for each in accesses}) == 1
        is_used_up = all(
            each.pattern.stride * each.timing.count == size
            and 0 <= each.pattern.start <= each.pattern.stride - each.pattern.length
            for each in accesses
        )
        return LineBuffer(size, is_in_step and is_used_up)


def pipeline_of(stages: Sequence[Stage], uses: Uses) -> Pipeline:
    rows = tuple((stage.form.rows, stage.form.count) for stage in stages)
    return _pipeline(rows, tuple(uses.values()))


# Networks repeat their blocks, and a model is planned in several forms.
@functools.lru_cache(maxsize=4096)
def _pipeline(rows: tuple[tuple[int, int], ...], buffers: tuple[BufferUses, ...]) -> Pipeline:
    return Pipeline([StageTiming(*each) for each in rows], buffers)


def _timings(stages: Sequence[StageTiming], buffers: Sequence[BufferUses]) -> list[StageTiming]:
    links = [
        (first, second)
        for uses in buffers
        for first, second in itertools.combinations(uses, 2)
        if first.pattern and second.pattern and first.place < second.place
    ]
    periods = _periods(stages, links)
    timings = [StageTiming(m.rows, m.count, p) for m, p in zip(stages, periods, strict=True)]
    delays = []
    for writer, follower in links:
        if writer.is_write and writer.pattern and follower.pattern:
            ticks = min_delay(
                Accesses(writer.pattern, timings[writer.place]),
                Accesses(follower.pattern, timings[follower.place]),
            )
            if ticks is not None:
                delays.append((writer.place, follower.place, ticks))
    growth = [0] * len(stages)
    for place, is_write, pattern in itertools.chain(*buffers):
        growth[place] += (pattern.stride if is_write else -pattern.stride) if pattern else 0
    phases = _phases(growth, delays)
    first = min(phases)
    return [
        StageTiming(p.rows, p.count, p.period, at - first)
        for p, at in zip(timings, phases, strict=True)
    ]


def _periods(stages: Sequence[StageTiming], links: Sequence[tuple[Use, Use]]) -> list[int]:
    """Each stage moves through a buffer at the rate of an earlier one: a writer, if any."""

    def bytes_per_call(use: Use) -> int:
        return use.pattern.stride * stages[use.place].count if use.pattern else 0

    periods = [1]
    for place in range(1, len(stages)):
        own = (link for link in links if link[1].place == place)
        leader, follower = max(own, key=lambda link: link[0].is_write)
        wanted, unit = periods[leader.place] * bytes_per_call(follower), bytes_per_call(leader)
        finer = unit // math.gcd(wanted, unit)
        periods = [*(period * finer for period in periods), wanted * finer // unit]
    return periods


def _phases(growth: Sequence[int], delays: Sequence[tuple[int, int, int]]) -> list[int]:
    """Each stage starts as soon as it can, unless its rows take less room before it than after."""
    earlier: list[list[tuple[int, int]]] = [[] for _ in growth]
    later: list[list[tuple[int, int]]] = [[] for _ in growth]
    for first, second, ticks in delays:
        earlier[second].append((first, ticks))
        later[first].append((second, ticks))
    phases: list[int] = []
    for awaited in earlier:
        phases.append(max((phases[other] + ticks for other, ticks in awaited), default=0))
    for place in reversed(range(len(growth))):
        if later[place] and (not earlier[place] or growth[place] > 0):
            phases[place] = min(phases[other] - ticks for other, ticks in later[place])
    return phases
