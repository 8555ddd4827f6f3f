"""A private folder for one build, and the programs that run in it."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from mcutool.errors import ToolchainError
from mcutool.processes import process_group


class CommandError(ToolchainError):
    """A compiler or linker ran, and reported failure."""

    def __init__(self, command: Sequence[str], status: int, output: str) -> None:
        super().__init__(
            f"{Path(command[0]).name} failed with status {status}:\n{output.rstrip()}",
            "If you chose the compiler, try the built-in one by leaving out --cc. "
            "Otherwise, please report this as a bug in mcutool.",
        )
        self.output = output


def find_compiler(name: str) -> str:
    """The absolute path of a program that the user gave by name or by path."""
    found = shutil.which(name)
    if found is None:
        raise ToolchainError(
            f"The compiler {name!r} was not found.",
            "Install it, give its full path, or leave out --cc to use the built-in compiler.",
        )
    return str(Path(found).absolute())


def run(command: Sequence[str], folder: Path | None = None) -> str:
    """Runs a command to its end, and returns its standard output."""
    with process_group() as group:
        return _run(command, folder, group)


def _run(command: Sequence[str], folder: Path | None, group: int | None) -> str:
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            env={**os.environ, "LC_ALL": "C"},  # Maps and messages are otherwise translated.
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            process_group=group,
        )
    except OSError as error:
        raise ToolchainError(
            f"{command[0]} cannot be started: {error.strerror}.",
            "Check that it is a program for this computer, or install it again.",
        ) from error
    if done.returncode != 0:
        raise CommandError(command, done.returncode, done.stdout + done.stderr)
    return done.stdout


@dataclass(frozen=True)
class Workspace:
    """Commands name its files by relative path, which keeps its location out of their output."""

    folder: Path
    group: int | None
    """Of the processes that run in it."""

    def write(self, files: Mapping[str, bytes]) -> None:
        with _needing_room():
            for name, content in files.items():
                file = self.folder / name
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(content)

    def read(self, name: str) -> bytes:
        return (self.folder / name).read_bytes()

    def run(self, *command: str) -> None:
        _run(command, self.folder, self.group)


@contextmanager
def open_workspace(files: Mapping[str, bytes]) -> Iterator[Workspace]:
    with _needing_room():
        temporary = tempfile.TemporaryDirectory(prefix="mcutool-", ignore_cleanup_errors=True)
    with temporary as folder, process_group() as group:
        workspace = Workspace(Path(folder), group)
        workspace.write(files)
        yield workspace


@contextmanager
def _needing_room() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ToolchainError(
            f"The build's temporary files cannot be written: {error.strerror}.",
            "Free some space, or set TMPDIR to a folder that has some.",
        ) from error
