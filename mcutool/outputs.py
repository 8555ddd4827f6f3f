"""Writes results so that a failure leaves no half-written file."""

import contextlib
import json
import tempfile
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from mcutool.errors import UsageError

MANIFEST = ".mcutool.json"
"""Lists the files in a folder that are mcutool's, so that the next run can remove stale ones."""
_MANIFEST_FORMAT = 1


def printable(text: str) -> str:
    """Spells out control codes, so that a name cannot disturb what shows it."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def protect(sources: Collection[Path], output: Path) -> None:
    """Refuses an output that is, under any name, a file that it is made from."""
    if output.exists() and any(each.exists() and each.samefile(output) for each in sources):
        raise UsageError(
            f"The output would replace or remove its own source, {str(output)!r}.",
            "Choose another place for it.",
        )


def require_apart(output: Path, others: Collection[Path]) -> None:
    """As `protect`, for files that need not exist yet."""
    protect(others, output)
    if output.resolve() in [each.resolve() for each in others]:
        raise UsageError(f"Two files are both {str(output)!r}.", "Give each its own name.")


def require_writable(path: Path) -> None:
    with _staging(path):
        if path.is_dir():
            raise UsageError(f"{str(path)!r} is a folder.", "Give the name of a file.")


def write_file(path: Path, content: bytes) -> None:
    with _staging(path) as staging:
        (staging / "file").write_bytes(content)
        (staging / "file").replace(path)


def write_folder(folder: Path, files: Mapping[str, bytes], sources: Collection[Path] = ()) -> None:
    """Replaces what mcutool wrote to `folder` before, and leaves all else in it alone."""
    manifest = json.dumps({"format": _MANIFEST_FORMAT, "files": sorted(files)}, indent=2)
    files = {**files, MANIFEST: f"{manifest}\n".encode()}
    with _staging(folder / MANIFEST) as staging:
        ours = _listed_files(folder)
        for name in files.keys() | ours:
            protect(sources, folder / name)
        for name in files.keys() - ours - {MANIFEST}:
            if (folder / name).exists():
                raise UsageError(
                    f"{str(folder / name)!r} exists, and mcutool did not write it.",
                    "Move it away, or choose another folder with -o.",
                )
        for number, content in enumerate(files.values()):
            (staging / str(number)).write_bytes(content)
        for number, name in enumerate(files):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (staging / str(number)).replace(folder / name)
        for name in ours - files.keys():
            (folder / name).unlink(missing_ok=True)


def _listed_files(folder: Path) -> set[str]:
    manifest = folder / MANIFEST
    if not manifest.exists():
        return set()
    try:
        names = json.loads(manifest.read_bytes())["files"]
        return {n for n in names if (folder / n).resolve().is_relative_to(folder.resolve())}
    except (ValueError, KeyError, TypeError) as error:
        raise UsageError(
            f"{str(manifest)!r} is damaged.", "Remove the generated folder, or choose another."
        ) from error


@contextlib.contextmanager
def _staging(target: Path) -> Iterator[Path]:
    """A folder beside `target`, so that renaming out of it is atomic."""
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".mcutool-", dir=target.parent) as name:
            yield Path(name)
    except OSError as error:
        place = target.parent if target.name == MANIFEST else target
        raise UsageError(
            f"Cannot write {str(place)!r}: {error.strerror}.",
            "Choose a place that you may write to, with enough free space.",
        ) from error
