"""Writes an image to a chip, reads it back and starts it."""

import contextlib
import logging
from collections.abc import Iterator

from pyocd.core.session import Session
from pyocd.core.target import Target
from pyocd.coresight.coresight_target import CoreSightTarget
from pyocd.flash.loader import MemoryLoader

from mcutool.device.flashing import chips, locks, sectors
from mcutool.device.flashing.request import Erasing, Programmed
from mcutool.device.flashing.session import FAILURES, LockedError, new_session, opened, reason
from mcutool.support.errors import BoardError, McutoolError
from mcutool.support.progress import report_progress
from mcutool.targets.board import Board

_READ_BYTES = 4096

_log = logging.getLogger("mcutool")


def program(board: Board, image: bytes, probe_id: str, erasing: Erasing) -> Programmed:
    """Erases only the sectors of the image, unless the chip is locked and may be recovered."""
    if chips.can_identify(board):
        if is_locked := _identify_chip(board, probe_id):
            locks.check_may_erase(board, erasing.recover)
        return _program(board, image, probe_id, erasing, is_locked)
    try:
        return _program(board, image, probe_id, erasing, is_locked=False)
    except LockedError:
        if not (erasing.recover or board.application_offset):
            raise
        locks.check_may_erase(board, erasing.recover)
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
    sectors.check_in_flash(target, board, len(image))
    with opened(session):
        with _resuming_if_refused(target):
            chip = chips.check_chip(target, board)
            sectors.check_offset(target, board)
            if not erasing.overwrite_bootloader:
                sectors.check_for_bootloaders(target, board, len(image), erasing.slot_bytes)
        if not chips.can_identify(board):
            _log.warning(
                f"mcutool cannot recognise the {chip}, so it checked only the chip's core."
            )
        try:
            target.reset_and_halt()  # The old firmware may have left interrupts or DMA running.
            locks.keep_unlocked(target)
            if is_locked and board.programming.pin_reset:
                locks.restore_pin_reset(target, chip)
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


def _write(session: Session, origin: int, image: bytes) -> None:
    stage = "Erasing"

    def start_programming(_: object) -> None:
        nonlocal stage
        stage = "Programming"

    session.subscribe(start_programming, Target.Event.PRE_FLASH_PROGRAM)
    loader = MemoryLoader(session, progress=lambda fraction: report_progress(stage, fraction))
    loader.add_data(origin, image)
    loader.commit()


def _read_back(target: CoreSightTarget, origin: int, image: bytes) -> None:
    """Verifies the write, which pyOCD does not do."""
    held = bytearray()
    while len(held) < len(image):
        size = min(_READ_BYTES, len(image) - len(held))
        held.extend(target.read_memory_block8(origin + len(held), size))
        report_progress("Reading back", len(held) / len(image))
    if wrong := [index for index, byte in enumerate(image) if held[index] != byte]:
        first = wrong[0]
        raise BoardError(
            f"Flash differs from the image in {len(wrong):,} of {len(image):,} bytes: "
            f"{origin + first:#010x} holds {held[first]:#04x} instead of {image[first]:#04x}.",
            "Check the board's power, and flash it again. If the same address fails, the flash "
            "there is worn or write-protected.",
        )


def _start(target: CoreSightTarget, board: Board) -> None:
    if board.application_offset and target.read32(board.flash.origin) == locks.ERASED_WORD:
        _log.warning(f"There is no bootloader to start the image at {board.image_origin:#x}.")
    target.reset()
    target.resume()
