"""Lays the arena out as address against time, over a strip of the bytes in use."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from mcutool.backend.plan import Plan
from mcutool.ir.graph import short_name
from mcutool.reports.page import wording
from mcutool.reports.page.occupancy import Area, BufferKind, PlacedBuffer, TimeStep, find_streams
from mcutool.reports.page.wording import Hover

WIDTH, HEIGHT, STRIP = 1080, 320, 56
_THINNEST = 2.5
"""A buffer of a few bytes must still be seen."""
_MOST_TIME_LABELS = 48
_MOST_ADDRESS_LABELS = 8
_LETTER = 7
"""About how wide one is, to tell whether a caption fits."""


@dataclass(frozen=True)
class Box:
    x: float
    y: float
    width: float
    height: float

    @property
    def middle(self) -> float:
        return self.x + self.width / 2


@dataclass(frozen=True)
class Block:
    box: Box
    role: BufferKind
    caption: str
    hover: Hover


@dataclass(frozen=True)
class Column:
    bar: Box
    label: str
    is_peak: bool
    hover: Hover


@dataclass(frozen=True)
class Band:
    box: Box
    caption: str
    hover: Hover


@dataclass(frozen=True)
class Chart:
    blocks: tuple[Block, ...]
    shared: tuple[Box, ...]
    columns: tuple[Column, ...]
    streams: tuple[Band, ...]
    peak: Box
    flag: Box
    """Where the peak's name goes."""
    peak_caption: str
    address_labels: tuple[tuple[float, str], ...]


def draw_arena(
    plan: Plan, allocations: Sequence[PlacedBuffer], timeline: Sequence[TimeStep]
) -> Chart:
    per_step, per_byte = WIDTH / len(timeline), HEIGHT / plan.arena_bytes
    everywhere = range(plan.arena_bytes)

    def box(area: Area) -> Box:
        height = max(len(area.addresses) * per_byte, _THINNEST)
        top = max(HEIGHT - area.addresses.start * per_byte - height, 0)
        return Box((area.times.start + 1) * per_step, top, len(area.times) * per_step, height)

    def column(step: TimeStep) -> Column:
        height = STRIP * step.nbytes / max(plan.lower_bound, 1)
        is_labelled = (step.time + 1) % math.ceil(len(timeline) / _MOST_TIME_LABELS) == 0
        details = (*(short_name(o.name) for o in step.origins), f"{step.nbytes:,} bytes in use")
        return Column(
            Box((step.time + 1) * per_step, STRIP - height, per_step, height),
            step.label if is_labelled else "",
            step.nbytes == plan.lower_bound,
            Hover(step.origins, step.title, details),
        )

    peak_times, bands = range(plan.peak_time, plan.peak_time + 1), []
    for stream, times in find_streams(plan):
        where = box(Area(times, everywhere))
        title = f"A stream of {wording.layers(stream.origins)}"
        hover = Hover(stream.origins, title, ("They take turns, a few rows at a time.",))
        bands.append(Band(where, _if_it_fits("stream", where), hover))
        peak_times = times if plan.peak_time in times else peak_times
    peak = box(Area(peak_times, everywhere))
    caption = f"Peak: {name_peak(plan)}, {wording.size(plan.lower_bound)}"
    flag_width = min((len(caption) + 4) * _LETTER, WIDTH)
    flag_x = min(max(peak.middle - flag_width / 2, 0), WIDTH - flag_width)
    stride = 2 ** max(math.ceil(math.log2(plan.arena_bytes / _MOST_ADDRESS_LABELS)), 0)
    spell = wording.size if stride >= wording.KIB else "{:,} B".format
    largest_first = sorted(allocations, key=lambda allocation: -allocation.buffer.nbytes)
    return Chart(
        blocks=tuple(_block(allocation, box(allocation.area)) for allocation in largest_first),
        shared=tuple(box(allocation.shared) for allocation in allocations if allocation.shared),
        columns=tuple(map(column, timeline)),
        streams=tuple(bands),
        peak=peak,
        flag=Box(flag_x, -38, flag_width, 24),
        peak_caption=caption,
        address_labels=tuple(
            (HEIGHT - address * per_byte, spell(address))
            for address in range(0, plan.arena_bytes + 1, stride)
        ),
    )


def name_peak(plan: Plan) -> str:
    return wording.layers(plan.peak_layers) if plan.peak_layers else "the inputs or outputs"


def _block(allocation: PlacedBuffer, box: Box) -> Block:
    buffer = allocation.buffer
    details = [short_name(buffer.name), f"At offset {allocation.area.addresses.start:,}"]
    if allocation.writers:
        details.append(f"Written by {wording.layers(allocation.writers)}")
    if buffer.stands_for:
        details.append(f"The whole tensor would take {buffer.stands_for.nbytes:,} bytes")
    if allocation.shared:
        details.append(f"Shares {len(allocation.shared.addresses):,} bytes with its input")
    title = f"{allocation.role.value[0]}, {buffer.nbytes:,} bytes"
    hover = Hover(allocation.writers or allocation.users, title, tuple(details))
    caption = _if_it_fits(wording.size(buffer.nbytes), box) if box.height > 2 * _LETTER else ""
    return Block(box, allocation.role, caption, hover)


def _if_it_fits(text: str, box: Box) -> str:
    return text if len(text) * _LETTER < box.width else ""
