"""Finds a bootloader or a radio stack in flash, before an image is written over it."""

import re
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from mcutool.device.harness.mailbox import IMAGE_MARK, IMAGE_MARK_INDEX
from mcutool.support.errors import BoardError
from mcutool.targets.board import Board
from mcutool.targets.board.families import vectors_offset

Read = Callable[[int, int], bytes]
"""Gives so many bytes from an address. What the chip refuses to show reads as erased."""

# From nrf_sdm.h and nrf_mbr.h of Nordic's SoftDevices.
_MBR_BYTES, _SOFTDEVICE_INFO, _SOFTDEVICE_MAGIC = 0x1000, 0x3004, 0x51B1_E5DB
_BOOTLOADER_POINTERS = 0xFF8, 0x1000_1014
_MCUBOOT_HEADER_MAGIC = 0x96F3_B83D

_STEP = 1024
_FURTHEST_APPLICATION = 256 * 1024
_TEXT_BYTES = 64 * 1024
_BOOTLOADER_TEXT = re.compile(rb"boot ?loader|mcuboot|INFO_UF2|Arduino:XYZ", re.IGNORECASE)
_PERIPHERALS = 0x4000_0000


@dataclass(frozen=True)
class _Resident:
    description: str
    start: int
    end: int | None = None
    """None where nothing shows it."""


def check_nothing_is_lost(read: Read, board: Board, flash: range, erased: range) -> None:
    """`flash` is the chip's, of which a board may claim less. `erased` has whole sectors."""
    for found in _residents(read, board, flash):
        shared = range(max(found.start, erased.start), min(found.end or flash.stop, erased.stop))
        if any(not _is_blank(read(at, _STEP)) for at in shared[::_STEP]):
            raise BoardError(
                f"The image would overwrite {found.description}. Nothing was changed.",
                f"{_way_to_keep(found, board)} To replace it, add --overwrite-bootloader.",
            )


def _way_to_keep(found: _Resident, board: Board) -> str:
    if found.start > board.image_origin:
        return "To keep it, use a smaller model."
    offset = f"= {found.end - board.flash.origin:#x}" if found.end else "set past its end"
    return f"To keep it, use a board file with application_offset {offset}."


def _residents(read: Read, board: Board, flash: range) -> Iterator[_Resident]:
    # What an image of mcutool's has replaced may have left traces further on.
    mark = flash.start + vectors_offset(board) + 4 * IMAGE_MARK_INDEX
    if _words(read, mark, 1) == (IMAGE_MARK,):
        return
    if board.programming and board.programming.target.startswith(("nrf51", "nrf52")):
        yield from _nordic(read, flash)
    if _starts_program(read, flash.start + vectors_offset(board), flash):
        yield from _at_start(read, board, flash)


def _nordic(read: Read, flash: range) -> Iterator[_Resident]:
    magic, end = _words(read, _SOFTDEVICE_INFO, 2)
    if magic == _SOFTDEVICE_MAGIC:
        yield _Resident("a SoftDevice, Nordic's radio stack", 0, end if end in flash else None)
    for pointer in _BOOTLOADER_POINTERS:
        (start,) = _words(read, pointer, 1)
        if start in flash[_MBR_BYTES::_STEP] and _starts_program(read, start, flash):
            bootloader = f"the bootloader at {start:#x}"
            yield _Resident(f"the master boot record, which starts {bootloader}", 0, _MBR_BYTES)
            yield _Resident(bootloader, start, flash.stop)


def _at_start(read: Read, board: Board, flash: range) -> Iterator[_Resident]:
    """The first program in flash is a bootloader if another follows it, or if it says so."""
    for start in flash[_STEP : _FURTHEST_APPLICATION + 1 : _STEP]:
        if _starts_program(read, start, flash):
            reason = f"a second program starts at {start:#x}"
            yield _Resident(f"what looks like a bootloader: {reason}", flash.start, start)
            return
    if board.application_offset:
        return  # Only the board file knows where it ends.
    content = b"".join(read(at, _STEP) for at in flash[:_TEXT_BYTES:_STEP])
    # USB descriptors have their text as UTF-16.
    if found := _BOOTLOADER_TEXT.search(content.replace(b"\0", b"")):
        reason = f"it holds the text {found[0].decode()!r}"
        yield _Resident(f"what looks like a bootloader: {reason}", flash.start)


def _starts_program(read: Read, address: int, flash: range) -> bool:
    """Whether there is MCUboot's header, or a vector table whose code follows it."""
    stack_top, reset, *handlers = _words(read, address, 4)
    if stack_top == _MCUBOOT_HEADER_MAGIC:
        return True
    is_stack = stack_top % 4 == 0 and 0 < stack_top < _PERIPHERALS and stack_top not in flash
    # The smallest bootloaders leave out the handlers, and others move theirs to RAM.
    has_handlers = address == flash.start or all(each % 2 for each in handlers)
    return is_stack and reset % 2 == 1 and address < reset < flash.stop and has_handlers


def _words(read: Read, address: int, count: int) -> tuple[int, ...]:
    return struct.unpack(f"<{count}I", read(address, 4 * count))


def _is_blank(content: bytes) -> bool:
    return set(content) in ({0x00}, {0xFF})
