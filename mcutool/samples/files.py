"""Lists the files that a user means, and says which reader each needs."""

import contextlib
import csv
import enum
import itertools
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from natsort import natsorted, ns

from mcutool.samples.notes import Notes
from mcutool.support.errors import InputError


class FileKind(enum.Enum):
    NUMPY = ".npy .npz"
    RAW = ".bin .raw"
    TABLE = ".csv .tsv .txt"
    IMAGE = ".png .jpg .jpeg .bmp .gif .tif .tiff .webp .pgm .ppm .pbm"
    AUDIO = ".wav"


_KINDS = {suffix: kind for kind in FileKind for suffix in kind.value.split()}
_CLUTTER = ("thumbs.db", "ehthumbs.db", "desktop.ini", "__macosx", "__pycache__", "icon\r")
_READABLE = f"Give files that end in {', '.join(_KINDS)}, or a folder of them."


def kind_of(path: Path) -> FileKind:
    if kind := _KINDS.get(path.suffix.lower()):
        return kind
    with reading(path):
        path.stat()
    raise InputError(f"{str(path)!r} is not a kind of file that mcutool reads.", _READABLE)


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {str(path)!r}: {error.strerror}.", _READABLE) from error
    except csv.Error as error:
        raise InputError(f"Cannot read {str(path)!r}: {error}.", "Check its quotes.") from error


def list_files(paths: Sequence[Path], notes: Notes, besides: Sequence[Path] = ()) -> list[Path]:
    """A folder stands for the files in and below it, `besides` those that have another use."""
    others = {Path(os.path.realpath(path)) for path in besides}
    files = []
    for path in paths:
        with reading(path):
            files += _folder(path, others, notes) if path.is_dir() else [path]
    return files


def folder_holds(folder: Path, file: Path) -> bool:
    """Whether reading the folder, if it is one, would read the file, under any name."""
    return folder.is_dir() and any(e.exists() and e.samefile(file) for e in _files_below(folder))


def _folder(folder: Path, others: set[Path], notes: Notes) -> list[Path]:
    listed = natsorted(sorted(_files_below(folder)), alg=ns.PATH | ns.IGNORECASE)
    found = [path for path in listed if Path(os.path.realpath(path)) not in others]
    files = [path for path in found if path.suffix.lower() in _KINDS]
    if not files:
        raise InputError(f"There are no samples in the folder {str(folder)!r}.", _READABLE)
    if skipped := [path.name for path in found if path.suffix.lower() not in _KINDS]:
        notes.say(
            f"In {str(folder)!r}, {len(skipped):,} of {len(found):,} files are of no known kind "
            f"and are left out, such as {skipped[0]!r}."
        )
    return files


def _files_below(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Unlike `rglob`, it follows links to folders, and fails at a folder that it cannot read."""
    above = (*above, folder)
    with reading(folder):
        paths = [path for path in folder.iterdir() if not _is_clutter(path.name)]
    for path in paths:
        if not path.is_dir():
            yield path
        elif not any(map(path.samefile, above)):
            yield from _files_below(path, above)


def require_same_names(first: Sequence[Path], second: Sequence[Path]) -> None:
    """Files from two folders go together if their names agree, or the numbers in them do."""

    ours, theirs = ([tuple(re.findall(r"0*(\d+)", f.stem)) for f in fs] for fs in (first, second))
    if ours == theirs and len(set(ours)) == len(ours):
        return
    for one, other in itertools.zip_longest(first, second):
        if not (one and other and one.stem.casefold() == other.stem.casefold()):
            found = " and ".join(repr(str(file)) for file in (one, other) if file)
            raise InputError(
                f"The folders' files do not pair up by name, starting at {found}.",
                "Give the files of one sample the same name or number in each folder.",
            )


def _is_clutter(name: str) -> bool:
    return name.startswith((".", "~$")) or name.casefold() in _CLUTTER
