"""The arithmetic of steps that take turns: who waits for whom, and how far a writer runs ahead."""

import functools
from dataclasses import dataclass

import numpy as np

from mcutool.ir.graph import Array
from mcutool.ir.program import Pace, Sweep

_NEVER = np.iinfo(np.int64).max
# Candidates for streams overlap, and so ask the same questions many times.
_remembered = functools.lru_cache(maxsize=4096)


@dataclass(frozen=True)
class Track:
    """The calls of one step, as one of its operands sees them."""

    sweep: Sweep
    pace: Pace
    turn: int = 0
    """Its place among those that run at one tick."""


@dataclass(frozen=True)
class _Calls:
    """Those that touch any byte."""

    ticks: Array
    starts: Array
    stops: Array


@_remembered
def _calls(sweep: Sweep, pace: Pace) -> _Calls:
    firsts = np.arange(0, pace.rows, pace.count)
    lasts = np.minimum(firsts + pace.count, pace.rows) - 1
    starts = np.maximum(sweep.start + firsts * sweep.stride, sweep.bounds.start)
    stops = np.minimum(sweep.start + lasts * sweep.stride + sweep.length, sweep.bounds.stop)
    ticks, kept = pace.phase + pace.period * np.arange(pace.calls), starts < stops
    return _Calls(ticks[kept], starts[kept], stops[kept])


@_remembered
def wait(writer: Track, follower: Track) -> int | None:
    """The fewest ticks to delay the follower, so that it never touches what is yet to be written.

    It may be negative. It is None where the follower stays below all that is written.
    """
    written, touched = _calls(writer.sweep, writer.pace), _calls(follower.sweep, follower.pace)
    needed = np.searchsorted(written.starts, touched.stops) - 1
    waits = written.ticks[needed[needed >= 0]] - touched.ticks[needed >= 0]
    return int(waits.max()) if waits.size else None


@_remembered
def lead(writers: tuple[Track, ...], followers: tuple[Track, ...]) -> int:
    """The most bytes by which writing ever runs past the first that a follower still needs."""
    turns = 1 + max(track.turn for track in (*writers, *followers))

    def times_of(track: Track) -> Array:
        return np.asarray(_calls(track.sweep, track.pace).ticks * turns + track.turn)

    times = np.concatenate([times_of(track) for track in writers])
    stops = np.concatenate([_calls(track.sweep, track.pace).stops for track in writers])
    order = np.argsort(times)
    times, reached = times[order], np.maximum.accumulate(stops[order])
    oldest = np.full(len(times), _NEVER)
    for track in followers:
        starts = np.append(_calls(track.sweep, track.pace).starts, _NEVER)
        oldest = np.minimum(oldest, starts[np.searchsorted(times_of(track), times)])
    return int((reached - oldest).max(initial=0))
