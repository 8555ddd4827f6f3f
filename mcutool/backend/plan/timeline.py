"""The bytes that are taken at each time, kept so that a crowded arena is as quick as a bare one."""

import bisect
from collections import defaultdict
from collections.abc import Iterator

Run = tuple[int, int]
"""From one offset until just before another."""

_ERA = 32
"""Times are also grouped by this many, so that a long life need not visit each."""


class Timeline:
    """Each list holds the edges of some runs in order. Runs that touch are merged."""

    def __init__(self) -> None:
        self._at: defaultdict[int, list[int]] = defaultdict(list)
        self._throughout: defaultdict[int, list[int]] = defaultdict(list)
        self._sometime: defaultdict[int, list[int]] = defaultdict(list)

    def add(self, start: int, end: int, run: Run) -> None:
        if run[0] == run[1]:
            return
        for era, times in _eras(start, end):
            is_whole = len(times) == _ERA
            lists = [self._throughout[era]] if is_whole else [self._at[time] for time in times]
            for edges in (self._sometime[era], *lists):
                first, last = bisect.bisect_left(edges, run[0]), bisect.bisect_right(edges, run[1])
                edges[first:last] = run[first % 2 : 2 - last % 2]

    def during(self, start: int, end: int) -> set[Run]:
        runs: set[Run] = set()
        for era, times in _eras(start, end):
            if len(times) == _ERA:
                lists = [self._sometime[era]]
            else:
                lists = [self._throughout[era], *(self._at[time] for time in times)]
            for edges in lists:
                runs.update(zip(edges[::2], edges[1::2], strict=True))
        return runs


def _eras(start: int, end: int) -> Iterator[tuple[int, range]]:
    for era in range(start // _ERA, (end - 1) // _ERA + 1):
        yield era, range(max(start, era * _ERA), min(end, (era + 1) * _ERA))
