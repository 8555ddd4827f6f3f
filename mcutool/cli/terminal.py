"""Prints text. What comes from a model or a path is never taken for markup or control codes."""

import sys
from collections.abc import Iterable, Sequence

from rich.cells import cell_len

from mcutool.outputs import printable


def show(*lines: str) -> None:
    """Results, which go to standard output."""
    for line in lines:
        print(printable(line))


def note(text: str) -> None:
    """Progress and errors, which go to standard error."""
    print("\n".join(map(printable, text.split("\n"))), file=sys.stderr)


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
