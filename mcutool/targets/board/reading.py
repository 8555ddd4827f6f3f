"""Turns a board.toml into a Board, or says all that is wrong with it."""

import difflib
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, get_args

from pydantic import TypeAdapter, ValidationError

from mcutool.support.errors import UsageError
from mcutool.targets.board import model
from mcutool.targets.board.model import FORMAT, Board
from mcutool.targets.board.rules import find_faults

_VALIDATOR = TypeAdapter(Board)
_NOT_KEYS = ("name", "folder", "own_driver")
_KEYS = {field.name: field.type for field in fields(Board) if field.name not in _NOT_KEYS}
# By the key, the pattern that failed, or else the kind of error.
_EXPECTED = {
    **dict.fromkeys(("uart.tx_pin", "uart.rx_pin"), 'a pin\'s name, such as "P0.06" or "PD8"'),
    model.NAME_PATTERN: "a name of letters, digits, dots and dashes",
    model.USB_ID_PATTERN: 'a vendor and a product in hexadecimal, such as "0d28:0204"',
    model.SETTING_PATTERN: 'of the form "device.property=value"',
    model.PLATFORM_PATTERN: 'a relative path, such as "platforms/cpus/stm32h753.repl"',
    "int_type": "a whole number without quotes, such as 115_200 or 0x1_0000",
    "bool_type": "true or false, without quotes",
    "string_type": "text in quotes",
    "tuple_type": "a list in square brackets",
    "dataclass_type": "a table, under its name in square brackets",
}


def read_board(file: Path) -> Board:
    table, folder = _parse(file), file.parent.resolve()
    faults = [_unknown(key) for key in _NOT_KEYS if table.pop(key, None) is not None]
    try:
        board = _VALIDATOR.validate_python(table)
    except ValidationError as error:
        raise _invalid(file, [*faults, *_describe(error)]) from error
    driver = folder / f"{board.chip}.c"
    own_driver = driver if driver.is_file() else None
    board = replace(
        board, name=folder.name, folder=folder, chip=board.chip.lower(), own_driver=own_driver
    )
    if faults := [*faults, *find_faults(board)]:
        raise _invalid(file, faults)
    return board


def _parse(file: Path) -> dict[str, Any]:
    try:
        table = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UsageError(f"{file} cannot be read: {error.strerror}.", "Check the file.") from error
    except UnicodeDecodeError as error:
        raise UsageError(f"{file} is not UTF-8 text.", "Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise UsageError(
            f"{file} is not valid TOML: {error}.",
            "Correct that line. Use plain spaces and quotes, and numbers with no unit or commas.",
        ) from error
    # Before the keys, which a newer format may have changed.
    if isinstance(version := table.get("format"), int) and version > FORMAT:
        raise UsageError(
            f"{file} is in format {version}, and this mcutool reads up to {FORMAT}.",
            "Install a newer mcutool.",
        )
    return table


def _describe(failure: ValidationError) -> Iterator[str]:
    for error in failure.errors():
        place, kind = [part for part in error["loc"] if isinstance(part, str)], error["type"]
        key = ".".join(place)
        if kind == "missing":
            yield f"{key} is missing."
        elif kind == "unexpected_keyword_argument":
            yield _unknown(*place)
        elif kind == "value_error":
            yield f"{key} {error['ctx']['error']}."
        else:
            reason = key if key in _EXPECTED else error.get("ctx", {}).get("pattern", kind)
            wanted = _EXPECTED.get(reason, f"to {error['msg'].partition('should ')[2]}")
            yield f"{key} has {error['input']!r}, and needs {wanted}."


def _unknown(*place: str) -> str:
    *tables, key = place
    fault, known = f"{'.'.join(place)} is not a known key.", list(_KEYS)
    if tables:
        if key in known:
            return f"{fault} Move {key} to the top, above the first table."
        table: Any = (get_args(_KEYS[tables[0]]) or [_KEYS[tables[0]]])[0]
        known = [field.name for field in fields(table)]
    if nearest := difflib.get_close_matches(key.lower(), known, n=1):
        return f"{fault} Did you mean {nearest[0]}?"
    return f"{fault} The keys there are {', '.join(known)}."


def _invalid(file: Path, faults: Iterable[str]) -> UsageError:
    return UsageError(
        "\n  ".join([f"{file} does not describe a usable board:", *faults]),
        "Correct the file. mcutool's docs/own-board.md explains each key.",
    )
