"""Lays one board's results out as Markdown."""

import re
from collections.abc import Sequence
from dataclasses import replace
from statistics import geometric_mean

from benchmarks.results import Result

LIMIT_CYCLES_PER_MAC = 0.5
"""SMLAD does two multiply-accumulates in a cycle."""

_Column = tuple[str, list[str], str]
"""A heading, a cell for each model, and the cell in the row of means."""


def section(results: Sequence[Result]) -> str:
    first = results[0]
    is_modelled = first.profile.method == "modelled"
    work = "cycles" if is_modelled else "instructions"
    per_mac = [r.ours[work] / r.profile.macs if r.profile.macs else None for r in results]
    has_peer = any(result.peer for result in results)
    columns = [
        ("Model", [_plain(r.name) for r in results], "Geometric mean" if has_peer else ""),
        ("MACs", [f"{r.profile.macs:,}" for r in results], ""),
        *_figure(work.capitalize(), work, results),
        ("Per MAC", [f"{each:.2f}" if each else "" for each in per_mac], ""),
    ]
    if is_modelled:
        gaps = [f"{each / LIMIT_CYCLES_PER_MAC:.1f}x" if each else "" for each in per_mac]
        columns.append(("Over the limit", gaps, ""))
    leanest = [replace(result, ours={"ram": result.least_ram}) for result in results]
    columns += _figure("RAM", "ram", results)
    columns += [each for each in _figure("Least RAM", "ram", leanest) if each[0] != "Peer"]
    columns += _figure("Flash", "flash", results)

    headings, cells, means = zip(*columns, strict=True)
    rule = ["---", *["--:"] * (len(columns) - 1)]
    rows = [headings, rule, *zip(*cells, strict=True), *([means] if has_peer else [])]
    table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    title = "modelled cycles" if is_modelled else "instructions"
    return f"### {first.profile.board}: {title}\n\nBuilt by {first.compiler}.\n\n{table}\n"


def _figure(heading: str, key: str, results: Sequence[Result]) -> list[_Column]:
    """Our column, and then the peer's and the ratio if the peer has this figure."""
    ours: _Column = (heading, [f"{r.ours[key]:,}" for r in results], "")
    ratios = [r.peer[key] / r.ours[key] if key in r.peer else None for r in results]
    if not any(ratios):
        return [ours]
    mean = geometric_mean(filter(None, ratios))
    return [
        ours,
        ("Peer", [f"{r.peer[key]:,}" if key in r.peer else "" for r in results], ""),
        ("Ratio", [f"{ratio:.2f}x" if ratio else "" for ratio in ratios], f"{mean:.2f}x"),
    ]


def _plain(text: str) -> str:
    """A file's name, with nothing that Markdown would act on."""
    return re.sub(r"[^\w ./-]|(?<![^\W_])_|_(?![^\W_])", lambda m: f"&#{ord(m[0])};", text)
