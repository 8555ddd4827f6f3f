"""Dependence distances in a stream: how long a reader waits, and how far a writer is ahead."""

import functools
from dataclasses import dataclass

import numpy as np

from mcutool.ir.graph import Array
from mcutool.ir.program import AccessPattern, StageTiming

_NEVER = np.iinfo(np.int64).max
# Candidates for streams overlap, and so ask the same questions many times.
_cached = functools.lru_cache(maxsize=4096)


@dataclass(frozen=True)
class Accesses:
    """The accesses that one stage makes to one buffer: which bytes, and at which ticks."""

    pattern: AccessPattern
    timing: StageTiming
    turn: int = 0
    """The stage's position in the stream, which orders the calls of one tick."""


@dataclass(frozen=True)
class _Calls:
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
    written, touched = (
        _calls(writer.pattern, writer.timing),
        _calls(follower.pattern, follower.timing),
    )
    needed = np.searchsorted(written.starts, touched.stops) - 1
    delays = written.ticks[needed[needed >= 0]] - touched.ticks[needed >= 0]
    return int(delays.max()) if delays.size else None


@_cached
def lead(writers: tuple[Accesses, ...], followers: tuple[Accesses, ...]) -> int:
    """The most bytes by which writing ever runs past the first that a follower still needs."""
    turns = 1 + max(access.turn for access in (*writers, *followers))

    def times_of(access: Accesses) -> Array:
        return np.asarray(_calls(access.pattern, access.timing).ticks * turns + access.turn)

    times = np.concatenate([times_of(access) for access in writers])
    stops = np.concatenate([_calls(access.pattern, access.timing).stops for access in writers])
    order = np.argsort(times)
    times, reached = times[order], np.maximum.accumulate(stops[order])
    oldest = np.full(len(times), _NEVER)
    for access in followers:
        starts = np.append(_calls(access.pattern, access.timing).starts, _NEVER)
        oldest = np.minimum(oldest, starts[np.searchsorted(times_of(access), times)])
    return int((reached - oldest).max(initial=0))
