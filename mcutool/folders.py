"""Regenerates a folder that may also hold the user's files: all of it changes, or none."""

import contextlib
import hashlib
import itertools
import json
import logging
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from mcutool.errors import UsageError
from mcutool.outputs import protect, staging_in

MANIFEST = ".mcutool.json"
"""Lists mcutool's files in a folder with their digests, which tell stale ones from edited ones."""
_MANIFEST_FORMAT = 1
_LOCK = ".mcutool.lock"

_log = logging.getLogger("mcutool")


def write_folder(folder: Path, files: Mapping[str, bytes], sources: Collection[Path] = ()) -> None:
    """Replaces what mcutool wrote to `folder` before, and leaves all else in it alone."""
    digests = {name: _digest(files[name]) for name in sorted(files)}
    manifest = json.dumps({"format": _MANIFEST_FORMAT, "files": digests}, indent=2)
    files = {**files, MANIFEST: f"{manifest}\n".encode()}
    with staging_in(folder, folder) as staging, _locked(folder):
        listed = _listed_files(folder)
        present = sorted(n for n in {*files, *listed} if os.path.lexists(folder / n))
        for name in present:
            protect(sources, folder / name)
        # A file that is already as it should be may be from a run that was killed.
        ours = [n for n in present if n == MANIFEST or _is_one_of(folder / n, n, listed, digests)]
        edited = [name for name in present if name not in ours]
        for name in edited:
            if name in files and (name not in listed or (folder / name).is_dir()):
                raise UsageError(
                    f"{str(folder / name)!r} exists, and mcutool did not write it.",
                    "Move it away, or choose another folder with -o.",
                )
        stale = [name for name in ours if name not in files and _is_inside(folder, name)]
        kept = {name: _spare_name(folder / name) for name in edited if name in files}

        moves = [(folder / name, staging / f"stale{n}") for n, name in enumerate(stale)]
        for number, (name, content) in enumerate(files.items()):
            (staging / f"new{number}").write_bytes(content)
            if name in present:
                moves.append((folder / name, kept.get(name, staging / f"old{number}")))
            moves.append((staging / f"new{number}", folder / name))
        try:
            _move_all(moves)
        finally:
            _remove_empty_folders(folder, [*stale, *files])
    for name in edited:
        fate = f"Your version is now {kept[name].name!r}" if name in kept else "It is left in place"
        _log.warning(f"{str(folder / name)!r} is not as mcutool wrote it. {fate}.")


def _digest(content: bytes) -> str:
    """Git may have changed the line endings, which is no edit."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()


def _is_one_of(file: Path, name: str, *versions: Mapping[str, str | None]) -> bool:
    is_regular = file.is_file() and not file.is_symlink()
    return is_regular and _digest(file.read_bytes()) in [each.get(name) for each in versions]


def _is_inside(folder: Path, name: str) -> bool:
    return (folder / name).resolve().is_relative_to(folder.resolve())


def _spare_name(file: Path) -> Path:
    """No build system takes it for a source."""
    names = (file.with_name(f"{file.name}.edited-{n}") for n in itertools.count(1))
    return next(name for name in names if not os.path.lexists(name))


def _listed_files(folder: Path) -> dict[str, str | None]:
    manifest = folder / MANIFEST
    if not manifest.exists():
        return {}
    try:
        files = json.loads(manifest.read_bytes())["files"]
        listed = dict.fromkeys(files) if isinstance(files, list) else dict(files)
        return {name: digest for name, digest in listed.items() if _is_plain(name)}
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise UsageError(
            f"{str(manifest)!r} is damaged.", "Remove the generated folder, or choose another."
        ) from error


def _is_plain(name: str) -> bool:
    path = Path(name)
    return path.as_posix() == name and not path.anchor and ".." not in path.parts


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    from filelock import FileLock  # Slow to import, and most commands write no folder.

    with FileLock(folder / _LOCK):
        try:
            yield
        finally:
            # Whoever waits notices, and locks a new file. On Windows, the library removes it.
            with contextlib.suppress(OSError):
                (folder / _LOCK).unlink()


def _move_all(moves: Sequence[tuple[Path, Path]]) -> None:
    """No destination exists when its turn comes, so each move can be taken back."""
    begun = []
    try:
        for source, destination in moves:
            destination.parent.mkdir(parents=True, exist_ok=True)
            begun.append((source, destination))
            source.replace(destination)
    except BaseException:
        for source, destination in reversed(begun):
            if not os.path.lexists(source):
                destination.replace(source)
        raise


def _remove_empty_folders(folder: Path, names: Collection[str]) -> None:
    inner = {parent for name in names for parent in Path(name).parents[:-1]}
    for parent in sorted(inner, reverse=True):
        with contextlib.suppress(OSError):
            (folder / parent).rmdir()
