"""Lays out what `profile` found."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from mcutool.ir.graph import short_name
from mcutool.reports.text.layout import columns, layer_number
from mcutool.reports.text.places import device, method_name, reset_clock

if TYPE_CHECKING:
    from mcutool.reports.profile import LayerProfile, Profile

_RESOURCES = {"time": "time", "ram": "RAM", "flash": "flash", "slice": "a slice"}


def profile(result: Profile) -> Iterator[str]:
    unit = "Instructions" if result.cycles is None else "Cycles"
    yield _heading(result)
    if result.has_mailbox:
        yield reset_clock(result.clock_hz)
    yield ""
    total = _figures(result, result, unit)
    rows = [["Layer", "Operator", *total, "Kernel", "Name"]]
    reasons = dict.fromkeys(each.why_plain for each in result.layers if each.why_plain)
    marks = {reason: f"[{number}]" for number, reason in enumerate(reasons, 1)}
    for each in result.layers:
        mark = f" {marks[each.why_plain]}" if each.why_plain else ""
        rows.append(
            [
                "+".join(map(layer_number, each.layers)),
                "+".join(origin.operator for origin in each.layers),
                *_figures(each, result, unit).values(),
                (", ".join(each.kernels) or "none") + mark,
                " + ".join(short_name(o.name) for o in each.layers) or "(an output of the model)",
            ]
        )
    rows.append(["Total", "", *total.values(), "", ""])
    yield from columns(rows, right_aligned=range(2, 2 + len(total)))
    yield ""
    if marks:
        yield from (f"{mark} On a plain kernel: {reason}." for reason, mark in marks.items())
        yield ""
    yield from columns(_totals(result), right_aligned=(1,))
    if result.limits:
        exceeded = [_RESOURCES[limit.resource] for limit in result.limits if not limit.is_met]
        yield (
            f"FAIL: over the limit on {', '.join(exceeded)}" if exceeded else "PASS: within limits"
        )


def _totals(result: Profile) -> Iterator[list[str]]:
    def against_limit(resource: str, form: str) -> str:
        for limit in result.limits:
            if limit.resource == resource:
                return f": {'within' if limit.is_met else 'OVER'} {form.format(limit.most)}"
        return ""

    method = method_name(result.method, result.port)
    if result.cycles is None:
        yield ["Time", f"{result.instructions:,}", "instructions"]
    elif result.milliseconds is None:
        yield ["Time", f"{result.cycles:,}", f"cycles, {method}"]
    else:
        unit = f"ms, {method}"
        yield ["Time", f"{result.milliseconds:,.3f}", unit + against_limit("time", "{:,g} ms")]
    if (longest := result.longest_slice_cycles) is not None:
        unit = "cycles in the longest, modelled"
        yield ["Slice", f"{longest:,}", unit + against_limit("slice", "{:,}")]
    if result.ram_bytes is None or result.flash_bytes is None:
        yield ["Arena", f"{result.arena_bytes:,}", "B; your linker's map has the RAM and flash"]
        return
    parts = f"B, with {result.arena_bytes:,} of arena, all other variables and the stack"
    yield ["RAM", f"{result.ram_bytes:,}", parts + against_limit("ram", "{:,} B")]
    parts = "B, with start-up code and the test runner"
    yield ["Flash", f"{result.flash_bytes:,}", parts + against_limit("flash", "{:,} B")]


def _heading(result: Profile) -> str:
    clock = f"{result.clock_hz / 1e6:g} MHz" if result.clock_hz else "an unknown clock"
    counted = "counted" if result.port else "measured"
    emulated = f"on the emulated {result.board} (not hardware)"
    return (
        f"{result.model} "
        + {
            "measured": f"{device(result)}: cycles {counted} by its counter, at {clock}",
            "modelled": f"{emulated}: exact instructions, and modelled cycles at {clock}",
            "instructions": f"{emulated}: instruction counts, not cycles",
        }[result.method]
    )


def _figures(part: Profile | LayerProfile, whole: Profile, unit: str) -> dict[str, str]:
    """The cells of a row, by their headings."""
    work, all_work = (
        (each.instructions if unit == "Instructions" else each.cycles) or 0
        for each in (part, whole)
    )
    cells = {"MACs": f"{part.macs:,}" if part.macs else ""}
    if whole.instructions is not None:
        cells["Instructions"] = f"{part.instructions:,}"
    cells[unit] = f"{work:,}"
    cells[f"{unit}/MAC"] = f"{work / part.macs:.2f}" if part.macs else ""
    if whole.milliseconds is not None:
        cells["ms"] = f"{part.milliseconds:.3f}"
    cells["Share"] = f"{work / all_work:.1%}" if all_work else ""
    return cells
