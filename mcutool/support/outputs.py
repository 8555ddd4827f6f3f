"""Writes results so that a failure leaves no half-written file."""

import contextlib
import enum
import os
import re
import shutil
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path

from mcutool.support.errors import UsageError

StrPath = str | os.PathLike[str]


class Kind(enum.Enum):
    """What an output file is, and how one begins."""

    MODEL = "a model", rb".{4}(CIR0|TFL3)"
    ARRAYS = "a .npz file", rb"PK\x03\x04.{26}[^\0]*?\.npy|PK\x05\x06"
    CHECKPOINT = "a checkpoint", rb"MCUT"
    BLOB = "a blob of weights", rb"MCUW"
    REPORT = "a report of mcutool's", rb"(?i)\s*<!doctype html>.*mcutool</title>"
    PICTURE = "a picture that mcutool drew", rb"\x89PNG.*tEXtSoftware\0mcutool"
    JUNIT = "a JUnit report", rb"(<\?xml[^>]*>)?\s*<testsuite"

    def __init__(self, description: str, start: bytes) -> None:
        self.description, self.start = description, re.compile(start, re.DOTALL)


_HEAD_BYTES = 4096


def printable(text: str) -> str:
    """Spells out control codes, so that a name cannot disturb what shows it."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def protect(sources: Collection[Path], output: Path) -> None:
    """Refuses an output that is, under any name, a file that it is made from."""
    exists = os.path.exists  # Unlike Path's, it raises nothing for a name that is too long.
    if exists(output) and any(exists(each) and each.samefile(output) for each in sources):
        raise UsageError(
            f"The output would replace or remove its own source, {str(output)!r}.",
            "Choose another place for it.",
        )


def require_apart(output: Path, others: Collection[Path]) -> None:
    """As `protect`, for files that need not exist yet."""
    protect(others, output)
    if os.path.realpath(output) in map(os.path.realpath, others):
        raise UsageError(f"Two files are both {str(output)!r}.", "Give each its own name.")


def require_writable(path: Path, kind: Kind) -> None:
    """Refuses a place that `write_file` would refuse, before the work that is to be saved."""
    if not _is_stream(path):
        with staging_in(path.parent, path):
            _require_replaceable(path, kind)


def _require_replaceable(path: Path, kind: Kind) -> None:
    if path.is_dir():
        raise UsageError(f"{str(path)!r} is a folder.", "Give the name of a file.")
    if path.is_file():
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
        if head and not kind.start.match(head):
            raise UsageError(
                f"{str(path)!r} exists and is not {kind.description}, so it is not replaced.",
                "Choose another name, or remove that file first.",
            )


def write_file(path: Path, content: bytes, kind: Kind) -> None:
    """A link stays a link, a file keeps its permissions, and a pipe or a device is written to."""
    if _is_stream(path):
        with _writing(path):
            path.write_bytes(content)
        return
    target = Path(os.path.realpath(path))
    with staging_in(target.parent, path) as staging:
        _require_replaceable(path, kind)
        (staging / "file").write_bytes(content)
        if target.is_file():
            shutil.copymode(target, staging / "file")
        (staging / "file").replace(target)


def _is_stream(path: Path) -> bool:
    with _writing(path):
        return path.exists() and not (path.is_file() or path.is_dir())


@contextlib.contextmanager
def staging_in(folder: Path, output: Path) -> Iterator[Path]:
    """A temporary folder, out of which a rename into `folder` is atomic."""
    missing = [each for each in (folder, *folder.parents) if not os.path.lexists(each)]
    try:
        with _writing(output):
            folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".mcutool-", dir=folder) as name:
                yield Path(name)
    finally:
        with contextlib.suppress(OSError):  # Only those that stayed empty go.
            for each in missing:
                each.rmdir()


@contextlib.contextmanager
def _writing(output: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(
            f"Cannot write {str(output)!r}: {error.strerror}.",
            "Choose a place that you may write to, with enough free space.",
        ) from error
