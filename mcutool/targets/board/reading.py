"""Turns a board.toml into a Board, or says all that is wrong with it."""

import tomllib
from collections.abc import Iterable
from pathlib import Path

from pydantic import ValidationError

from mcutool.support.errors import UsageError
from mcutool.targets.board.chips import pin_number
from mcutool.targets.board.facts import Board, Programming, Qemu, Region, Uart, UsbId
from mcutool.targets.board.rules import find_faults
from mcutool.targets.board.schema import FORMAT, BoardFile, describe
from mcutool.targets.cpu import find_cpu


def read_board(file: Path) -> Board:
    given, folder = _parse(file), file.parent.resolve()
    own_driver = folder / f"{given.chip}.c"
    has_own_driver = own_driver.is_file()
    if faults := list(find_faults(given, has_own_driver)):
        raise _invalid(file, faults)
    uart, qemu, programming = given.uart, given.qemu, given.programming
    return Board(
        name=folder.name,
        description=given.description,
        checked=given.checked,
        chip=given.chip.lower(),
        own_driver=own_driver if has_own_driver else None,
        cpu=find_cpu(given.cpu),
        fpu=given.fpu,
        clock_hz=given.clock_hz,
        flash=Region(given.flash.origin, given.flash.size),
        ram=Region(given.ram.origin, given.ram.size),
        application_offset=given.application_offset,
        stack_bytes=given.stack_bytes,
        uart=Uart(
            uart.baud,
            pin_number(uart.tx_pin),
            pin_number(uart.rx_pin),
            uart.address,
            uart.interrupt,
            uart.clock_hz,
        ),
        usb_ids=tuple(map(UsbId.parse, given.usb_ids)),
        qemu=(
            Qemu(qemu.machine, tuple(qemu.globals), qemu.serial, qemu.flash_bytes, qemu.ram_bytes)
            if qemu
            else None
        ),
        programming=(
            Programming(programming.target, tuple(programming.parts), programming.pin_reset)
            if programming
            else None
        ),
    )


def _parse(file: Path) -> BoardFile:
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
            f"{file} is in format {version}, and this mcutool reads format {FORMAT}.",
            "Install a newer mcutool.",
        )
    try:
        return BoardFile.model_validate(table)
    except ValidationError as error:
        raise _invalid(file, describe(error)) from error


def _invalid(file: Path, faults: Iterable[str]) -> UsageError:
    return UsageError(
        "\n  ".join([f"{file} does not describe a usable board:", *faults]),
        "Correct the file. mcutool's docs/boards.md explains each key.",
    )
