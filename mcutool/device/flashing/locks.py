"""What may be done to a locked chip, and what keeps a Nordic chip from locking itself again."""

from pyocd.coresight.coresight_target import CoreSightTarget
from pyocd.target.family.target_nRF52 import NRF52
from pyocd.target.family.target_nRF91 import NRF91

from mcutool.support.errors import BoardError
from mcutool.targets.board import Board

_UICR_APPROTECT = 0x1000_1208
_UICR_PSELRESET = (0x1000_1200, 0x1000_1204)
_RESET_PINS = {
    **dict.fromkeys(("nrf52805", "nrf52810", "nrf52811", "nrf52832"), 21),
    **dict.fromkeys(("nrf52820", "nrf52833", "nrf52840"), 18),
}
_HW_DISABLED = 0x5A
_NRF91_UICR_LOCKS, _NRF91_HW_UNPROTECTED = (0x00FF_8000, 0x00FF_802C), 0x50FA_50FA
ERASED_WORD = 0xFFFF_FFFF


def check_may_erase(board: Board, recover: bool) -> None:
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


def keep_unlocked(target: CoreSightTarget) -> None:
    """Disables APPROTECT in UICR, as the start-up code expects. An older nRF52 would lock."""
    is_recent = isinstance(target, NRF52) and target.hardened_approtect
    if is_recent and target.read32(_UICR_APPROTECT) & 0xFF != _HW_DISABLED:
        target.write_uicr(_UICR_APPROTECT, _HW_DISABLED)  # As image data, it would erase UICR.
    if isinstance(target, NRF91) and target.has_hardened_approtect:
        for address in _NRF91_UICR_LOCKS:
            if target.read32(address) == ERASED_WORD:
                target.write_uicr(address, _NRF91_HW_UNPROTECTED)


def restore_pin_reset(target: CoreSightTarget, chip: str) -> None:
    """Unlocking erased UICR, which a locked chip lets no one read first. Each part has one pin."""
    for address in _UICR_PSELRESET:
        target.write_uicr(address, _RESET_PINS[chip])
