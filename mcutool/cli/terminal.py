"""Prints text. What comes from a model or a path is never taken for markup or control codes."""

import contextlib
import logging
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TextIO

from rich.cells import cell_len

from mcutool.errors import UsageError
from mcutool.outputs import printable


def prepare_streams() -> None:
    """Makes both streams take any text, even if the command was started with one closed."""
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, Path(os.devnull).open("w", encoding="utf-8"))  # noqa: SIM115
        # A tensor's name may be in a script that the terminal's encoding lacks.
        getattr(sys, name).reconfigure(errors="backslashreplace")


def show(*lines: str) -> None:
    """Results, which go to standard output. If its reader has gone, the command carries on."""
    try:
        _print(lines, sys.stdout)
    except BrokenPipeError:
        pass
    except OSError as error:
        raise UsageError(
            f"Cannot write to standard output: {error.strerror}.",
            "Send it to a place with enough free space.",
        ) from error


def note(text: str) -> None:
    """Progress and errors, which go to standard error."""
    with contextlib.suppress(OSError):
        _print(text.split("\n"), sys.stderr)


def _print(lines: Iterable[str], stream: TextIO) -> None:
    try:
        for line in lines:
            print(printable(line), file=stream)
        stream.flush()
    except OSError:
        # Python would try to flush again as it exits.
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())
        raise


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


@contextlib.contextmanager
def showing_warnings() -> Iterator[None]:
    """Python's own handler would print the control codes in a name."""
    usual, logging.lastResort = logging.lastResort, _Notes(logging.WARNING)
    try:
        yield
    finally:
        logging.lastResort = usual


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
