"""Looks for streams round the steps that need most RAM, until no stream can lower the peak."""

import bisect
import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from mcutool.backend.schedule.choices import Choice, Occupancy
from mcutool.backend.schedule.pipelining import Uses, can_follow, with_uses_of
from mcutool.backend.schedule.stages import Granularity, Stage, StageOptions
from mcutool.backend.schedule.streams import StreamCandidate
from mcutool.ir.program import Program

_LONGEST_STREAM = 16
"""The most steps in a stream. The limit keeps planning linear in the size of the model."""


class _Floor:
    """A lower bound on the bytes of any schedule that is in time.

    Each choice's extra cycles are shared among its steps. No schedule costs less than the sum of
    each step's cheapest share, so a size at which that passes the spare time is out of reach.
    """

    def __init__(self, nbytes: int, spare_cycles: float) -> None:
        self.nbytes, self._spare_cycles = nbytes, spare_cycles
        self._extra_below: defaultdict[int, float] = defaultdict(float)
        """For each size, the cycles that it takes to need less."""

    def add_step(self, shares: Iterable[tuple[int, float]]) -> None:
        """Takes the bytes and the share of every way to run one step."""
        cheapest = math.inf
        for nbytes, share in sorted(shares):
            if share < cheapest:
                self._extra_below[nbytes] += cheapest - share
                cheapest = share
        extra = 0.0
        for nbytes in sorted(size for size in self._extra_below if size > self.nbytes)[::-1]:
            extra += self._extra_below[nbytes]
            if extra >= self._spare_cycles:
                self.nbytes = nbytes
                return


class StreamSearch:
    def __init__(
        self,
        program: Program,
        occupancy: Occupancy,
        stages: Sequence[StageOptions],
        alone: Sequence[Sequence[Choice]],
        spare_cycles: float,
    ) -> None:
        """`alone` has each step's choices on its own."""
        self._occupancy, self._stages, self._spare_cycles = occupancy, stages, spare_cycles
        self._barriers = sorted({0, *program.labels.values(), len(program.steps)})
        self._fastest = [min(each, key=lambda choice: choice.cycles) for each in alone]
        self._elapsed = [0, *itertools.accumulate(choice.cycles for choice in self._fastest)]
        self._shares: list[list[tuple[int, float]]] = [
            [(choice.nbytes, choice.cycles - fastest.cycles) for choice in each]
            for each, fastest in zip(alone, self._fastest, strict=True)
        ]
        self._affordable = [choice.nbytes for choice in self._fastest]
        """The least bytes of each step, by streams that take just their part of the spare time."""
        self._ceiling = max((min(each)[0] for each in self._shares), default=0)
        self._floor = _Floor(max(occupancy.entering[0], occupancy.entering[-1]), spare_cycles)
        self._tried: defaultdict[int, set[int]] = defaultdict(set)
        """For each start, the stops."""
        self._uses: dict[tuple[Stage, ...], Uses | None] = {}

    def choices(self) -> Iterator[Choice]:
        promising, every = functools.cache(self._peaking_stops), functools.cache(self._stops)
        for fastest in sorted(self._fastest, key=lambda choice: -choice.nbytes):
            if fastest.nbytes <= self._floor.nbytes:
                break
            time = fastest.steps.start
            yield from self._over(time, promising)
            if self._affordable[time] > self._floor.nbytes:
                yield from self._over(time, every)
                self._floor.add_step(self._shares[time])

    def _stops(self, start: int) -> range:
        """A jump may not land in the middle of a stream."""
        barrier = self._barriers[bisect.bisect_right(self._barriers, start)]
        return range(start + 1, min(start + _LONGEST_STREAM, barrier) + 1)

    def _peaking_stops(self, start: int) -> list[int]:
        """Those with more alive between any two steps than at the ends, as in most good streams."""
        entering, stops = self._occupancy.entering, self._stops(start)
        insides = itertools.accumulate((entering[stop] for stop in stops), min)
        longer = zip(stops[1:], insides, strict=False)
        ends = (stop for stop, inside in longer if inside > max(entering[start], entering[stop]))
        return [stops[0], *ends]

    def _over(self, time: int, stops_from: Callable[[int], Sequence[int]]) -> Iterator[Choice]:
        for start in range(time + 1)[-_LONGEST_STREAM:]:
            stops = stops_from(start)
            if new := set(stops[bisect.bisect_right(stops, time) :]) - self._tried[start]:
                self._tried[start] |= new
                yield from self._between(start, new)

    def _between(self, start: int, stops: set[int]) -> Iterator[Choice]:
        """From the coarsest to the finest, which is slower, and so tried only if RAM is wanted."""
        seen: set[tuple[Stage, ...]] = set()
        for granularity in Granularity:
            settled = set()
            for stages, uses in self._growing(start, max(stops, default=start), granularity):
                steps = range(start, start + len(stages))
                if steps.stop not in stops or stages in seen:
                    continue
                stream = StreamCandidate(steps, stages, uses, self._occupancy)
                if not self._is_viable(stream):
                    break
                seen.add(stages)
                choices = list(stream.choices())
                yield from choices
                nbytes = min(choice.nbytes for choice in choices)
                self._note(stream, nbytes)
                if nbytes <= self._floor.nbytes:
                    settled.add(steps.stop)
            stops = stops - settled

    def _growing(
        self, start: int, stop: int, granularity: Granularity
    ) -> Iterator[tuple[tuple[Stage, ...], Uses]]:
        """The stages from `start`, one more at a time, for as long as they form a stream."""
        stages: tuple[Stage, ...] = ()
        uses: Uses | None = {}
        for options in self._stages[start:stop]:
            if uses is None or (stage := options.at(granularity)) is None:
                return
            stages = (*stages, stage)
            if stages not in self._uses:
                uses = with_uses_of(stage, len(stages) - 1, uses)
                self._uses[stages] = uses if can_follow(stages, uses) else None
            if (uses := self._uses[stages]) is not None:
                yield stages, uses

    def _is_viable(self, stream: StreamCandidate) -> bool:
        return (
            stream.is_within_limits
            and stream.overhead <= self._spare_cycles
            and stream.own_bytes <= self._ceiling
        )

    def _note(self, stream: StreamCandidate, nbytes: int) -> None:
        steps = stream.steps
        alone = self._elapsed[steps.stop] - self._elapsed[steps.start]
        share = nbytes, max(stream.cycles - alone, 0) / len(steps)
        for shares in self._shares[steps.start : steps.stop]:
            shares.append(share)
        if stream.overhead <= self._spare_cycles * stream.whole_cycles / max(self._elapsed[-1], 1):
            for time in steps:
                self._affordable[time] = min(self._affordable[time], nbytes)
