"""Looks for streams round the steps that need most RAM, until no stream can lower the peak."""

import bisect
import functools
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from mcutool.backend.schedule.choices import Choice, Occupancy
from mcutool.backend.schedule.pipelining import Uses, can_follow, with_uses_of
from mcutool.backend.schedule.stages import Granularity, Stage, StageOptions
from mcutool.backend.schedule.streams import StreamCandidate
from mcutool.ir.program import Program

_LONGEST_STREAM = 16
"""The most steps in a stream. The limit keeps planning linear in the size of the model."""


class Spare(NamedTuple):
    """The time that a model may spend on saving RAM."""

    cycles: float
    share: float


class StreamSearch:
    def __init__(
        self,
        program: Program,
        occupancy: Occupancy,
        stages: Sequence[StageOptions],
        spare: Spare,
        fastest: Sequence[int],
        least: Sequence[int],
    ) -> None:
        """`fastest` and `least` are the bytes that each step needs by its choices so far."""
        self._occupancy, self._stages, self._spare = occupancy, stages, spare
        self._barriers = sorted({0, *program.labels.values(), len(program.steps)})
        self._fastest, self._least = fastest, list(least)
        self._affordable = list(fastest)
        """As `_least`, by choices that take no more than their share of the spare time."""
        self._ceiling = max(least, default=0)
        self._floor = max(occupancy.entering[0], occupancy.entering[-1])
        """No schedule needs fewer bytes."""
        self._tried: defaultdict[int, set[int]] = defaultdict(set)
        """For each start, the stops."""
        self._uses: dict[tuple[Stage, ...], Uses | None] = {}

    def choices(self) -> Iterator[Choice]:
        promising, every = functools.cache(self._peaking_stops), functools.cache(self._stops)
        for time in sorted(range(len(self._fastest)), key=lambda time: -self._fastest[time]):
            if self._fastest[time] <= self._floor:
                break
            yield from self._over(time, promising)
            if self._affordable[time] > self._floor:
                yield from self._over(time, every)
                # Every way to run this step is now known, and the least bounds every schedule.
                self._floor = max(self._floor, self._least[time])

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
                if nbytes <= self._floor:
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
            and stream.overhead <= self._spare.cycles
            and stream.own_bytes <= self._ceiling
        )

    def _note(self, stream: StreamCandidate, nbytes: int) -> None:
        is_affordable = stream.overhead <= stream.whole_cycles * self._spare.share
        for needs in (self._least, self._affordable) if is_affordable else (self._least,):
            for time in stream.steps:
                if nbytes < needs[time]:
                    needs[time] = nbytes
