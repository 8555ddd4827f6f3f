"""Gathers the drawings, the totals and the table, and fills the page's template."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import jinja2
from markupsafe import Markup

from mcutool.codegen.table import Table
from mcutool.ir.graph import Origin, short_name
from mcutool.ir.graph.squash import subnet_of
from mcutool.reports.page import arena, wording
from mcutool.reports.page.facts import Facts
from mcutool.reports.page.flow import draw_flow
from mcutool.reports.page.occupancy import BufferKind, TimeStep, find_allocations, find_timeline
from mcutool.reports.page.wording import Hover
from mcutool.reports.steps import explain_plain, kernel_names, steps_by_layer
from mcutool.support.outputs import printable
from mcutool.support.resources import TEMPLATES

_LISTED_AT_PEAK = 4


@dataclass(frozen=True)
class Gauge:
    name: str
    used: int
    room: int
    parts: tuple[tuple[str, int], ...]

    @property
    def scale(self) -> int:
        return max(self.used, self.room)


@dataclass(frozen=True)
class LayerRow:
    place: int
    """In the order of the model file."""
    hover: Hover
    name: str
    kernels: str
    why_plain: str | None
    weight_bytes: int
    macs: int
    arena_bytes: int
    count: int
    is_peak: bool


def render_page(facts: Facts) -> str:
    plan, profile = facts.plan, facts.profile
    allocations, timeline = find_allocations(plan), find_timeline(plan)
    at_peak = [allocation for allocation in allocations if plan.peak_time in allocation.area.times]
    at_peak.sort(key=lambda allocation: -allocation.buffer.nbytes)
    highest = (o for each in timeline if each.nbytes == plan.lower_bound for o in each.origins)
    keys = {origin: key for key, origin in enumerate(facts.layers)}
    rows = sorted(_rows(facts, timeline, keys), key=lambda row: row.place)
    layers = (layer for graph in facts.graph.walk() for layer in graph.layers)
    template = environment().get_template("page.html.j2")
    return template.render(
        facts=facts,
        flags=" ".join(facts.settings.flags()),
        unit="instructions" if profile and profile.milliseconds is None else "modelled cycles",
        total=profile and (profile.cycles or profile.instructions or 0),
        keys=keys,
        gauges=_gauges(facts),
        macs=sum(facts.layers[layer.origins[0]].macs for layer in layers if not subnet_of(layer)),
        peak=arena.name_peak(plan),
        ties=tuple(origin for origin in dict.fromkeys(highest) if origin not in plan.peak_layers),
        at_peak=at_peak[:_LISTED_AT_PEAK],
        unlisted_at_peak=[allocation.buffer.nbytes for allocation in at_peak[_LISTED_AT_PEAK:]],
        shared_at_peak=sum(allocation.buffer.nbytes for allocation in at_peak) - plan.lower_bound,
        chart=arena.draw_arena(plan, allocations, timeline),
        legend=[
            (role, sum(allocation.role is role for allocation in allocations))
            for role in BufferKind
        ],
        flows=[draw_flow(graph, facts) for graph in facts.graph.walk()],
        rows=rows,
        slowest=max(rows, key=lambda row: row.count, default=None),
    )


def _gauges(facts: Facts) -> tuple[Gauge, Gauge]:
    plan, firmware = facts.plan, facts.firmware
    ram = (
        ("Arena", plan.arena_bytes),
        ("State", plan.state_bytes),
        ("Stack", firmware.stack_bytes),
        ("Statics", firmware.ram_bytes - firmware.stack_bytes - plan.ram_bytes),
    )
    flash = (
        ("Constants", facts.constant_bytes),
        ("Code and tables", firmware.flash_bytes - facts.constant_bytes),
    )
    return (
        Gauge("RAM", firmware.ram_bytes, facts.board.total_ram_bytes, ram),
        Gauge("Flash", firmware.flash_bytes, facts.board.image_room, flash),
    )


def _rows(
    facts: Facts, timeline: Sequence[TimeStep], keys: Mapping[Origin, int]
) -> Iterator[LayerRow]:
    most: Counter[tuple[Origin, ...]] = Counter()
    for step in timeline[1:-1]:
        most[step.origins] = max(most[step.origins], step.nbytes)
    unclaimed = dict(facts.layers)  # A layer that was cut in parts is in several rows.
    counted = facts.profile.layers if facts.profile else ()
    counts = {each.layers: each.cycles or each.instructions for each in counted}
    entries = Table.of(facts.plan.program).entries
    for origins, steps in steps_by_layer(facts.plan.program, entries).items():
        layers = [unclaimed.pop(origin) for origin in origins if origin in unclaimed]
        names = tuple(short_name(origin.name) for origin in origins)
        kernels = ", ".join(kernel_names(entries[step] for step in steps)) or "none"
        title = wording.layers(origins) if origins else "A copy to an output"
        yield LayerRow(
            place=min((keys[origin] for origin in origins), default=len(keys)),
            hover=Hover(origins, title, (*names, f"Kernel: {kernels}")),
            name=" + ".join(names) or "(an output of the model)",
            kernels=kernels,
            why_plain=explain_plain((entries[step] for step in steps), facts.board.cpu),
            weight_bytes=sum(layer.weight_bytes for layer in layers),
            macs=sum(layer.macs for layer in layers),
            arena_bytes=most[origins],
            count=counts.get(origins) or 0,
            is_peak=not set(origins).isdisjoint(facts.plan.peak_layers),
        )


def environment() -> jinja2.Environment:
    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES / "report"),
        undefined=jinja2.StrictUndefined,
        autoescape=True,
        finalize=_displayed,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    pages.filters |= {"size": wording.size, "grouped": "{:,}".format}
    pages.filters["short_name"] = short_name
    pages.globals |= {"wording": wording, "arena": arena}
    return pages


def _displayed(value: object) -> object:
    """Escaping stops markup. This stops control codes, such as those that reverse text."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return printable(value)
    return round(value, 2) if isinstance(value, float) else value
