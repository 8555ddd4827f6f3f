"""Reads the names of classes, and the class that each sample should get."""

import os
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from mcutool.samples.files import reading
from mcutool.samples.text import (
    CLASS_HEADINGS,
    Row,
    is_number,
    read_lines,
    separator_of,
    split_rows,
    to_number,
)
from mcutool.support.errors import InputError
from mcutool.support.outputs import StrPath

_NAME_HEADINGS = (*CLASS_HEADINGS, "name", "names", "display_name", "class_name", "class name")
_FILE_NAME = re.compile(r".+\.[a-z]{3,4}", re.IGNORECASE)
_NUMBERED = re.compile(r"(\d{1,9})(?:\s*[,;:.|]\s*|\s+)(\S.*)")


def class_names(labels: StrPath | Sequence[str], count: int) -> tuple[str, ...]:
    """From a file or a list."""
    if isinstance(labels, str | os.PathLike):
        return read_labels(Path(labels), count)
    if len(labels) != count:
        raise InputError(f"There are {len(labels)} labels for {count} classes.", "Give one each.")
    return tuple(labels)


def read_labels(path: Path, count: int) -> tuple[str, ...]:
    """A name on each line, perhaps after its number, or all the names on one line."""
    with reading(path):
        lines = read_lines(path)
        rows = split_rows(lines, separator_of(lines, otherwise="\t"))
    if len(rows) == 1:
        entries = list(rows[0].cells)
    elif path.suffix.lower() in (".csv", ".tsv"):
        entries = _entries(rows)
    else:
        # A name in plain text may have commas of its own.
        entries = [entry for line in lines if (entry := line.strip().rstrip(",;").strip())]
    if len(entries) > count:
        entries = [entry for entry in entries if not entry.startswith("#")]
    above, names = entries[:-count], entries[-count:]
    numbered = {int(m[1]): m[2] for name in names if (m := _NUMBERED.fullmatch(name))}
    is_numbered = sorted(numbered) in (list(range(count)), list(range(1, count + 1)))
    if above and is_numbered:
        has_header = not any(map(_NUMBERED.fullmatch, above))
    else:
        has_header = not above or _is_heading(above[-1])
    if len(names) < count or not has_header or _is_heading(names[0]):
        raise InputError(
            f"{str(path)!r} has {len(entries)} lines{f' from {entries[0]!r} on' if entries else ''}"
            f", and the model has {count} classes.",
            f"Give {count} names, one on each line, in the order of the model's scores.",
        )
    return tuple(numbered[number] for number in sorted(numbered)) if is_numbered else tuple(names)


def _entries(rows: Sequence[Row]) -> list[str]:
    """Each row's number and name. A heading tells which column has the names."""
    # In "class,name" the later heading is the one over the names.
    headed = (n for row in rows for n in range(len(row.cells))[::-1] if _is_heading(row.cells[n]))
    column = next(headed, None)
    entries = []
    for row in rows:
        others = [cell for n, cell in enumerate(row.cells) if cell and n != column]
        number = next((cell for cell in others if re.fullmatch(r"\d+(\.0)?", cell)), None)
        if number and (column is not None or len(others) > 1):
            others.remove(number)
            name = others[-1] if column is None else row.cell(column)
            entries.append(name and f"{number.removesuffix('.0')} {name}")
        else:
            entries.append(", ".join(others) if column is None else row.cell(column))
    return list(filter(None, entries))


def _is_heading(cell: str) -> bool:
    return _folded(cell) in _NAME_HEADINGS


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


class Classes:
    """A classifier's classes, which go by their numbers or by their labels."""

    def __init__(self, count: int, labels: Sequence[str]) -> None:
        self._count = count
        self._labels = labels
        self._by_label = {_folded(label): number for number, label in enumerate(labels)}
        self._by_label |= {label: number for number, label in enumerate(labels)}

    def __len__(self) -> int:
        return self._count

    def numbers(self, cells: Sequence[str], places: Sequence[str]) -> list[int]:
        named = [self._named(cell) for cell in cells]
        numbered = [self._numbered(cell) for cell in cells]
        if None in named and None not in numbered:
            named = numbered
        elif None in numbered and None not in named:
            numbered = named
        found: list[int] = []
        for cell, place, *meanings in zip(cells, places, named, numbered, strict=True):
            numbers = {number for number in meanings if number is not None}
            if len(numbers) > 1 or self._labels.count(cell) > 1:
                raise InputError(
                    f"{place} is {cell[:40]!r}, which with these labels could mean two classes.",
                    "Give class numbers from 0, and leave out --labels.",
                )
            if not numbers:
                raise InputError(
                    f"{place} is {cell[:40]!r}, which is not a class.",
                    f"Give a number from 0 to {self._count - 1}, or a name from --labels.",
                )
            found += numbers
        return found

    def read(self, path: Path, samples: int, sources: Sequence[Path]) -> list[int] | None:
        """The classes in a text file, or None if it is a table of scores."""
        lines = read_lines(path)
        is_plain = any("," in line and self._named(line) is not None for line in lines)
        rows = split_rows(lines, "\t" if is_plain else separator_of(lines, otherwise="\t"))
        source = repr(str(path))
        if len(rows) == 1 and samples > 1:
            cells = rows[0].cells if len(rows[0].cells) > 1 else rows[0].cells[0].split()
            rows = [Row(rows[0].line, (cell,)) for cell in cells]
        if not rows:
            return []
        headed = [
            (place + 1, column)
            for place, row in enumerate(rows)
            for column, cell in enumerate(row.cells)
            if _folded(cell) in CLASS_HEADINGS and self._named(cell) is None
        ]
        start, column = headed[0] if headed else (0, len(rows[-1].cells) - 1)
        last = rows[-1].cells
        is_scores = len(last) >= self._count and all(map(is_number, last[1:]))
        if not headed and is_scores and not _FILE_NAME.fullmatch(last[0]):
            return None
        if not headed and len(rows) == samples * self._count and not self._is_class(last[-1]):
            return None
        # Counting from the end keeps a misspelt first class from passing for a heading.
        while len(rows) - start > samples and not self._is_class(rows[start].cell(column)):
            start += 1
        rows = rows[start:]
        stems = {file.stem for file in sources}
        for other in range(len(last) if sources and rows else 0):
            names = {row.cell(other) for row in rows}
            is_stems = (
                len(stems) == len(set(sources)) and len(names) == len(rows) and stems <= names
            )
            if other != column and (is_stems or all(map(_FILE_NAME.fullmatch, names))):
                rows = [_row_for(file, rows, other, source) for file in sources]
                break
        places = [f"Line {row.line} of {source}" for row in rows]
        return self.numbers([row.cell(column) for row in rows], places)

    def of_folders(self, root: Path, files: Sequence[Path]) -> list[int]:
        """Each file's class is the name of the folder in `root` that it lies in or below."""
        names = []
        for file in files:
            name, *below = file.absolute().relative_to(root.absolute()).parts
            if not below:
                raise InputError(
                    f"{str(file)!r} is in no folder of its class.",
                    f"Give {str(root)!r} a folder for each class, or give --expect a list of them.",
                )
            names.append(name)
        return self.numbers(names, [f"The folder of {str(file)!r}" for file in files])

    def _is_class(self, cell: str) -> bool:
        return self._named(cell) is not None or self._numbered(cell) is not None

    def _named(self, cell: str) -> int | None:
        return self._by_label.get(cell, self._by_label.get(_folded(cell)))

    def _numbered(self, cell: str) -> int | None:
        if not is_number(cell):
            return None
        number = float(to_number(cell, "point" if is_number(cell, "point") else "comma"))
        return int(number) if number.is_integer() and 0 <= number < self._count else None


def _row_for(file: Path, rows: Sequence[Row], column: int, source: str) -> Row:
    paths = f"/{file.as_posix()}", f"/{file.with_suffix('').as_posix()}"
    endings = ("/" + row.cell(column).replace("\\", "/") for row in rows)
    matches = [r for r, e in zip(rows, endings, strict=True) if any(p.endswith(e) for p in paths)]
    if len(matches) != 1:
        raise InputError(
            f"{source} names files, and has {len(matches)} rows for {str(file)!r}.",
            "Give one row for each file, or leave the names out and list the classes in order.",
        )
    return matches[0]
