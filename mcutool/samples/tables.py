"""Finds a tensor's samples in a table, among titles, headings and index columns."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from mcutool.ir.graph import Array, Tensor
from mcutool.options.preprocessing import Preprocessing
from mcutool.samples.notes import Notes
from mcutool.samples.recordings import Windows
from mcutool.samples.shapes import essential
from mcutool.samples.text import (
    CLASS_HEADINGS,
    Row,
    is_missing,
    is_number,
    read_lines,
    separator_of,
    split_rows,
    to_numbers,
)
from mcutool.support.errors import InputError

_INDEX_HEADINGS = ("", "#", "id", "idx", "index", "no", "no.", "nr", "nr.", "row", "unnamed: 0")
_TIME_HEADING = re.compile(
    r"(?<![a-z])(time|date|epoch|millis|micros|elapsed)"
    r"|^(t|ts|[mu]s|sec|seconds)(_\w?s| ?[(\[].*)?$"
)
_UNIX_TIME = 10**9
_LONG_RISE = 8
"""So many readings hardly ever rise one after the other by chance."""


def read_table(
    path: Path, tensor: Tensor, options: Preprocessing, notes: Notes, logs: Mapping[int, Windows]
) -> tuple[Array, list[str]]:
    """Rows of numbers that make whole samples or one of `logs`, and any headings over them."""
    source, shape = repr(str(path)), essential(tensor.shape)
    # A row is a sample, or one step along some of its axes, or the file is one column.
    widths = {math.prod(shape[axis:]) for axis in range(len(shape) + 1)} | logs.keys()
    lines = read_lines(path)
    separator = separator_of(lines, otherwise=" ")
    if separator in ", " and _is_one_column(lines, widths, options, source):
        separator = ";"
    rows = split_rows(lines, separator)
    start = _count_header_rows(rows, source) if options.header_rows is None else options.header_rows
    above, rows = rows[:start], rows[start:]
    if not rows:
        raise InputError(
            f"There are no rows of numbers in {source}.",
            f"Give a row of {tensor.size:,} numbers for each sample.",
        )
    # Of a row of names and a row of units, the names have fewer repeats.
    wide = [row.cells for row in above[::-1] if len(row.cells) >= len(rows[-1].cells)]
    header = Row(0, tuple(map(str.casefold, max(wide, key=lambda c: len(set(c)), default=()))))
    width = max(len(row.cells) for row in rows)
    named = [column for name in options.columns for column in _named(name, header, width, source)]
    columns = named or _input_columns(rows, header, width, widths)
    numbers = to_numbers(rows, columns, options.decimal, separator, source)
    log = logs.get(len(columns))
    if len(columns) in widths:
        # A window that overlaps another would lie across any blank row.
        is_unbroken = log is not None and log.step != log.seen
        between = len(rows) if is_unbroken else max(tensor.size // len(columns), 1)
        _require_no_gaps(rows, between, len(columns), source)
    is_whole = len(columns) in widths and not numbers.size % max(tensor.size, 1)
    if log and not is_whole and options.header_rows is None and not above:
        _require_no_column_numbers(rows[0], source)
    if not (log or is_whole):
        raise InputError(
            f"{source} has {len(rows):,} rows of {len(columns):,} numbers, "
            f"and {tensor.name!r} has the shape {list(tensor.shape)}.",
            f"Give each sample as a row of {tensor.size:,} numbers"
            + (f", or as {shape[0]} rows of {math.prod(shape[1:])}" if len(shape) > 1 else "")
            + ". --columns picks some of a table's columns, and --header-rows skips rows. "
            "--window-step cuts a long recording into windows.",
        )
    if above:
        notes.say(f"A table's numbers start on line {rows[0].line} (--header-rows).")
    if others := [str(n + 1) for n in sorted(set(range(width)) - set(columns))]:
        notes.say(f"These columns of a table are left out: {', '.join(others)} (--columns).")
    if named:
        return numbers, []
    timed = [column for column in columns if _TIME_HEADING.search(header.cell(column))]
    if timed or _starts_with_clock(numbers):
        raise InputError(
            f"Column {(timed or columns)[0] + 1} of {source} looks like a time or a count.",
            "Name the columns that the model takes with --columns, such as ax,ay,az or 2-4.",
        )
    return numbers, [header.cell(column) for column in columns if header.cells]


def _is_one_column(lines: list[str], widths: set[int], options: Preprocessing, source: str) -> bool:
    """A spreadsheet writes no separator for a single column, so commas may be decimal marks."""
    filled = [line.strip() for line in lines if line.strip()[:2] not in ("", "# ")]
    body = list(itertools.dropwhile(_is_word, filled))
    has_marks = any("," in line for line in body) and all(is_number(n, "comma") for n in body)
    commas = ["," in line for line in filled[-len(body) - 1 :]]
    has_two_headings = len(commas) > len(body) and commas[0]
    if not has_marks or options.decimal or options.columns or has_two_headings:
        return has_marks and options.decimal == "comma"
    if all(commas) != (2 in widths):
        raise InputError(
            f"The commas in {source} could be decimal marks, or separate two columns.",
            "Add --decimal comma or --decimal point.",
        )
    return not all(commas)


def _is_word(cell: str) -> bool:
    return bool(re.match(r"[^-+.,\d]*?[^\W\d]", cell)) and not is_missing(cell)


def _counts(cells: Sequence[str], firsts: Sequence[int] = (0, 1)) -> bool:
    runs = ([str(first + step) for step in range(len(cells))] for first in firsts)
    return len(cells) > 1 and list(cells) in runs


def _count_header_rows(rows: list[Row], source: str) -> int:
    """A row that could be a damaged sample is data, so that it is reported and not skipped."""
    count = 0
    for place, row in enumerate(rows):
        cells, last = [cell for cell in row.cells if cell], rows[-1].cells
        numbers, words = sum(map(is_number, cells)), list(filter(_is_word, cells))
        if len(cells) < sum(map(is_number, last)):
            is_title = not (count or is_number(cells[0]) or is_missing(cells[0]))
            if is_title and 2 * numbers < len(last):
                continue
        is_repeat = len(words) > len(set(words)) == 1
        is_names = not (numbers or is_repeat) and 2 * len(words) > len(cells)
        is_numbered = row.cells[0].casefold() in _INDEX_HEADINGS and _counts(row.cells[1:])
        if is_names or is_numbered:
            count = place + 1
        # pandas numbers the columns that have no names from 0.
        elif not count and row != rows[-1] and len(cells) > 2 and _counts(row.cells, [0]):
            raise _maybe_column_numbers(row, place, source)
        else:
            return place
    return len(rows)


def _require_no_column_numbers(first: Row, source: str) -> None:
    """A log may have any length, so a row too many would not show."""
    if list(first.cells) == [str(column) for column in range(len(first.cells))]:
        raise _maybe_column_numbers(first, 0, source)


def _maybe_column_numbers(row: Row, place: int, source: str) -> InputError:
    return InputError(
        f"Line {row.line} of {source} could be a sample or column numbers.",
        f"Add --header-rows {place} or --header-rows {place + 1}.",
    )


def _input_columns(rows: list[Row], header: Row, width: int, widths: set[int]) -> list[int]:
    """Leaves out classes, an index, a spare time, and columns with no number in them."""

    def has_readings(column: int) -> bool:
        cells = [cell for row in rows if (cell := row.cell(column))]
        if not cells:
            return bool(header.cell(column))
        return any(map(is_number, cells)) or all(map(is_missing, cells))

    found = list(filter(has_readings, range(width))) or [0]
    columns = [column for column in found if header.cell(column) not in CLASS_HEADINGS] or found
    untimed = [column for column in columns if not _TIME_HEADING.search(header.cell(column))]
    columns = untimed if len(columns) not in widths and len(untimed) in widths else columns
    is_headed = bool(header.cells) and header.cell(columns[0]) in _INDEX_HEADINGS
    is_spare = len(columns) not in widths and _counts([row.cell(columns[0]) for row in rows])
    return columns[1:] if len(columns) > 1 and (is_headed or is_spare) else columns


def _named(name: str, header: Row, width: int, source: str) -> Sequence[int]:
    if named := [column for column, cell in enumerate(header.cells) if cell == name.casefold()]:
        return named
    if span := re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", name):
        first, last = int(span[1]), int(span[2] or span[1])
        if 1 <= first <= last <= width:
            return range(first - 1, last)
    raise InputError(
        f"There is no column {name!r} in {source}, which has {width}.",
        "Give headings, numbers from 1, or ranges such as 2-65.",
    )


def _require_no_gaps(rows: list[Row], rows_per_sample: int, width: int, source: str) -> None:
    """A blank row may part two samples. Anywhere else, it is a reading that is missing."""
    for place, (row, following) in enumerate(itertools.pairwise(rows), 1):
        if following.follows_blank and (place % rows_per_sample or rows_per_sample == width == 1):
            raise InputError(
                f"Line {row.line + 1} of {source} is empty, so later readings would shift.",
                "Fill it in, or delete the line if no reading is missing.",
            )


def _starts_with_clock(numbers: Array) -> bool:
    """Whether the first column, unlike some other, rises as a time or a count does."""
    steps = np.diff(numbers, axis=0)
    rises = np.asarray((steps > 0).all(axis=0))
    is_even = len(steps) > 1 and np.allclose(steps[:, 0], steps[0, 0])
    is_late = numbers[:, 0].min() >= _UNIX_TIME > np.abs(numbers[:, 1:]).max(initial=0) > 0
    return bool(is_late or (rises[0] and not rises.all() and (is_even or len(steps) >= _LONG_RISE)))
