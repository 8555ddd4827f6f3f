"""Prints text and progress. What a model or a path says is never markup or a control code."""

import contextlib
import logging
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from mcutool.options.device import Where
from mcutool.support.errors import UsageError
from mcutool.support.outputs import printable

if TYPE_CHECKING:
    from rich.progress import Progress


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
    """Says each thing once, although a command may read the same samples for several models."""

    def __init__(self, level: int) -> None:
        super().__init__(level)
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (text := record.getMessage()) not in self._said:
            self._said.add(text)
            note(text)


@contextlib.contextmanager
def showing_warnings() -> Iterator[None]:
    """Python's own handler would print the control codes in a name."""
    usual, logging.lastResort = logging.lastResort, _Notes(logging.WARNING)
    try:
        yield
    finally:
        logging.lastResort = usual


def note_fallback(asked: Where | None, used: Where, board: str) -> None:
    if asked is None and used == "emulator":
        note(f"No {board} board is attached, so the same image ran on the emulated board.")
    elif asked is None and used == "sim":
        note(f"No {board} board is attached and it has no emulator, so only the simulator ran.")


class _Bars(logging.Handler):
    """A bar for each stage."""

    def __init__(self) -> None:
        super().__init__()
        self._stage = ""
        self._bar: Progress | None = None

    def emit(self, record: logging.LogRecord) -> None:
        # Most commands never come here, and this import is slow.
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn

        stage, fraction = record.getMessage(), record.__dict__["fraction"]
        if stage != self._stage:
            self.finish()
            self._stage = stage
            self._bar = Progress(
                f"{stage:<12}",
                BarColumn(),
                TaskProgressColumn(),
                console=Console(stderr=True),
                redirect_stdout=False,
            )
            self._bar.add_task(stage, total=1)
            self._bar.start()
        if self._bar:
            self._bar.update(self._bar.task_ids[0], completed=fraction)
        if fraction >= 1:
            self.finish()

    def finish(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None


@contextlib.contextmanager
def showing_progress() -> Iterator[None]:
    """Shows the records of the logger `mcutool.progress` on standard error."""
    logger, bars = logging.getLogger("mcutool.progress"), _Bars()
    logger.setLevel(logging.INFO)
    logger.addHandler(bars)
    try:
        yield
    finally:
        logger.removeHandler(bars)
        bars.finish()
