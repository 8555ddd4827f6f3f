"""Writes an image to a chip, reads it back and starts it."""

import contextlib
import logging
from collections.abc import Iterator

from pyocd.core.exceptions import TransferFaultError
from pyocd.core.session import Session
from pyocd.core.target import Target
from pyocd.coresight.coresight_target import CoreSightTarget
from pyocd.flash.loader import MemoryLoader
from pyocd.target.family.target_nRF52 import NRF52
from pyocd.target.family.target_nRF91 import NRF91

from mcutool.device.flashing import bootloaders, chips
from mcutool.device.flashing.flasher import Erasing, Programmed
from mcutool.device.flashing.session import FAILURES, LockedError, new_session, opened, reason
from mcutool.support.errors import BoardError, McutoolError, UsageError
from mcutool.targets.board import Board

_UICR_APPROTECT = 0x1000_1208
_UICR_PSELRESET = (0x1000_1200, 0x1000_1204)
_RESET_PINS = {
    **dict.fromkeys(("nrf52805", "nrf52810", "nrf52811", "nrf52832"), 21),
    **dict.fromkeys(("nrf52820", "nrf52833", "nrf52840"), 18),
}
_HW_DISABLED = 0x5A
_NRF91_UICR_LOCKS, _NRF91_HW_UNPROTECTED = (0x00FF_8000, 0x00FF_802C), 0x50FA_50FA
_SLOT_ALIGNMENT = 4096
_ERASED_WORD = 0xFFFF_FFFF
_READ_BYTES = 4096

_log = logging.getLogger("mcutool")
_progress = logging.getLogger("mcutool.progress")


def program(board: Board, image: bytes, probe_id: str, erasing: Erasing) -> Programmed:
    """Erases only the sectors of the image, unless the chip is locked and may be recovered."""
    if chips.can_identify(board):
        if is_locked := _identify_chip(board, probe_id):
            _check_may_erase(board, erasing.recover)
        return _program(board, image, probe_id, erasing, is_locked)
    try:
        return _program(board, image, probe_id, erasing, is_locked=False)
    except LockedError:
        if not (erasing.recover or board.application_offset):
            raise
        _check_may_erase(board, erasing.recover)
    try:
        return _program(board, image, probe_id, erasing, is_locked=True)
    except LockedError as error:
        raise BoardError(
            f"pyOCD could not unlock the chip as a {board.name}.",
            "Check --board or --target, and --probe. If they are right, use its maker's tool.",
        ) from error


def _program(
    board: Board, image: bytes, probe_id: str, erasing: Erasing, is_locked: bool
) -> Programmed:
    assert board.programming is not None
    session = new_session(
        probe_id,
        board.programming.target,
        may_run_unlock_sequence=is_locked,
        auto_unlock=is_locked,
        # Resuming would also clear DEMCR, and so stop the cycle counter that the image starts.
        resume_on_disconnect=False,
    )
    target = session.target
    _check_in_flash(target, board, len(image))
    with opened(session):
        with _resuming_if_refused(target):
            chip = chips.check_chip(target, board)
            _check_offset(target, board)
            if not erasing.overwrite_bootloader:
                _check_for_bootloaders(target, board, len(image), erasing.slot_bytes)
        if not chips.can_identify(board):
            _log.warning(
                f"mcutool cannot recognise the {chip}, so it checked only the chip's core."
            )
        try:
            target.reset_and_halt()  # The old firmware may have left interrupts or DMA running.
            _keep_unlocked(target)
            if is_locked and board.programming.pin_reset:
                _restore_pin_reset(target, chip)
            _write(session, board.image_origin, image)
            _read_back(target, board.image_origin, image)
            _start(target, board)
        except FAILURES as error:
            raise BoardError(
                f"Flashing through the probe {probe_id} stopped part-way: {reason(error)}. "
                "The board may hold only part of the image.",
                "Check the cable and the board's power, and flash it again.",
            ) from error
    return Programmed(chip, recovered=is_locked)


def _identify_chip(board: Board, probe_id: str) -> bool:
    """Refuses a wrong chip before halting it or running a maker's routine. True if it is locked."""
    session = new_session(probe_id, "cortex_m", connect_mode="attach", allow_no_cores=True)
    with opened(session):
        if not chips.is_locked_nrf52(session.target):
            chips.check_chip(session.target, board)
            return False
    if not chips.takes_nrf52(board):
        raise chips.wrong_chip("a locked nRF52", board)
    return True


@contextlib.contextmanager
def _resuming_if_refused(target: CoreSightTarget) -> Iterator[None]:
    """Connecting halted the firmware that is to stay."""
    try:
        yield
    except McutoolError:
        for core in target.cores.values():
            core.resume()
        raise


def _check_may_erase(board: Board, recover: bool) -> None:
    locked = "The chip is locked, and only erasing all of it unlocks it."
    if board.application_offset:
        raise BoardError(
            f"{locked} That would remove the bootloader below {board.image_origin:#x}, which "
            "mcutool never touches.",
            "Erase the chip and restore its bootloader with the board maker's tools.",
        )
    if not recover:
        raise BoardError(
            f"{locked} A recent nRF52 locks itself unless its firmware keeps it open, so a new "
            "kit may be locked too. Nothing was changed.",
            "Add --recover to erase everything on it, including any bootloader, keys and settings.",
        )


def _check_in_flash(target: CoreSightTarget, board: Board, size: int) -> None:
    """pyOCD would write to RAM as readily."""
    address = board.image_origin
    while address < board.image_origin + size:
        region = target.memory_map.get_region_for_address(address)
        if region is None or not region.is_flash:
            raise UsageError(
                f"The image reaches {address:#010x}, where the {target.part_number} has no flash.",
                f"Correct the flash or the programming target in {board.name}'s board.toml.",
            )
        address = region.end + 1


def _sector_at(target: CoreSightTarget, address: int) -> range:
    region = target.memory_map.get_region_for_address(address)
    if region.flash is None:
        raise UsageError(
            f"pyOCD has no algorithm for the flash of the {target.part_number} at {address:#010x}.",
            "Write firmware.hex from `mcutool build` with its maker's tool, and add --no-flash.",
        )
    sector = region.flash.get_sector_info(address)
    return range(sector.base_addr, sector.base_addr + sector.size)


def _check_for_bootloaders(
    target: CoreSightTarget, board: Board, size: int, slot_bytes: int
) -> None:
    def read(address: int, count: int) -> bytes:
        try:
            return bytes(target.read_memory_block8(address, count))
        except TransferFaultError:  # Flash with ECC may fault where it is erased.
            return b"\xff" * count

    memories = target.memory_map
    start = end = memories.get_region_for_address(board.image_origin).start
    while (region := memories.get_region_for_address(start - 1)) and region.is_flash:
        start = region.start
    while (region := memories.get_region_for_address(end)) and region.is_flash:
        end = region.end + 1
    reach = board.image_origin + size
    if slot_bytes:
        reach = min(reach + -reach % _SLOT_ALIGNMENT + slot_bytes, board.flash.end, end)
    erased = range(board.image_origin, _sector_at(target, reach - 1).stop)
    bootloaders.check_nothing_is_lost(read, board, range(start, end), erased)


def _check_offset(target: CoreSightTarget, board: Board) -> None:
    sector = _sector_at(target, board.image_origin)
    if sector.start != board.image_origin:
        raise UsageError(
            f"The application offset {board.application_offset:#x} is inside a flash sector, so "
            "erasing for the image would damage what lies below it.",
            f"Make it a multiple of {len(sector):#x} in {board.name}'s board.toml.",
        )


def _keep_unlocked(target: CoreSightTarget) -> None:
    """Disables APPROTECT in UICR, as the start-up code expects. An older nRF52 would lock."""
    is_recent = isinstance(target, NRF52) and target.hardened_approtect
    if is_recent and target.read32(_UICR_APPROTECT) & 0xFF != _HW_DISABLED:
        target.write_uicr(_UICR_APPROTECT, _HW_DISABLED)  # As image data, it would erase UICR.
    if isinstance(target, NRF91) and target.has_hardened_approtect:
        for address in _NRF91_UICR_LOCKS:
            if target.read32(address) == _ERASED_WORD:
                target.write_uicr(address, _NRF91_HW_UNPROTECTED)


def _restore_pin_reset(target: CoreSightTarget, chip: str) -> None:
    """Unlocking erased UICR, which a locked chip lets no one read first. Each part has one pin."""
    for address in _UICR_PSELRESET:
        target.write_uicr(address, _RESET_PINS[chip])


def _write(session: Session, origin: int, image: bytes) -> None:
    stage = "Erasing"

    def start_programming(_: object) -> None:
        nonlocal stage
        stage = "Programming"

    session.subscribe(start_programming, Target.Event.PRE_FLASH_PROGRAM)
    loader = MemoryLoader(session, progress=lambda fraction: _report(stage, fraction))
    loader.add_data(origin, image)
    loader.commit()


def _read_back(target: CoreSightTarget, origin: int, image: bytes) -> None:
    """Verifies the write, which pyOCD does not do."""
    held = bytearray()
    while len(held) < len(image):
        size = min(_READ_BYTES, len(image) - len(held))
        held.extend(target.read_memory_block8(origin + len(held), size))
        _report("Reading back", len(held) / len(image))
    if wrong := [index for index, byte in enumerate(image) if held[index] != byte]:
        first = wrong[0]
        raise BoardError(
            f"Flash differs from the image in {len(wrong):,} of {len(image):,} bytes: "
            f"{origin + first:#010x} holds {held[first]:#04x} instead of {image[first]:#04x}.",
            "Check the board's power, and flash it again. If the same address fails, the flash "
            "there is worn or write-protected.",
        )


def _start(target: CoreSightTarget, board: Board) -> None:
    if board.application_offset and target.read32(board.flash.origin) == _ERASED_WORD:
        _log.warning(f"There is no bootloader to start the image at {board.image_origin:#x}.")
    target.reset()
    target.resume()


def _report(stage: str, fraction: float) -> None:
    _progress.info(stage, extra={"fraction": fraction})
