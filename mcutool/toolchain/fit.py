"""Refuses what is too big for its board, and says what takes the room."""

from collections.abc import Iterable
from dataclasses import dataclass

from mcutool.board import Board, board_names, load_board
from mcutool.errors import DoesNotFitError, FlashOverflowError
from mcutool.plan import Plan
from mcutool.plan.usage import flash_usage, ram_usage


@dataclass(frozen=True)
class Footprint:
    flash_bytes: int
    ram_bytes: int
    """Statics and the reserved stack."""
    is_lower_bound: bool = False

    def fits(self, board: Board) -> bool:
        return self.flash_bytes <= board.image_room and self.ram_bytes <= board.ram.size


def check_fit(need: Footprint, board: Board, plan: Plan | None = None) -> None:
    """`plan` is that of the model which has this need."""
    if need.fits(board):
        return
    at_least = "at least " if need.is_lower_bound else ""
    others = "padding" if need.is_lower_bound else "code and the test runner"
    memories = (
        ("flash", need.flash_bytes, board.image_room, flash_usage, others),
        ("RAM", need.ram_bytes, board.ram.size, ram_usage, "the stack and the test runner"),
    )
    shortages, details = [], []
    advice: list[str] = []
    for memory, needed, room, usage_of, rest in memories:
        if needed > room:
            shortages.append(
                f"it needs {at_least}{needed:,} bytes of {memory}, and the board has {room:,}"
            )
            if plan:
                usage = usage_of(plan)
                details.append(usage.describe((needed - usage.nbytes, rest)))
                advice += usage.advice
    cause = "\n".join([f"The model does not fit {board.name}: {'; '.join(shortages)}.", *details])
    kind = FlashOverflowError if need.flash_bytes > board.image_room else DoesNotFitError
    raise kind(cause, remedy_for(need, board, advice))


def remedy_for(need: Footprint, board: Board, advice: Iterable[str] = ()) -> str:
    others = sorted(
        map(load_board, board_names()),
        key=lambda other: (other.chip != board.chip, other.programming is None, -other.ram.size),
    )
    larger = next((other.name for other in others if need.fits(other)), None)
    move = f"Use --board {larger}, which has" if larger else "No board that mcutool knows has"
    ways = ", or ".join(dict.fromkeys(advice))
    return f"{move} room for that." + (f" To make the model smaller, {ways}." if ways else "")
