"""Software pipelining: gives each stage a period and a phase, so that rows come when needed."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from mcutool.backend.schedule.dependences import Accesses, min_delay
from mcutool.backend.schedule.stages import Stage
from mcutool.ir.program import AccessPattern, Buffer, StageTiming


@dataclass(frozen=True)
class Use:
    """One operand of the stage at `place`."""

    place: int
    is_write: bool
    pattern: AccessPattern | None


Uses = Mapping[Buffer, Sequence[Use]]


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


def find_timings(stages: Sequence[Stage], uses: Uses) -> list[StageTiming]:
    periods = _periods(stages, uses)
    timings = [
        StageTiming(m.timing.rows, m.timing.count, p) for m, p in zip(stages, periods, strict=True)
    ]
    delays = [
        (first.place, second.place, ticks)
        for shared in uses.values()
        for first, second in itertools.combinations(shared, 2)
        if first.is_write and first.pattern and second.pattern and first.place < second.place
        if (
            ticks := min_delay(
                Accesses(first.pattern, timings[first.place]),
                Accesses(second.pattern, timings[second.place]),
            )
        )
        is not None
    ]
    phases = _phases(stages, delays)
    first = min(phases)
    return [
        StageTiming(p.rows, p.count, p.period, at - first)
        for p, at in zip(timings, phases, strict=True)
    ]


def _bytes_per_call(stage: Stage, pattern: AccessPattern | None) -> int:
    return pattern.stride * stage.timing.count if pattern else 0


def _periods(stages: Sequence[Stage], uses: Uses) -> list[int]:
    """Each stage moves through a buffer at the rate of an earlier one: a writer, if any."""
    periods = [1]
    for place, stage in enumerate(stages[1:], 1):
        links = (
            (use, operand.pattern)
            for operand in stage.operands
            for use in uses[operand.view.buffer]
            if operand.pattern and use.pattern and use.place < place
        )
        use, pattern = max(links, key=lambda link: link[0].is_write)
        wanted = periods[use.place] * _bytes_per_call(stage, pattern)
        unit = _bytes_per_call(stages[use.place], use.pattern)
        finer = unit // math.gcd(wanted, unit)
        periods = [*(period * finer for period in periods), wanted * finer // unit]
    return periods


def _phases(stages: Sequence[Stage], delays: Sequence[tuple[int, int, int]]) -> list[int]:
    """Each stage starts as soon as it can, unless its rows take less room before it than after."""
    earlier: list[list[tuple[int, int]]] = [[] for _ in stages]
    later: list[list[tuple[int, int]]] = [[] for _ in stages]
    for first, second, ticks in delays:
        earlier[second].append((first, ticks))
        later[first].append((second, ticks))
    phases: list[int] = []
    for awaited in earlier:
        phases.append(max((phases[other] + ticks for other, ticks in awaited), default=0))
    for place in reversed(range(len(stages))):
        if later[place] and (not earlier[place] or _expands(stages[place])):
            phases[place] = min(phases[other] - ticks for other, ticks in later[place])
    return phases


def _expands(stage: Stage) -> bool:
    strides = ((o.is_written, o.pattern.stride) for o in stage.operands if o.pattern)
    return sum(stride if is_write else -stride for is_write, stride in strides) > 0
