"""An interval map of the bytes in use at each time, which stays fast in a crowded arena."""

import bisect
from collections import defaultdict
from collections.abc import Iterator

Run = tuple[int, int]
"""From one offset until just before another."""

_BUCKET = 32
"""Times are also grouped by this many, so that a long life need not visit each."""


class IntervalMap:
    """Each list holds the edges of some runs in order. Runs that touch are merged."""

    def __init__(self) -> None:
        self._at: defaultdict[int, list[int]] = defaultdict(list)
        self._throughout: defaultdict[int, list[int]] = defaultdict(list)
        self._sometime: defaultdict[int, list[int]] = defaultdict(list)

    def add(self, start: int, end: int, run: Run) -> None:
        if run[0] == run[1]:
            return
        for bucket, times in _buckets(start, end):
            is_whole = len(times) == _BUCKET
            lists = [self._throughout[bucket]] if is_whole else [self._at[time] for time in times]
            for edges in (self._sometime[bucket], *lists):
                first, last = bisect.bisect_left(edges, run[0]), bisect.bisect_right(edges, run[1])
                edges[first:last] = run[first % 2 : 2 - last % 2]

    def during(self, start: int, end: int) -> set[Run]:
        runs: set[Run] = set()
        for bucket, times in _buckets(start, end):
            if len(times) == _BUCKET:
                lists = [self._sometime[bucket]]
            else:
                lists = [self._throughout[bucket], *(self._at[time] for time in times)]
            for edges in lists:
                runs.update(zip(edges[::2], edges[1::2], strict=True))
        return runs


def _buckets(start: int, end: int) -> Iterator[tuple[int, range]]:
    for bucket in range(start // _BUCKET, (end - 1) // _BUCKET + 1):
        yield bucket, range(max(start, bucket * _BUCKET), min(end, (bucket + 1) * _BUCKET))
