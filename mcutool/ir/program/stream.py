"""A stream: a fused loop in which several steps each make a few rows at a time."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from mcutool.ir.graph import Origin
from mcutool.ir.program.buffers import Buffer, View
from mcutool.ir.program.step import Overlap, Step

MOST_TICKS = 2**11
"""The C keeps a paused inference's tick in MCU_TICK_BITS."""


@dataclass(frozen=True)
class StageTiming:
    """Call `k` is at tick `phase + k * period`, and makes `count` of `rows` from `k * count`."""

    rows: int
    count: int
    period: int = 1
    phase: int = 0

    @property
    def calls(self) -> int:
        return -(-self.rows // self.count)

    @property
    def end(self) -> int:
        """The tick after the last call."""
        return self.phase + (self.calls - 1) * self.period + 1

    def rows_at(self, tick: int) -> range:
        call, is_between = divmod(tick - self.phase, self.period)
        if call < 0 or is_between:
            return range(0)
        return range(call * self.count, min((call + 1) * self.count, self.rows))


@dataclass(frozen=True, eq=False)
class Stream:
    """A loop over ticks. At each tick, the steps that are due run in order."""

    steps: tuple[Step, ...]
    timings: tuple[StageTiming, ...]
    transient: frozenset[Buffer] = frozenset()
    """Line buffers that carry nothing from one tick to the next."""
    overlap: Overlap | None = None

    def __post_init__(self) -> None:
        assert self.ticks <= MOST_TICKS

    @property
    def ticks(self) -> int:
        return max(timing.end for timing in self.timings)

    @property
    def origins(self) -> tuple[Origin, ...]:
        return tuple(dict.fromkeys(origin for step in self.steps for origin in step.origins))

    def with_views(self, change: Callable[[View], View]) -> "Stream":
        return replace(self, steps=tuple(step.with_views(change) for step in self.steps))

    def calls(self) -> Iterator[tuple[Step, range]]:
        """Each call in order, with the rows that it makes."""
        return iter(self._calls)

    @functools.cached_property
    def _calls(self) -> list[tuple[Step, range]]:
        return [
            (step, rows)
            for tick in range(self.ticks)
            for step, timing in zip(self.steps, self.timings, strict=True)
            if (rows := timing.rows_at(tick))
        ]
