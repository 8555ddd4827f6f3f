"""Checks the sectors that an image would take, before any is erased."""

from pyocd.core.exceptions import TransferFaultError
from pyocd.coresight.coresight_target import CoreSightTarget

from mcutool.device.flashing import bootloaders
from mcutool.support.errors import UsageError
from mcutool.targets.board import Board

_SLOT_ALIGNMENT = 4096


def check_in_flash(target: CoreSightTarget, board: Board, size: int) -> None:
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


def check_for_bootloaders(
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


def check_offset(target: CoreSightTarget, board: Board) -> None:
    sector = _sector_at(target, board.image_origin)
    if sector.start != board.image_origin:
        raise UsageError(
            f"The application offset {board.application_offset:#x} is inside a flash sector, so "
            "erasing for the image would damage what lies below it.",
            f"Make it a multiple of {len(sector):#x} in {board.name}'s board.toml.",
        )
