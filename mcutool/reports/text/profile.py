"""Lays a profile out as lines of text."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from mcutool.ir.graph import short_name
from mcutool.reports.text.layout import columns

if TYPE_CHECKING:
    from mcutool.reports.profile import LayerProfile, Profile


def profile(result: Profile) -> Iterator[str]:
    unit = "Instructions" if result.cycles is None else "Cycles"
    yield _heading(result)
    yield ""
    total = _figures(result, result, unit)
    rows = [["Layer", "Operator", *total, "Kernel", "Name"]]
    for each in result.layers:
        numbers = (f"{o.graph}:{o.number}" if o.graph else str(o.number) for o in each.layers)
        rows.append(
            [
                "+".join(numbers),
                "+".join(origin.operator for origin in each.layers),
                *_figures(each, result, unit).values(),
                ", ".join(each.kernels) or "none",
                " + ".join(short_name(o.name) for o in each.layers) or "(an output of the model)",
            ]
        )
    rows.append(["Total", "", *total.values(), "", ""])
    yield from columns(rows, right_aligned=range(2, 2 + len(total)))


def _heading(result: Profile) -> str:
    clock = f"{result.clock_hz / 1e6:g} MHz"
    emulated = f"on the emulated {result.board} (not hardware)"
    return (
        f"{result.model} "
        + {
            "measured": f"on the {result.board} board: cycles measured by its counter, at {clock}",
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
