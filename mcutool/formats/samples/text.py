"""Text files as rows of cells, and cells as numbers."""

import csv
import re
from dataclasses import dataclass
from pathlib import Path

from bs4.dammit import UnicodeDammit

from mcutool import limits
from mcutool.errors import InputError
from mcutool.preprocessing import Decimal

_ENCODINGS = ["utf-8", "windows-1252"]
"""For a file with no byte-order mark."""
_WHOLE = r"(?:\d+|[1-9]\d{{0,2}}(?:[{0}\s'\u2019]\d{{3}})+)"
_NUMBER = r"[-+]?(?:" + _WHOLE + r"(?:{1}\d*)?|{1}\d+)(?:e[-+]?\d+)?"
_NUMBERS: dict[Decimal, re.Pattern[str]] = {
    "point": re.compile(_NUMBER.format(",", r"\."), re.IGNORECASE),
    "comma": re.compile(_NUMBER.format(".", ","), re.IGNORECASE),
}


@dataclass(frozen=True)
class Row:
    line: int
    cells: tuple[str, ...]
    """Without the empty ones at its end."""

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def read_lines(path: Path) -> list[str]:
    limits.TEXT_BYTES.check(path.stat().st_size, repr(str(path)))
    text = UnicodeDammit(path.read_bytes(), user_encodings=_ENCODINGS).unicode_markup
    if text is None or "\0" in text:
        raise InputError(f"{str(path)!r} is not text.", "Save it as CSV or text, in UTF-8.")
    # Files that were joined have a byte-order mark each, and DOS ends one with Ctrl-Z.
    return text.replace("\ufeff", "").rstrip("\x1a").splitlines()


def split_rows(lines: list[str], separator: str) -> list[Row]:
    """Leaves out blank rows."""
    if separator == " ":
        lines = [line.strip() for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = []
    for record in reader:
        cells = [cell.strip().replace("\N{MINUS SIGN}", "-") for cell in record]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            rows.append(Row(reader.line_num, tuple(cells)))
    return rows


def separator_of(lines: list[str], otherwise: str) -> str:
    """The one that most lines have. A comma comes last, as it may be a decimal mark."""
    filled = [line.strip(" ") for line in lines if line.strip()]
    for separator in "\t;|,":
        has_it = [separator in line for line in filled]
        if has_it and (2 * sum(has_it) > len(filled) or has_it[-1]):
            return separator
    return otherwise


def is_number(cell: str, decimal: Decimal | None = None) -> bool:
    if decimal:
        return bool(_NUMBERS[decimal].fullmatch(cell))
    return is_number(cell, "point") or is_number(cell, "comma")


def to_number(cell: str, decimal: Decimal) -> int | float:
    """An int if it is written as one."""
    mark, grouping = ".," if decimal == "point" else ",."
    plain = re.sub(rf"[{grouping}\s'\u2019]", "", cell).replace(mark, ".")
    return int(plain) if re.fullmatch(r"[-+]?\d{1,18}", plain) else float(plain)
