"""Regenerates a folder that may also hold the user's files, and other outputs of mcutool."""

import contextlib
import hashlib
import itertools
import json
import logging
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path, PurePosixPath

from mcutool.support.errors import UsageError
from mcutool.support.outputs import protect, staging_in

MANIFEST = ".mcutool.json"
"""Lists mcutool's files in a folder with their digests, which tell stale ones from edited ones."""
_MANIFEST_FORMAT = 2
_LOCK = ".mcutool.lock"
_README = "README.md"

_log = logging.getLogger("mcutool")


@dataclass(frozen=True)
class _Output:
    """What one command wrote."""

    keys: Sequence[str]
    """Names of the files that identify it, such as its models' headers. Format 1 had none."""
    files: Mapping[str, str]
    """Digests, by path."""

    def is_replaced_by(self, keys: Collection[str]) -> bool:
        if self.keys:
            return set(self.keys) <= set(keys)
        return any(PurePosixPath(name).name in keys for name in self.files)


def write_folder(
    folder: Path, files: Mapping[str, bytes], sources: Collection[Path] = (), *, keys: Sequence[str]
) -> None:
    """Replaces the earlier output that has these `keys`, and leaves all else in `folder` alone."""
    with staging_in(folder, folder) as staging, _locked(folder):
        earlier = _read_manifest(folder)
        others = [each for each in earlier if not each.is_replaced_by(keys)]
        listed = {n: d for each in earlier if each not in others for n, d in each.files.items()}
        taken = {n: d for each in others for n, d in each.files.items() if (folder / n).exists()}
        files = {_beside(name, taken, keys): content for name, content in files.items()}
        digests = {name: _digest(files[name]) for name in sorted(files)}
        _require_no_clash(folder, digests, taken)

        present = sorted(n for n in {*files, *listed} - {*taken} if os.path.lexists(folder / n))
        for name in present:
            protect(sources, folder / name)
        # A file that is already as it should be may be from a run that was killed.
        edited = [name for name in present if not _is_one_of(folder / name, name, listed, digests)]
        for name in edited:
            if name in files and (name not in listed or (folder / name).is_dir()):
                raise UsageError(
                    f"{str(folder / name)!r} exists, and mcutool did not write it.",
                    "Move it away, or choose another folder with -o.",
                )
        stale = [n for n in present if n not in (*files, *edited) and _is_inside(folder, n)]
        kept = {name: _spare_name(folder / name) for name in edited if name in files}

        outputs = [each for each in others if taken.keys() & each.files]
        outputs.append(_Output(sorted(keys), digests))
        new = {name: content for name, content in files.items() if name not in taken}
        moves = [(folder / name, spare) for name, spare in kept.items()]
        moves += [(folder / name, staging / f"stale{n}") for n, name in enumerate(stale)]
        for number, (name, content) in enumerate({**new, MANIFEST: _manifest(outputs)}.items()):
            (staging / f"new{number}").write_bytes(content)
            moves.append((staging / f"new{number}", folder / name))
        try:
            _move_all(moves)
        finally:
            _remove_empty_folders(folder, [*stale, *files])
    for name in edited:
        fate = f"Your version is now {kept[name].name!r}" if name in kept else "It is left in place"
        _log.warning(f"{str(folder / name)!r} is not as mcutool wrote it. {fate}.")


def _beside(name: str, taken: Collection[str], keys: Sequence[str]) -> str:
    """No tool looks for the README, so a second one can have another name."""
    return f"README-{Path(keys[0]).stem}.md" if name == _README and name in taken else name


def _require_no_clash(folder: Path, digests: Mapping[str, str], taken: Mapping[str, str]) -> None:
    for name, digest in digests.items():
        if taken.get(name, digest) != digest:
            raise UsageError(
                f"{str(folder / name)!r} belongs to another output of mcutool, which needs it.",
                "Choose another folder with -o, generate the models together in one command, "
                "or remove the other output first.",
            )


def _digest(content: bytes) -> str:
    """Git may have changed the line endings, which is no edit."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()


def _is_one_of(file: Path, name: str, *versions: Mapping[str, str]) -> bool:
    is_regular = file.is_file() and not file.is_symlink()
    return is_regular and _digest(file.read_bytes()) in [each.get(name) for each in versions]


def _is_inside(folder: Path, name: str) -> bool:
    return (folder / name).resolve().is_relative_to(folder.resolve())


def _spare_name(file: Path) -> Path:
    """No build system takes it for a source."""
    names = (file.with_name(f"{file.name}.edited-{n}") for n in itertools.count(1))
    return next(name for name in names if not os.path.lexists(name))


def _manifest(outputs: Sequence[_Output]) -> bytes:
    listed = [asdict(each) for each in sorted(outputs, key=lambda each: list(each.keys))]
    return f"{json.dumps({'format': _MANIFEST_FORMAT, 'outputs': listed}, indent=2)}\n".encode()


def _read_manifest(folder: Path) -> list[_Output]:
    manifest = folder / MANIFEST
    if not manifest.exists():
        return []
    try:
        stored = json.loads(manifest.read_bytes())
        if stored["format"] > _MANIFEST_FORMAT:
            raise UsageError(
                f"{str(folder)!r} was written by a newer mcutool.",
                "Upgrade mcutool, or choose another folder.",
            )
        outputs = [{**stored, "keys": []}] if stored["format"] == 1 else stored["outputs"]
        return [
            _Output(
                list(map(str, each["keys"])),
                {name: digest for name, digest in each["files"].items() if _is_plain(name)},
            )
            for each in outputs
        ]
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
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
    """Renames take no space, and once the first is made, Ctrl-C does not keep the rest from it."""
    for _, destination in moves:
        destination.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as pending:
        for source, destination in reversed(moves):
            pending.callback(source.replace, destination)


def _remove_empty_folders(folder: Path, names: Collection[str]) -> None:
    inner = {parent for name in names for parent in Path(name).parents[:-1]}
    for parent in sorted(inner, reverse=True):
        with contextlib.suppress(OSError):
            (folder / parent).rmdir()
