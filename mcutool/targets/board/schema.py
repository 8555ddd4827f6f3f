"""The keys of a board.toml and their types, and how to word a breach of them."""

import difflib
from collections.abc import Iterator, Sequence
from typing import Annotated, get_args

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError

FORMAT = 1

_Word = Annotated[int, Field(ge=0, le=0xFFFF_FFFF)]
_Amount = Annotated[int, Field(gt=0, le=0xFFFF_FFFF)]

_NAME, _USB_ID = r"^[A-Za-z0-9][\w.-]*$", r"^[0-9A-Fa-f]{4}:[0-9A-Fa-f]{4}$"
_SETTING = r"^[\w.-]+=[\w.-]+$"
_Name = Annotated[str, StringConstraints(pattern=_NAME, max_length=64)]
_AnyCaseName = Annotated[_Name, StringConstraints(to_lower=True)]

# By the key, the pattern that failed, or else the kind of error.
_EXPECTED = {
    **dict.fromkeys(("uart.tx_pin", "uart.rx_pin"), 'a pin\'s name, such as "P0.06" or "PD8"'),
    _NAME: "a name of letters, digits, dots and dashes",
    _USB_ID: 'a vendor and a product in hexadecimal, such as "0d28:0204"',
    _SETTING: 'of the form "device.property=value"',
    "int_type": "a whole number without quotes, such as 115_200 or 0x1_0000",
    "bool_type": "true or false, without quotes",
    "string_type": "text in quotes",
    "list_type": "a list in square brackets",
    "model_type": "a table, under its name in square brackets",
}


class _Table(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", frozen=True)


class RegionTable(_Table):
    origin: _Word
    size: _Amount


class UartTable(_Table):
    baud: _Amount
    tx_pin: str | None = None
    rx_pin: str | None = None
    address: _Word | None = None
    interrupt: Annotated[int, Field(ge=0, lt=480)] | None = None
    clock_hz: _Amount | None = None


class QemuTable(_Table):
    machine: _Name
    globals: list[Annotated[str, StringConstraints(pattern=_SETTING)]] = []
    serial: Annotated[int, Field(ge=0, lt=16)] = 0
    flash_bytes: _Amount | None = None
    ram_bytes: _Amount | None = None


class ProgrammingTable(_Table):
    target: _AnyCaseName
    parts: list[_AnyCaseName] = []
    pin_reset: bool = False


class BoardFile(_Table):
    format: Annotated[int, Field(ge=FORMAT)]
    description: str = ""
    checked: str = ""
    chip: _Name
    cpu: _AnyCaseName
    fpu: _AnyCaseName | None = None
    clock_hz: _Amount
    stack_bytes: _Amount = 2048
    application_offset: _Word = 0
    usb_ids: list[Annotated[str, StringConstraints(pattern=_USB_ID)]] = []
    flash: RegionTable
    ram: RegionTable
    uart: UartTable
    qemu: QemuTable | None = None
    programming: ProgrammingTable | None = None


def describe(failure: ValidationError) -> Iterator[str]:
    """A sentence for each fault."""
    for error in failure.errors():
        place, kind = error["loc"], error["type"]
        key = ".".join(part for part in place if isinstance(part, str))
        if kind == "missing":
            yield f"{key} is missing."
        elif kind == "extra_forbidden":
            yield f"{key} is not a known key. {_hint(list(map(str, place)))}"
        else:
            reason = key if key in _EXPECTED else error.get("ctx", {}).get("pattern", kind)
            wanted = _EXPECTED.get(reason, f"to {error['msg'].partition('should ')[2]}")
            yield f"{key} has {error['input']!r}, and needs {wanted}."


def _hint(place: Sequence[str]) -> str:
    *tables, key = place
    table: type[BaseModel] = BoardFile
    if tables:
        if key in BoardFile.model_fields:
            return f"Move {key} to the top, above the first table."
        annotation = BoardFile.model_fields[tables[0]].annotation
        table, *_ = get_args(annotation) or (annotation,)
    if nearest := difflib.get_close_matches(key.lower(), table.model_fields, n=1):
        return f"Did you mean {nearest[0]}?"
    return f"The keys there are {', '.join(table.model_fields)}."
