"""Lays a program out as the flat table that the device walks. A stream becomes a loop in it."""

import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from mcutool.ir.graph import DType, Origin
from mcutool.ir.program import (
    AccessPattern,
    Buffer,
    Label,
    Program,
    Routine,
    StageTiming,
    Step,
    Stream,
    View,
)
from mcutool.ir.program.struct import Input

_FIRST_LANE = 2
"""The spaces before it are the arena and the state."""

Lanes = Mapping[tuple[Buffer, AccessPattern], int]
"""The space through which a step reaches each of its views that move."""


class LoopControl(Routine):
    source = "runtime/stream.h"


class TakeTurn(LoopControl):
    phase: int
    period: int
    calls: int
    count: int
    skip: int


class AimLane(LoopControl):
    space: int
    buffer: Input
    bytes: int
    start: int
    stride: int


class NextTick(LoopControl):
    ticks: int
    back: int


@dataclass(frozen=True)
class Entry:
    routine: Routine
    step: Step
    """The step that it is, or that it serves."""
    lanes: Lanes = field(default_factory=dict)

    @property
    def origins(self) -> tuple[Origin, ...]:
        return self.step.origins

    @property
    def description(self) -> str:
        return " + ".join(map(str, self.origins)) or "an output of the model"

    @property
    def is_control(self) -> bool:
        return isinstance(self.routine, LoopControl)


@dataclass(frozen=True)
class Table:
    entries: tuple[Entry, ...]
    labels: Mapping[Label, int]
    """The number of the entry that follows each label."""
    external: tuple[Buffer, ...]
    """The caller's buffers, which are the last spaces."""

    @classmethod
    def of(cls, program: Program) -> "Table":
        entries: list[Entry] = []
        labels = {}
        for item in program.body:
            if isinstance(item, Label):
                labels[item] = len(entries)
            elif isinstance(item, Step):
                entries.append(Entry(item.routine, item))
            elif isinstance(item, Stream):
                entries += _loop(item)
        return cls(tuple(entries), labels, program.external)

    @functools.cached_property
    def space_count(self) -> int:
        lanes = max((len(entry.lanes) for entry in self.entries), default=0)
        return _FIRST_LANE + lanes + len(self.external)

    @property
    def first_external(self) -> int:
        return self.space_count - len(self.external)

    def space_of(self, buffer: Buffer) -> int:
        return self.first_external + self.external.index(buffer)


def _loop(stream: Stream) -> list[Entry]:
    turns = [e for pair in zip(stream.steps, stream.timings, strict=True) for e in _turn(*pair)]
    return [*turns, Entry(NextTick(ticks=stream.ticks, back=len(turns) + 1), stream.steps[-1])]


def _turn(step: Step, timing: StageTiming) -> Iterator[Entry]:
    moving = dict.fromkeys((o.view.buffer, o.view.motion) for o in step.operands if o.view.motion)
    lanes = {key: _FIRST_LANE + number for number, key in enumerate(moving)}
    turn = TakeTurn(
        phase=timing.phase,
        period=timing.period,
        calls=timing.calls,
        count=timing.count,
        skip=len(lanes) + 1,
    )
    yield Entry(turn, step)
    for (buffer, motion), space in lanes.items():
        whole = View(buffer, DType.UINT8, (buffer.nbytes,))
        aim = AimLane(
            space=space, buffer=whole, bytes=buffer.nbytes, start=motion.start, stride=motion.stride
        )
        yield Entry(aim, step)
    yield Entry(step.routine, step, lanes)
