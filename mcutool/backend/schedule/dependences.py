"""Dependence distances in a stream: how long a reader waits, and how far a writer is ahead."""

import functools
from typing import NamedTuple

import numpy as np

from mcutool.ir.graph import Array
from mcutool.ir.program import AccessPattern, StageTiming

# Candidates for streams overlap, and so ask the same questions many times.
_cached = functools.lru_cache(maxsize=4096)


class Accesses(NamedTuple):
    """The accesses that one stage makes to one buffer: which bytes, and at which ticks."""

    pattern: AccessPattern
    timing: StageTiming
    turn: int = 0
    """The stage's position in the stream, which orders the calls of one tick."""


class _Calls(NamedTuple):
    """The tick and the byte range of each call that touches the buffer."""

    ticks: Array
    starts: Array
    stops: Array


@_cached
def _calls(pattern: AccessPattern, timing: StageTiming) -> _Calls:
    firsts = np.arange(0, timing.rows, timing.count)
    lasts = np.minimum(firsts + timing.count, timing.rows) - 1
    starts = np.maximum(pattern.start + firsts * pattern.stride, pattern.bounds.start)
    stops = np.minimum(pattern.start + lasts * pattern.stride + pattern.length, pattern.bounds.stop)
    ticks, kept = timing.phase + timing.period * np.arange(timing.calls), starts < stops
    return _Calls(ticks[kept], starts[kept], stops[kept])


@_cached
def min_delay(writer: Accesses, follower: Accesses) -> int | None:
    """The fewest ticks to delay the follower, so that it never touches what is yet to be written.

    It may be negative. It is None where the follower stays below all that is written.
    """
    written = _calls(writer.pattern, writer.timing)
    touched = _calls(follower.pattern, follower.timing)
    needed = written.starts.searchsorted(touched.stops) - 1
    first = needed.searchsorted(0)
    delays = written.ticks[needed[first:]] - touched.ticks[first:]
    return int(delays.max()) if delays.size else None


@_cached
def lead(writers: tuple[Accesses, ...], followers: tuple[Accesses, ...]) -> int:
    """The most bytes by which writing ever runs past the first that a follower still needs."""
    turns = 1 + max(access.turn for access in (*writers, *followers))
    writes = [(_calls(pattern, timing), turn) for pattern, timing, turn in writers]
    times = np.concatenate([calls.ticks * turns + turn for calls, turn in writes])
    reached = np.concatenate([calls.stops for calls, _ in writes])
    if len(writes) > 1:
        order = times.argsort()
        times, reached = times[order], np.maximum.accumulate(reached[order])
    most = 0
    for pattern, timing, turn in followers:
        calls = _calls(pattern, timing)
        following = (calls.ticks * turns + turn).searchsorted(times)
        # Once a follower has made its last call, it needs nothing.
        count = following.searchsorted(len(calls.ticks))
        most = int((reached[:count] - calls.starts[following[:count]]).max(initial=most))
    return most
