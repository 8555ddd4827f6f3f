"""Gives each step of a stream a period and a phase, so that rows come just as they are needed."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from mcutool.backend.schedule.members import Member
from mcutool.backend.schedule.timing import Track, wait
from mcutool.ir.program import Buffer, Pace, Sweep


@dataclass(frozen=True)
class Use:
    """One operand of the member at `place`."""

    place: int
    is_write: bool
    sweep: Sweep | None


Uses = Mapping[Buffer, Sequence[Use]]


def with_uses_of(member: Member, place: int, earlier: Uses) -> Uses:
    uses = dict(earlier)
    for operand in member.operands:
        buffer = operand.view.buffer
        uses[buffer] = (*uses.get(buffer, ()), Use(place, operand.is_written, operand.sweep))
    return uses


def can_follow(members: Sequence[Member], uses: Uses) -> bool:
    """Whether the last member can take turns with the others, which can with each other."""
    last, linked = len(members) - 1, False
    # What a member makes once the stream has ended, no member may touch.
    finishing = (o for member in members for kernel in member.form.after for o in kernel.operands())
    if any(operand.is_written and operand.view.buffer in uses for operand in finishing):
        return False
    for operand in members[last].operands:
        for use in (each for each in uses[operand.view.buffer] if each.place < last):
            is_write, are_swept = operand.is_written, bool(use.sweep and operand.sweep)
            if (is_write and not use.is_write) or (use.is_write and not are_swept):
                return False
            linked |= are_swept
    return linked or not last


def find_paces(members: Sequence[Member], uses: Uses) -> list[Pace]:
    periods = _periods(members, uses)
    paces = [Pace(m.pace.rows, m.pace.count, p) for m, p in zip(members, periods, strict=True)]
    waits = [
        (first.place, second.place, ticks)
        for shared in uses.values()
        for first, second in itertools.combinations(shared, 2)
        if first.is_write and first.sweep and second.sweep and first.place < second.place
        if (
            ticks := wait(
                Track(first.sweep, paces[first.place]), Track(second.sweep, paces[second.place])
            )
        )
        is not None
    ]
    phases = _phases(members, waits)
    first = min(phases)
    return [
        Pace(p.rows, p.count, p.period, at - first) for p, at in zip(paces, phases, strict=True)
    ]


def _bytes_a_call(member: Member, sweep: Sweep | None) -> int:
    return sweep.stride * member.pace.count if sweep else 0


def _periods(members: Sequence[Member], uses: Uses) -> list[int]:
    """Each member moves through a buffer at the rate of an earlier one: a writer, if any."""
    periods = [1]
    for place, member in enumerate(members[1:], 1):
        links = (
            (use, operand.sweep)
            for operand in member.operands
            for use in uses[operand.view.buffer]
            if operand.sweep and use.sweep and use.place < place
        )
        use, sweep = max(links, key=lambda link: link[0].is_write)
        wanted = periods[use.place] * _bytes_a_call(member, sweep)
        unit = _bytes_a_call(members[use.place], use.sweep)
        finer = unit // math.gcd(wanted, unit)
        periods = [*(period * finer for period in periods), wanted * finer // unit]
    return periods


def _phases(members: Sequence[Member], waits: Sequence[tuple[int, int, int]]) -> list[int]:
    """Each member starts as soon as it can, unless its rows take less room before it than after."""
    earlier: list[list[tuple[int, int]]] = [[] for _ in members]
    later: list[list[tuple[int, int]]] = [[] for _ in members]
    for first, second, ticks in waits:
        earlier[second].append((first, ticks))
        later[first].append((second, ticks))
    phases: list[int] = []
    for awaited in earlier:
        phases.append(max((phases[other] + ticks for other, ticks in awaited), default=0))
    for place in reversed(range(len(members))):
        if later[place] and (not earlier[place] or _expands(members[place])):
            phases[place] = min(phases[other] - ticks for other, ticks in later[place])
    return phases


def _expands(member: Member) -> bool:
    strides = ((o.is_written, o.sweep.stride) for o in member.operands if o.sweep)
    return sum(stride if is_write else -stride for is_write, stride in strides) > 0
