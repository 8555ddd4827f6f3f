"""A private folder for one build, and the programs that run in it."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from mcutool.support.errors import ToolchainError
from mcutool.support.processes import process_group

_MOST_TOGETHER = 16
# As C libraries, Windows and zig say it.
_NO_ROOM = re.compile(
    r"No space left on device|Dis[kc] quota exceeded|not enough space|NoSpaceLeft|DiskQuota", re.I
)
_FREE = "Free some space, or set TMPDIR to a folder that has some."


class CommandError(ToolchainError):
    """A compiler or linker ran, and reported failure."""

    def __init__(self, command: Sequence[str], status: int, output: str) -> None:
        super().__init__(
            f"{Path(command[0]).name} failed with status {status}:\n{output.rstrip()}",
            "If you chose the compiler, try the built-in one by leaving out --cc. "
            "Otherwise, please report this as a bug in mcutool.",
        )
        self.output = output


def cache_folder() -> Path:
    return platformdirs.user_cache_path("mcutool")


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
        return _run_together([command], folder, group)[0]


def _run_together(
    commands: Iterable[Sequence[str]], folder: Path | None, group: int | None
) -> list[str]:
    """It uses no threads, which could start another program after Ctrl-C had ended the rest."""
    with ExitStack() as stack:
        started = []
        for command in commands:
            process = stack.enter_context(_start(command, folder, group))
            stack.callback(process.kill)
            started.append((command, process))
        return [_finish(*each) for each in started]


def _start(command: Sequence[str], folder: Path | None, group: int | None) -> subprocess.Popen[str]:
    try:
        return subprocess.Popen(
            command,
            cwd=folder,
            env={
                **os.environ,
                "LC_ALL": "C",  # Maps and messages are otherwise translated.
                "ZIG_GLOBAL_CACHE_DIR": str(cache_folder() / "zig"),
                "ZIG_LOCAL_CACHE_DIR": ".zig",  # Users' models stay out of the lasting one.
            },
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            process_group=group,
        )
    except OSError as error:
        raise ToolchainError(
            f"{command[0]} cannot be started: {error.strerror}.",
            "Check that it is a program for this computer, or install it again.",
        ) from error


def _finish(command: Sequence[str], process: subprocess.Popen[str]) -> str:
    output, errors = process.communicate()
    if process.returncode != 0:
        if full := _NO_ROOM.search(output + errors):
            raise ToolchainError(
                f"{Path(command[0]).name} ran out of disk space: {full[0]}.", _FREE
            )
        raise CommandError(command, process.returncode, output + errors)
    return output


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
        try:
            self.run_together([command])
        except CommandError as error:
            # zig trusts its cache, and names an entry only when the linker finds it damaged.
            if str(cache := cache_folder() / "zig") not in error.output:
                raise
            shutil.rmtree(cache, ignore_errors=True)
            self.run_together([command])

    def run_together(self, commands: Sequence[Sequence[str]]) -> None:
        for first in range(0, len(commands), _MOST_TOGETHER):
            _run_together(commands[first : first + _MOST_TOGETHER], self.folder, self.group)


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
            _FREE,
        ) from error
