"""Reads from a plan what each buffer is for, and what happens at each time."""

import enum
import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from mcutool.backend.plan import Plan
from mcutool.backend.plan.lifetimes import task_times
from mcutool.backend.plan.planner import bytes_in_use
from mcutool.ir.graph import Origin
from mcutool.ir.program import Buffer, Step, Storage, Stream
from mcutool.ir.program.struct import Access
from mcutool.ops.slide import Slide
from mcutool.reports.page import wording


class BufferKind(enum.Enum):
    PORT = "Input or output", "Filled or read by your code"
    TENSOR = "Tensor", "A whole result, in bytes of its own"
    IN_PLACE = "In place", "Written over its input, at the same address"
    OVERLAPPED = "Overlapped", "Runs into the rows that its input is done with"
    LINES = "Line buffer", "A few rows of a streamed tensor"
    SCRATCH = "Scratch", "A kernel's working space"


@dataclass(frozen=True)
class Area:
    times: range
    addresses: range

    def __and__(self, other: "Area") -> "Area":
        return Area(_common(self.times, other.times), _common(self.addresses, other.addresses))

    def __bool__(self) -> bool:
        return bool(self.times and self.addresses)


@dataclass(frozen=True)
class PlacedBuffer:
    buffer: Buffer
    area: Area
    role: BufferKind
    writers: tuple[Origin, ...]
    users: tuple[Origin, ...]
    shared: Area | None
    """What it has in common with the input that it replaces."""


@dataclass(frozen=True)
class TimeStep:
    time: int
    origins: tuple[Origin, ...]
    title: str
    label: str
    nbytes: int


def find_allocations(plan: Plan) -> list[PlacedBuffer]:
    program = plan.program
    areas = {
        buffer: Area(times, range(plan.offsets[buffer], plan.offsets[buffer] + buffer.nbytes))
        for buffer, times in plan.lifetimes.items()
    }
    roles = {port.view.buffer: BufferKind.PORT for port in (*program.inputs, *program.outputs)}
    roles |= {buffer: BufferKind.LINES for buffer in areas if buffer.stands_for}
    writers: defaultdict[Buffer, list[Origin]] = defaultdict(list)
    users: defaultdict[Buffer, list[Origin]] = defaultdict(list)
    for step in program.steps:
        roles |= {o.view.buffer: BufferKind.SCRATCH for o in step.operands if o.is_scratch}
        for buffer in step.buffers(Storage.ARENA):
            users[buffer] += step.origins
        for buffer in step.buffers(Storage.ARENA, Access.WRITE):
            writers[buffer] += step.origins
    # An overlap that a task asks for is only a permission, so the addresses have the last word.
    shared = {}
    for task in program.tasks:
        touched = dict.fromkeys(b for step in task.steps for b in step.buffers(Storage.ARENA))
        by_birth = sorted(touched, key=lambda buffer: areas[buffer].times.start)
        for old, new in itertools.combinations(by_birth, 2):
            if common := areas[old] & areas[new]:
                is_in_place = isinstance(task, Step) and plan.offsets[old] == plan.offsets[new]
                shared[new], roles[new] = (
                    common,
                    BufferKind.IN_PLACE if is_in_place else BufferKind.OVERLAPPED,
                )
    return [
        PlacedBuffer(
            buffer,
            area,
            roles.get(buffer, BufferKind.TENSOR),
            tuple(dict.fromkeys(writers[buffer])),
            tuple(dict.fromkeys(users[buffer])),
            shared.get(buffer),
        )
        for buffer, area in areas.items()
        if area
    ]


def find_timeline(plan: Plan) -> list[TimeStep]:
    """Every step, between the filling of the inputs and the reading of the outputs."""
    steps, loads = plan.program.steps, bytes_in_use(plan.program)
    timeline = [TimeStep(-1, (), "Your code fills the inputs", "in", loads[-1])]
    for time, step in enumerate(steps):
        title = wording.layers(step.origins) if step.origins else "A copy to an output"
        label = _short_number(step.origins[0]) if step.origins else ""
        if isinstance(step.kernel, Slide):
            title, label = f"A slide up the arena, for {title}", "\N{UPWARDS ARROW}"
        timeline.append(TimeStep(time, step.origins, title, label, loads[time]))
    end = len(steps)
    return [*timeline, TimeStep(end, (), "Your code reads the outputs", "out", loads[end])]


def find_streams(plan: Plan) -> Iterator[tuple[Stream, range]]:
    for task, times in zip(plan.program.tasks, task_times(plan.program), strict=True):
        if isinstance(task, Stream):
            yield task, times


def _short_number(origin: Origin) -> str:
    """The name of a nested graph has no room on an axis."""
    return f":{origin.number}" if origin.graph else str(origin.number)


def _common(a: range, b: range) -> range:
    return range(max(a.start, b.start), min(a.stop, b.stop))
