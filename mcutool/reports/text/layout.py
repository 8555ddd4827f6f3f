"""Columns and counts, for text that goes to a terminal."""

from collections.abc import Iterable, Sequence

from rich.cells import cell_len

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


def reset_clock(clock_hz: int | None) -> str:
    """Of a chip that mcutool has no driver for."""
    if clock_hz is None:
        return "Clock: the one that reset gives the chip, which could not be timed"
    return (
        f"Clock: about {clock_hz / 1e6:g} MHz, timed against this computer. "
        "It is the one that reset gives the chip, and may not be its fastest"
    )
