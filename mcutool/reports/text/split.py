"""What `split` prints."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from mcutool.ir.graph import short_name
from mcutool.reports.text.layout import columns, count

if TYPE_CHECKING:
    from mcutool.reports.split import Split, Squashed


def parts(result: "Split", folder: Path) -> list[str]:
    rows = [["part", "layers", "MACs", "RAM", "flash", "passes on", "backend"]]
    for part in result.parts:
        sizes = part.ram_bytes, part.constant_bytes, part.crossing_bytes
        rows.append(
            [
                part.file,
                _intervals(part.layers),
                f"{part.macs:,}",
                *("-" if size is None else f"{size:,} B" for size in sizes),
                part.backend or "",
            ]
        )
    if not any(part.backend for part in result.parts):
        rows = [row[:-1] for row in rows]
    crossing = sum(part.crossing_bytes for part in result.parts)
    return [
        *columns(rows, right_aligned=(2, 3, 4, 5)),
        "",
        f"RAM is arena and state, and flash is weights and tables without code, for {result.cpu}.",
        *(
            f"mcutool cannot run {part.file}: `mcutool inspect` says why."
            for part in result.parts
            if part.ram_bytes is None
        ),
        f"Wrote {count(len(result.parts), 'part')} and parts.json to {folder}. "
        f"Between parts: {count(crossing, 'byte')} for each inference.",
    ]


def _intervals(numbers: Sequence[int]) -> str:
    runs = ([n for _, n in run] for _, run in groupby(enumerate(numbers), lambda p: p[1] - p[0]))
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def squashed(layer: "Squashed", file: Path) -> list[str]:
    return [
        f"Wrote {file}",
        f"Its layer {layer.number} ({short_name(layer.name)}) carries part {layer.part}: "
        f"{count(len(layer.layers), 'layer')}, {layer.macs:,} MACs",
    ]
