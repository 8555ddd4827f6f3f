"""Text files as rows of cells, and cells as numbers."""

import csv
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import chardet
import numpy as np

from mcutool.ir.graph import Array
from mcutool.options.preprocessing import Decimal
from mcutool.support import limits
from mcutool.support.errors import InputError

CLASS_HEADINGS = ("label", "labels", "class", "classes", "target", "expected", "category")

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-32")
_ENCODINGS = (*_UNICODE, "cp1251", "cp1252", "cp932", "cp949", "gb18030", "big5")
"""Among all that the library knows, a short list of names often passes for another script."""
_WHOLE = r"(?:\d+|[1-9]\d{{0,2}}(?:[{0}\s'\u2019]\d{{3}})+)"
_NUMBER = r"[-+]?(?:" + _WHOLE + r"(?:{1}\d*)?|{1}\d+)(?:e[-+]?\d+)?"
_NUMBERS: dict[Decimal, re.Pattern[str]] = {
    "point": re.compile(_NUMBER.format(",", r"\."), re.IGNORECASE),
    "comma": re.compile(_NUMBER.format(".", ","), re.IGNORECASE),
}
_MISSING = re.compile(r"[-+<]?(n[/.]?a[n.]?|null|none|inf(inity)?|ovf|err(or)?|missing)>?|#\S+|\W+")


@dataclass(frozen=True)
class Row:
    line: int
    cells: tuple[str, ...]
    """Without the empty ones at its end."""
    follows_blank: bool = False

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def read_lines(path: Path) -> list[str]:
    limits.TEXT_BYTES.check(path.stat().st_size, repr(str(path)))
    content = path.read_bytes()
    found = chardet.detect(content, include_encodings=_ENCODINGS, max_bytes=len(content) + 1)
    if found["encoding"] is None or "\0" in (text := content.decode(found["encoding"], "replace")):
        raise InputError(f"{str(path)!r} is not text.", "Save it as CSV or text, in UTF-8.")
    # Files that were joined have a byte-order mark each, and DOS ends one with Ctrl-Z.
    return re.split(r"\r{0,2}\n|\r", text.replace("\ufeff", "").rstrip("\x1a"))


def split_rows(lines: list[str], separator: str) -> list[Row]:
    """Leaves out blank rows, and comments that start with "# "."""
    ends = None if separator == " " else " "
    kept = ("# " if re.match(r"\s*#\s+[^\s]", line) else line.strip(ends) for line in lines)
    ended = (f"{line}\n" for line in kept)
    reader = csv.reader(ended, delimiter=separator, skipinitialspace=True, strict=True)
    rows, follows_blank = [], False
    for record in reader:
        cells = [cell.strip().replace("\n", " ").replace("\N{MINUS SIGN}", "-") for cell in record]
        while cells and not cells[-1]:
            cells.pop()
        if cells != ["#"]:
            rows += [Row(reader.line_num, tuple(cells), follows_blank)] if cells else []
            follows_blank = not cells
    return rows


def separator_of(lines: list[str], otherwise: str) -> str:
    """That of the last line, which is no title. A comma comes last: it may be a decimal mark."""
    sniffer = csv.Sniffer()
    sniffer.preferred = list("\t;|,")
    last = next((line for line in reversed(lines) if line.strip()[:2] not in ("", "# ")), "")
    try:
        return sniffer.sniff(last[:1000], "\t;|,").delimiter
    except csv.Error:
        return otherwise


def is_missing(cell: str) -> bool:
    """Whether it is what some program writes where it has no number."""
    return bool(_MISSING.fullmatch(cell.casefold()))


def is_number(cell: str, decimal: Decimal | None = None) -> bool:
    if decimal:
        return bool(_NUMBERS[decimal].fullmatch(cell))
    return is_number(cell, "point") or is_number(cell, "comma")


def to_number(cell: str, decimal: Decimal) -> int | float:
    """An int if it is written as one."""
    mark, grouping = ".," if decimal == "point" else ",."
    plain = re.sub(rf"[{grouping}\s'\u2019]", "", cell).replace(mark, ".")
    return int(plain) if re.fullmatch(r"[-+]?\d{1,18}", plain) else float(plain)


def to_numbers(
    rows: Sequence[Row], columns: Sequence[int], mark: Decimal | None, separator: str, source: str
) -> Array:
    """They are integers if all are written so."""
    texts = dict.fromkeys(row.cell(column) for row in rows for column in columns)

    def refusal(cell: str, reason: str, remedy: str) -> InputError:
        line, at = next((row.line, n + 1) for row in rows for n in columns if row.cell(n) == cell)
        found = repr(cell[:40]) if cell else "empty"
        return InputError(f"Line {line}, column {at} of {source} is {found}, {reason}.", remedy)

    if mark is None:
        only_point, only_comma = (
            any(is_number(cell) and not is_number(cell, other) for cell in texts)
            for other in ("comma", "point")
        )
        marks = re.compile("[.,]" if separator == ";" else ",")
        marked = next((cell for cell in texts if marks.search(cell) and is_number(cell)), None)
        if marked and not (only_point or only_comma):
            doubt = "whose mark could be for decimals or thousands"
            raise refusal(marked, doubt, "Add --decimal comma or --decimal point.")
        mark = "comma" if only_comma and not only_point else "point"
    values = {cell: to_number(cell, mark) if is_number(cell, mark) else math.nan for cell in texts}
    for cell, value in values.items():
        if not math.isfinite(value):
            remedy = "Correct it, or leave it out with --columns or --header-rows."
            raise refusal(cell, f"which is not a finite number with a decimal {mark}", remedy)
    return np.array([[values[row.cell(column)] for column in columns] for row in rows])
