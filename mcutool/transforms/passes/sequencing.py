"""Orders jobs so that the fewest bytes are alive at once. It knows no neural networks.

A job that every other must either precede or follow cuts the problem into regions. Each is solved
by dynamic programming over the sets of jobs that are done: exactly if it is small, and otherwise
keeping a few of the best sets of each size. A set of jobs is an integer with a bit for each.
"""

import functools
import heapq
import itertools
import operator
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

LARGEST_EXACT = 10
"""The most jobs in a region for which the search is exact."""
_BEAM = 16
_BRANCHES = 6
"""How many of the last job's followers are tried next, and as many other jobs."""


@dataclass(frozen=True, eq=False)
class Variable:
    """Memory that one job writes, or that is there from the start."""

    nbytes: int
    is_kept: bool = False
    """Whether it outlives its readers."""


@dataclass(frozen=True)
class Job:
    after: frozenset[int]
    """The numbers of earlier jobs that must stay ahead of it."""
    reads: frozenset[Variable]
    writes: frozenset[Variable]
    replaces: frozenset[Variable] = frozenset()
    """The variables that it may overwrite in place, if it is their last reader."""


class _Release(NamedTuple):
    """A variable that a job touches, and that is freed once all of `readers` are done."""

    readers: int
    nbytes: int
    is_replaced: bool


class _State(NamedTuple):
    """The end of a partial order. Bytes count from what was alive at the start of the region."""

    done: int
    last: int
    live: int = 0
    peak: int = 0
    breaks: int = 0
    """How many jobs do not come straight after one that they follow."""
    previous: "_State | None" = None

    def order(self) -> list[int]:
        state, backwards = self, []
        while state.previous:
            backwards.append(state.last)
            state = state.previous
        return backwards[::-1]


def leanest_order(jobs: Sequence[Job]) -> list[int]:
    """The jobs' numbers. A region keeps the given order unless another has a lower peak."""
    search = _Search(jobs)
    return [number for region in _regions(jobs) for number in search.solve(region)]


def _regions(jobs: Sequence[Job]) -> Iterator[range]:
    ancestors: list[int] = []
    for job in jobs:
        ancestors.append(_union(ancestors[other] | 1 << other for other in job.after))
    cuts, common = [len(jobs)], -1
    for number in reversed(range(len(jobs))):
        common &= ancestors[number]
        if common == (1 << number) - 1:
            cuts.append(number)
    return itertools.starmap(range, itertools.pairwise(reversed(cuts)))


class _Search:
    def __init__(self, jobs: Sequence[Job]) -> None:
        self._jobs = jobs
        self._awaited = [_union(1 << other for other in job.after) for job in jobs]
        self._followers = [0] * len(jobs)
        readers: dict[Variable, int] = {}
        for number, job in enumerate(jobs):
            for other in job.after:
                self._followers[other] |= 1 << number
            for value in job.reads:
                readers[value] = readers.get(value, 0) | 1 << number
        self._written = [sum(value.nbytes for value in job.writes) for job in jobs]
        self._releases = [
            [
                _Release(readers.get(value, 0), value.nbytes, value in job.replaces)
                for value in (*job.reads, *job.writes)
                if not value.is_kept
            ]
            for job in jobs
        ]

    def solve(self, region: range) -> Sequence[int]:
        start = _State((1 << region.start) - 1, region.start - 1)
        given = functools.reduce(self._after, region, start)
        lowest = self._best(region, start, floor=0, ceiling=given.peak - 1)
        if lowest is None:
            return region
        # Only adjacent steps can be fused or streamed, so look again with the peak as a given.
        tidiest = self._best(region, start, floor=lowest.peak, ceiling=lowest.peak) or lowest
        return min(lowest, tidiest, key=lambda state: (state.peak, state.breaks)).order()

    def _best(self, region: range, start: _State, floor: int, ceiling: int) -> _State | None:
        """No peak may pass `ceiling`, and all up to `floor` are as good."""

        def rank(state: _State) -> tuple[int, int, int]:
            return max(state.peak, floor), state.live, state.breaks

        is_exact = len(region) <= LARGEST_EXACT
        level = [(start, self._ready(region, start.done))]
        for _ in region:
            reached: dict[int, tuple[_State, int]] = {}
            for state, ready in level:
                for number in _members(ready) if is_exact else self._promising(state, ready):
                    new = self._after(state, number)
                    rival = reached.get(new.done)
                    if new.peak <= ceiling and (not rival or rank(new) < rank(rival[0])):
                        reached[new.done] = new, ready ^ 1 << number
            width = len(reached) if is_exact else _BEAM
            level = []
            for state, ready in heapq.nsmallest(width, reached.values(), lambda e: rank(e[0])):
                followers = _members(self._followers[state.last] & (1 << region.stop) - 1)
                level.append((state, ready | self._ready(followers, state.done)))
        return level[0][0] if level else None

    def _ready(self, numbers: Iterable[int], done: int) -> int:
        return _union(1 << number for number in numbers if not self._awaited[number] & ~done)

    def _promising(self, state: _State, ready: int) -> Iterator[int]:
        followers = ready & self._followers[state.last] if state.previous else 0
        for group in (followers, ready ^ followers):
            yield from itertools.islice(_members(group), _BRANCHES)

    def _after(self, state: _State, number: int) -> _State:
        done, grown = state.done | 1 << number, state.live + self._written[number]
        live, shared = grown, 0
        for readers, nbytes, is_replaced in self._releases[number]:
            if readers & done == readers:
                live, shared = live - nbytes, max(shared, nbytes * is_replaced)
        breaks = state.breaks + (state.last not in self._jobs[number].after)
        return _State(done, number, live, max(state.peak, grown - shared), breaks, state)


def _union(sets: Iterable[int]) -> int:
    return functools.reduce(operator.or_, sets, 0)


def _members(jobs: int) -> Iterator[int]:
    while jobs:
        lowest = jobs & -jobs
        yield lowest.bit_length() - 1
        jobs ^= lowest
