"""A program as the table of steps that the device interprets. A stream becomes a loop in it."""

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

_FIRST_ROW_SPACE = 2
"""A space is a base address. Those before this one are the arena and the state."""

RowSpaces = Mapping[tuple[Buffer, AccessPattern], int]
"""For each operand that advances row by row, the space that points at its current row."""


class LoopControl(Routine):
    source = "runtime/stream.h"


class BeginStage(LoopControl):
    phase: int
    period: int
    calls: int
    count: int
    skip: int


class SetRowBase(LoopControl):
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
    """The program's step that this entry runs, or whose loop it controls."""
    row_spaces: RowSpaces = field(default_factory=dict)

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
    """The caller's buffers, which are the last spaces but for a blob."""
    has_blob: bool = False

    @classmethod
    def of(cls, program: Program, has_blob: bool = False) -> "Table":
        entries: list[Entry] = []
        labels = {}
        for item in program.body:
            if isinstance(item, Label):
                labels[item] = len(entries)
            elif isinstance(item, Step):
                entries.append(Entry(item.routine, item))
            elif isinstance(item, Stream):
                entries += _loop(item)
        return cls(tuple(entries), labels, program.callers_buffers, has_blob)

    @functools.cached_property
    def first_external(self) -> int:
        return _FIRST_ROW_SPACE + max((len(entry.row_spaces) for entry in self.entries), default=0)

    @property
    def blob_space(self) -> int:
        return self.first_external + len(self.external)

    @property
    def space_count(self) -> int:
        return self.blob_space + self.has_blob

    @property
    def slice_ends(self) -> list[bool]:
        """Whether an inference may pause after each entry. The last one ends it anyway."""
        return [not entry.is_control for entry in self.entries[:-1]] + [False]

    def space_of(self, buffer: Buffer) -> int:
        return self.first_external + self.external.index(buffer)


def _loop(stream: Stream) -> list[Entry]:
    stages = [e for pair in zip(stream.steps, stream.timings, strict=True) for e in _stage(*pair)]
    return [*stages, Entry(NextTick(ticks=stream.ticks, back=len(stages) + 1), stream.steps[-1])]


def _stage(step: Step, timing: StageTiming) -> Iterator[Entry]:
    moving = dict.fromkeys((o.view.buffer, o.view.motion) for o in step.operands if o.view.motion)
    row_spaces = {key: _FIRST_ROW_SPACE + number for number, key in enumerate(moving)}
    begin = BeginStage(
        phase=timing.phase,
        period=timing.period,
        calls=timing.calls,
        count=timing.count,
        skip=len(row_spaces) + 1,
    )
    yield Entry(begin, step)
    for (buffer, motion), space in row_spaces.items():
        whole = View(buffer, DType.UINT8, (buffer.nbytes,))
        base = SetRowBase(
            space=space, buffer=whole, bytes=buffer.nbytes, start=motion.start, stride=motion.stride
        )
        yield Entry(base, step)
    yield Entry(step.routine, step, row_spaces)
