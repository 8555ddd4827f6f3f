"""Lays out the boards and the operators."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from mcutool.reports.text.layout import columns

if TYPE_CHECKING:
    from mcutool.reports.catalog import BoardInfo, OperatorForm, OperatorInfo


def boards(listed: Sequence[BoardInfo]) -> Iterator[str]:
    rows = (
        [b.name, b.cpu, f"{b.flash_bytes // 1024} KB", f"{b.ram_bytes // 1024} KB", b.description]
        for b in listed
    )
    yield from columns([["Board", "CPU", "Flash", "RAM", ""], *rows], right_aligned=[2, 3])
    yield from ("", "None has yet run on silicon. Each was checked against:")
    yield from columns(["", b.name, b.checked] for b in listed)
    yield from ("", "--board also takes a folder with your own board.toml.")


def operators(listed: Sequence[OperatorInfo]) -> Iterator[str]:
    for operator in listed:
        yield f"{operator.name}  {operator.note}".rstrip()
        yield from columns(["", f.reference, f.tolerance, f.types] for f in operator.forms)


def operator_table(listed: Sequence[OperatorInfo]) -> Iterator[str]:
    """Markdown, with a row for each operator and reference."""
    yield from ("| Operator | Types | Reference | Tolerance | Note |", "|---|---|---|---|---|")
    for operator in listed:
        rows: dict[str, list[OperatorForm]] = {}
        for form in operator.forms:
            rows.setdefault(form.reference, []).append(form)
        for index, (reference, forms) in enumerate(rows.items()):
            name, note = (operator.name, operator.note) if index == 0 else ("", "")
            types = "<br>".join(f"`{form.types}`" for form in forms)
            tolerances = "<br>".join(form.tolerance for form in forms)
            yield f"| {name} | {types} | {reference} | {tolerances} | {note} |"
