"""Lays out what `doctor` found."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from mcutool.reports.text.layout import columns

if TYPE_CHECKING:
    from mcutool.device.checkup.diagnosis import Diagnosis
    from mcutool.device.checkup.finding import Finding

_INDENT = " " * 6


def diagnosis(result: Diagnosis) -> Iterator[str]:
    yield from _section("Compilers", result.compilers)
    yield from _section("Emulators", result.emulators)
    yield from _section("Debug probes", result.probes)
    yield from _section("Serial ports", result.ports)


def _section(title: str, findings: Sequence[Finding]) -> Iterator[str]:
    yield title
    rows = columns(["", each.status, each.name, each.detail] for each in findings)
    for row, finding in zip(rows, findings, strict=True):
        yield row
        if finding.boards:
            lead = "For" if finding.status == "ok" else "Needed for"
            yield f"{_INDENT}{lead} {', '.join(finding.boards)}"
        yield from (_INDENT + line for line in finding.remedy.splitlines())
