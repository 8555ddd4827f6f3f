"""Refuses an image that is too big for its board."""

from dataclasses import dataclass

from mcutool.board import Board, board_names, load_board
from mcutool.errors import DoesNotFitError, FlashOverflowError


@dataclass(frozen=True)
class Footprint:
    flash_bytes: int
    ram_bytes: int
    """Statics and the reserved stack."""
    is_lower_bound: bool = False

    def fits(self, board: Board) -> bool:
        return self.flash_bytes <= board.image_room and self.ram_bytes <= board.ram.size


def check_fit(need: Footprint, board: Board) -> None:
    if need.fits(board):
        return
    at_least = "at least " if need.is_lower_bound else ""
    shortages = [
        f"it needs {at_least}{needed:,} bytes of {memory}, and the board has {room:,}"
        for memory, needed, room in (
            ("flash", need.flash_bytes, board.image_room),
            ("RAM", need.ram_bytes, board.ram.size),
        )
        if needed > room
    ]
    cause = f"The model does not fit {board.name}: {'; '.join(shortages)}."
    if need.flash_bytes > board.image_room:
        raise FlashOverflowError(cause, remedy_for(need, board))
    raise DoesNotFitError(cause, remedy_for(need, board))


def remedy_for(need: Footprint, board: Board) -> str:
    others = sorted(
        map(load_board, board_names()),
        key=lambda other: (other.chip != board.chip, other.programming is None, -other.ram.size),
    )
    larger = [other.name for other in others if need.fits(other)]
    shrink = "make the model smaller, with fewer channels or with int8 in place of float"
    if larger:
        return f"Use --board {larger[0]}, which has room for that, or {shrink}."
    return f"No board that mcutool knows has room for that, so {shrink}."
