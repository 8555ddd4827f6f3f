"""Finds a tensor's samples in a table, among titles, headings and index columns."""

import itertools
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mcutool.errors import InputError
from mcutool.formats.samples.notes import Notes
from mcutool.formats.samples.shapes import essential
from mcutool.formats.samples.text import (
    Row,
    is_number,
    read_lines,
    separator_of,
    split_rows,
    to_number,
)
from mcutool.graph import Array, Tensor
from mcutool.preprocessing import Decimal, Preprocessing

CLASS_HEADINGS = ("label", "labels", "class", "classes", "target", "expected", "category")
_INDEX_HEADINGS = ("", "#", "id", "idx", "index", "no", "no.", "nr", "nr.", "row", "unnamed: 0")


@dataclass(frozen=True)
class _Table:
    """One way to read a file: which of its rows and columns are the numbers."""

    above: Sequence[Row]
    rows: Sequence[Row]
    columns: Sequence[int]

    def heading(self, column: int) -> str | None:
        """None if no row names the columns."""
        if not self.above or len(self.above[-1].cells) <= max(self.columns, default=0):
            return None
        return self.above[-1].cell(column).casefold()

    def cells(self) -> Iterator[tuple[Row, int, str]]:
        return ((row, column, row.cell(column)) for row in self.rows for column in self.columns)

    def fits(self, tensor: Tensor) -> bool:
        """A row is a sample, or one step along some of its axes, or the file is one column."""
        shape, width = essential(tensor.shape), len(self.columns)
        widths = {math.prod(shape[axis:]) for axis in range(len(shape) + 1)}
        return width in widths and len(self.rows) * width % max(tensor.size, 1) == 0


def read_table(path: Path, tensor: Tensor, options: Preprocessing, notes: Notes) -> Array:
    """One sample, or several along a first axis. They are integers if all are written so."""
    source = repr(str(path))
    lines = ["" if re.match(r"\s*#\s", line) else line for line in read_lines(path)]
    separator = separator_of(lines, otherwise=" ")
    tables = _tables(split_rows(lines, separator), tensor, options, source)
    fitting = [table for table in tables if table.fits(tensor)]
    # A spreadsheet writes no separator for a single column, so commas may be decimal marks.
    is_open = separator == "," and options.decimal != "point"
    column = _as_one_column(lines, tensor, options, source) if is_open else None
    if column and not any(table.heading(1) for table in fitting):
        if options.decimal or not fitting:
            fitting, options = [column], replace(options, decimal="comma")
        elif len(fitting[0].columns) == 1:
            raise InputError(
                f"The commas in {source} could be decimal marks, or follow an index.",
                "Add --decimal comma or --decimal point.",
            )
    if len(fitting) > 1:
        raise InputError(
            f"Line {tables[0].rows[0].line} of {source} could be a sample or column numbers.",
            f"Add --header-rows {len(tables[0].above)} or --header-rows {len(tables[1].above)}.",
        )
    table = (fitting or tables)[0]
    numbers = _numbers(table, options.decimal, separator, source)
    if not fitting:
        grid = essential(tensor.shape)
        raise InputError(
            f"{source} has {len(table.rows):,} rows of {len(table.columns):,} numbers, "
            f"and {tensor.name!r} has the shape {list(tensor.shape)}.",
            f"Give each sample as a row of {tensor.size:,} numbers"
            + (f", or as {grid[0]} rows of {math.prod(grid[1:])}" if len(grid) > 1 else "")
            + ". --columns picks some of a table's columns.",
        )
    _note_left_out(table, notes)
    return numbers.reshape(tensor.shape if numbers.size == tensor.size else (-1, *tensor.shape))


def _as_one_column(
    lines: list[str], tensor: Tensor, options: Preprocessing, source: str
) -> _Table | None:
    rows = split_rows(lines, ";")
    if options.columns or not is_number(rows[-1].cells[0], "comma"):
        return None
    table = _tables(rows, tensor, options, source)[0]
    cells = [cell for _, _, cell in table.cells()]
    has_marks = any("," in cell[:-1] for cell in cells)
    is_numeric = all(is_number(cell, "comma") for cell in cells)
    return table if has_marks and is_numeric and table.fits(tensor) else None


def _tables(rows: list[Row], tensor: Tensor, options: Preprocessing, source: str) -> list[_Table]:
    """The plain reading, and another if the first row of numbers might only number the columns."""
    start = _count_header_rows(rows) if options.header_rows is None else options.header_rows
    if start >= len(rows):
        raise InputError(
            f"There are no rows of numbers in {source}.",
            f"Give a row of {tensor.size:,} numbers for each sample.",
        )
    starts = [start]
    first = rows[start].cells
    if options.header_rows is None and len(rows) > start + 1 and len(first) > 2 and _counts(first):
        # pandas numbers columns from 0. Other counts are headings only if they fit no other way.
        plain = _with_columns(rows, start, tensor, options, source)
        if not plain.heading(1) and (first[0] == "0" or not plain.fits(tensor)):
            starts.append(start + 1)
    return [_with_columns(rows, each, tensor, options, source) for each in starts]


def _count_header_rows(rows: list[Row]) -> int:
    """A row that is mostly numbers is data, so that a slip in it is reported and not skipped."""
    most = max((sum(map(is_number, row.cells)) for row in rows[:100]), default=0)
    has_names = bool(rows) and not is_number(rows[-1].cells[0]) and rows[-1].cells[0] != ""

    def is_header(row: Row) -> bool:
        numbers = sum(map(is_number, row.cells))
        if numbers < len(row.cells) and 2 * numbers < max(most, 1):
            return True
        corner, *rest = row.cells
        is_corner = corner.casefold() in _INDEX_HEADINGS or not (has_names or is_number(corner))
        return is_corner and _counts(rest)

    return len(list(itertools.takewhile(is_header, rows)))


def _counts(cells: Sequence[str]) -> bool:
    return len(cells) > 1 and any(
        all(cell == str(number) for number, cell in enumerate(cells, first)) for first in (0, 1)
    )


def _with_columns(
    rows: list[Row], start: int, tensor: Tensor, options: Preprocessing, source: str
) -> _Table:
    body = rows[start:]
    width = max(len(row.cells) for row in body)
    filled = [column for column in range(width) if any(row.cell(column) for row in body)]
    table = _Table(rows[:start], body, filled)
    if options.columns:
        chosen = [_named_columns(name, table, source) for name in options.columns]
        return replace(table, columns=list(itertools.chain(*chosen)))
    columns = [column for column in filled if table.heading(column) not in CLASS_HEADINGS]
    if len(columns) > 1 and table.heading(columns[0]) in _INDEX_HEADINGS:
        del columns[0]
    table = replace(table, columns=columns or filled)
    if table.fits(tensor):
        return table
    # Names, dates and remarks go.
    columns = [each for each in columns if any(is_number(row.cell(each)) for row in body)]
    table = replace(table, columns=columns or filled)
    is_index = len(columns) > 1 and _counts([row.cell(columns[0]) for row in body])
    return replace(table, columns=columns[1:]) if is_index and not table.fits(tensor) else table


def _named_columns(name: str, table: _Table, source: str) -> Sequence[int]:
    width = max(table.columns) + 1
    if named := [each for each in range(width) if table.heading(each) == name.casefold()]:
        return named
    if span := re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", name):
        first, last = int(span[1]), int(span[2] or span[1])
        if 1 <= first <= last <= width:
            return range(first - 1, last)
    raise InputError(
        f"There is no column {name!r} in {source}, which has {width}.",
        "Give headings, numbers from 1, or ranges such as 2-65.",
    )


def _numbers(table: _Table, decimal: Decimal | None, separator: str, source: str) -> Array:
    texts = dict.fromkeys(cell for _, _, cell in table.cells())

    def place(cell: str) -> str:
        row, column, _ = next(each for each in table.cells() if each[2] == cell)
        return f"Line {row.line}, column {column + 1} of {source}"

    for cell in texts:
        if not is_number(cell, decimal):
            found = f"is {cell[:40]!r}, which is not a number" if cell else "is empty"
            raise InputError(
                f"{place(cell)} {found}.",
                f"Give {len(table.columns):,} numbers in each row, or pick some with --columns.",
            )
    if decimal is None:
        only_point = next((cell for cell in texts if not is_number(cell, "comma")), None)
        only_comma = next((cell for cell in texts if not is_number(cell, "point")), None)
        if only_point and only_comma:
            raise InputError(
                f"{place(only_comma)} is {only_comma!r}, but another cell is {only_point!r}.",
                "Use one decimal mark throughout.",
            )
        marks = ".," if separator == ";" else ","
        marked = next((cell for cell in texts if any(mark in cell for mark in marks)), None)
        if marked and not (only_point or only_comma):
            raise InputError(
                f"{place(marked)} is {marked!r}, whose mark could be for decimals or thousands.",
                "Add --decimal comma or --decimal point.",
            )
        decimal = "comma" if only_comma else "point"
    values = {cell: to_number(cell, decimal) for cell in texts}
    return np.array([values[cell] for _, _, cell in table.cells()])


def _note_left_out(table: _Table, notes: Notes) -> None:
    if table.above:
        notes.say(f"A table's numbers start on line {table.rows[0].line} (--header-rows).")
    cells = enumerate(table.rows[0].cells)
    if others := [str(at + 1) for at, cell in cells if cell and at not in table.columns]:
        notes.say(f"These columns of a table are left out: {', '.join(others)} (--columns).")
