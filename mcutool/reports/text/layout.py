"""Columns and counts, for text that goes to a terminal."""

from collections.abc import Iterable, Sequence

from rich.cells import cell_len

from mcutool.ir.graph import Origin
from mcutool.support.outputs import printable


def columns(rows: Iterable[Sequence[str]], right_aligned: Sequence[int] = ()) -> list[str]:
    """Aligns cells without wrapping or cutting any, so that names can be searched and copied."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]

    def pad(index: int, cell: str) -> str:
        space = " " * (widths[index] - cell_len(cell))
        return space + cell if index in right_aligned else cell + space

    return ["  ".join(pad(*cell) for cell in enumerate(row)).rstrip() for row in cells]


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def share_of(share: float, total: int) -> str:
    return f"{round(share * total):,} of {total:,} ({share:.1%})"


def layer_number(origin: Origin) -> str:
    return f"{origin.graph}:{origin.number}" if origin.graph else str(origin.number)
