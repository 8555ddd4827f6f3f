"""Copies an image to the drive that an RP2040's boot ROM shows. It needs no probe."""

import contextlib
import os
import re
import string
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

import serial

from mcutool.device.flashing.probes import usual_name
from mcutool.device.harness import find_ports
from mcutool.device.toolchain.firmware import UF2, Firmware
from mcutool.support.errors import BoardError, UsageError
from mcutool.targets.board import Board

_T = TypeVar("_T")

_INFO, _BOARD_ID = "INFO_UF2.TXT", b"Board-ID: RPI-RP2"
_BOOT_ROM_BAUD = 1200
"""At this rate, mcutool's image and the Pico SDK's programs restart as a drive."""
_MOUNTS = Path("/proc/self/mounts")
_WAIT_SECONDS, _POLL_SECONDS = 20.0, 0.1
_SETTLE_SECONDS = 0.5
"""A port is listed a little before the system lets users open it."""
_HOLD_BOOTSEL = (
    "Hold the board's BOOTSEL button while you plug it in, with a cable that carries data."
)
_MOUNT = "If your system does not mount the drive RPI-RP2 by itself, mount it."


class Copied(NamedTuple):
    drive: Path
    ports: tuple[str, ...]
    """Those that appeared when the image started."""


def find_drives() -> list[Path]:
    return [volume for volume in _volumes() if _is_boot_rom(volume)]


def refuse_probe_options(board: Board, probe: str | None, recover: bool) -> None:
    if probe is not None or recover:
        raise UsageError(
            f"The {board.name} is flashed through its drive, with no probe and no lock.",
            "Leave out --probe and --recover. To use a debug probe, give --target rp2040.",
        )


def listed_port(board: Board, port: str) -> str | None:
    """This computer's name for `port`, if that has the board's USB ids."""
    wanted = usual_name(port)
    return next((each for each in find_ports(board) if usual_name(each) == wanted), None)


def copy_to_drive(firmware: Firmware, port: str | None = None) -> Copied:
    """To the board on `port`, or else the one that is a drive, or else the only one."""
    board = firmware.board
    ports, drives = find_ports(board), find_drives()
    if port is None and drives:
        drive = _only(drives)
    elif port or ports:
        port = port or _only(ports)
        drive = _restart_as_drive(port, drives)
    else:
        raise BoardError(
            f"No {board.name} board is attached, as a drive or as a serial port.",
            f"{_HOLD_BOOTSEL} {_MOUNT} Without a board, use `mcutool test --on emulator`.",
        )
    failure = _write(drive / UF2, firmware.files[UF2])
    others = set(ports) - {port}
    if appeared := _await(lambda: [each for each in find_ports(board) if each not in others]):
        time.sleep(_SETTLE_SECONDS)
        return Copied(drive, tuple(appeared))
    raise BoardError(
        f"The image could not be copied to {drive}: {failure.strerror}."
        if failure
        else f"The image was copied to {drive}, but no serial port appeared.",
        f"Check that you may write to that drive. {_HOLD_BOOTSEL} Then try again.",
    )


def _restart_as_drive(port: str, others: Sequence[Path]) -> Path:
    failure = ""
    try:
        serial.Serial(port, _BOOT_ROM_BAUD, exclusive=True).close()
    except OSError as error:  # The board may leave the bus before the port has finished opening.
        failure = f" Opening the port failed: {error}."
    if appeared := _await(lambda: [each for each in find_drives() if each not in others]):
        return _only(appeared)
    raise BoardError(
        f"The board on {port} did not come back as a drive in {_WAIT_SECONDS:g} s.{failure}",
        f"{_MOUNT} If there is none: {_HOLD_BOOTSEL} Then try again, without --port.",
    )


def _write(file: Path, content: bytes) -> OSError | None:
    """The drive vanishes with the last block, so an error need not mean that the copy failed."""
    try:
        with file.open("wb") as opened:
            opened.write(content)
            opened.flush()
            os.fsync(opened.fileno())
    except OSError as error:
        return error
    return None


def _only(found: Sequence[_T]) -> _T:
    if len(found) > 1:
        raise UsageError(
            f"Several boards could be meant: {', '.join(map(str, found))}.",
            "Unplug all but one. Or, where the command takes it, name one with --port.",
        )
    return found[0]


def _await(look: Callable[[], list[_T]]) -> list[_T]:
    deadline = time.monotonic() + _WAIT_SECONDS
    while not (found := look()) and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
    return found


def _is_boot_rom(volume: Path) -> bool:
    try:
        return _BOARD_ID in (volume / _INFO).read_bytes().splitlines()
    except OSError:
        return False


def _volumes() -> list[Path]:
    if sys.platform == "win32":
        return [Path(f"{letter}:/") for letter in string.ascii_uppercase[3:]]
    with contextlib.suppress(OSError):
        mounts = (line.split() for line in _MOUNTS.read_bytes().splitlines())
        return [_unescaped(folder) for _, folder, kind, *_ in mounts if kind in (b"vfat", b"msdos")]
    return sorted(Path("/Volumes").glob("*"))


def _unescaped(folder: bytes) -> Path:
    """Linux lists a space in octal."""
    return Path(os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda m: bytes([int(m[1], 8)]), folder)))
