"""Finds whether a model is too big for its board or budget, and says what takes the room.

Replanning is in `compiler.py`.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from mcutool.backend.plan import Plan
from mcutool.backend.plan.usage import flash_usage, ram_usage
from mcutool.support.errors import DoesNotFitError
from mcutool.targets.board import Board, Region, board_names, load_board

_RUNNER_STATIC_BYTES = 288
"""Enough for the runner, the guards, the model's handle, a timer and padding."""
_MAILBOX_BYTES = 144
_GUARD_BYTES = 64
"""On both sides of the arena together."""
_EXTERNAL_SPARE_BYTES = 20
"""The padding of each buffer that the runner holds for the model, and the pointer to it."""


@dataclass(frozen=True)
class Footprint:
    flash_bytes: int
    ram_bytes: int
    """Statics and the reserved stack."""
    is_lower_bound: bool = False
    arena_bytes: int = 0
    """The part of `ram_bytes`, guards included, that may lie in slower RAM."""

    def fits(self, board: Board) -> bool:
        return self.flash_bytes <= board.image_room and self.ram_bytes <= self.ram_room(board)

    def ram_room(self, board: Board) -> int:
        """The most that `ram_bytes` could be, if only the arena changed."""
        rest = self.ram_bytes - self.arena_bytes
        if rest > board.ram.size:
            return board.ram.size
        return max([board.ram.size, *(rest + region.size for region in board.slower_ram)])

    def arena_region(self, board: Board) -> Region:
        """The fastest that holds it."""
        if self.ram_bytes <= board.ram.size:
            return board.ram
        return next((r for r in board.slower_ram if self.arena_bytes <= r.size), board.ram)


def ram_for_model(plan: Plan, board: Board) -> int:
    """What is left for the arena and the state. It is an allowance, so no compiler changes it."""
    return max(_least_need(plan, board).ram_room(board) - _reserved_bytes(plan, board), 0)


def _reserved_bytes(plan: Plan, board: Board) -> int:
    program = plan.program
    external = sum(buffer.nbytes + _EXTERNAL_SPARE_BYTES for buffer in program.external)
    training = sum(port.view.nbytes for port in program.inputs[len(program.model_inputs) :])
    runner = _RUNNER_STATIC_BYTES + _MAILBOX_BYTES * board.has_mailbox
    return board.stack_bytes + runner + external + training


def _least_need(plan: Plan, board: Board) -> Footprint:
    return Footprint(
        flash_usage(plan).nbytes,
        plan.ram_bytes + _reserved_bytes(plan, board),
        is_lower_bound=True,
        arena_bytes=plan.arena_bytes + _GUARD_BYTES,
    )


def budget_misfit(smallest: Plan, budget: int | None) -> DoesNotFitError | None:
    if budget is None or smallest.ram_bytes <= budget:
        return None
    usage = ram_usage(smallest)
    return DoesNotFitError(
        f"The model needs at least {smallest.ram_bytes:,} bytes of RAM, and its budget is "
        f"{budget:,}.\n{usage.describe()}",
        ", or ".join((f"Raise --ram-budget to {smallest.ram_bytes}", *usage.advice)) + ".",
    )


def board_misfit(plan: Plan, board: Board) -> DoesNotFitError | None:
    """As far as can be told before compiling, which adds the code."""
    return find_misfit(_least_need(plan, board), board, plan)


def find_misfit(need: Footprint, board: Board, plan: Plan | None = None) -> DoesNotFitError | None:
    """`plan` is that of the model which has this need."""
    if need.fits(board):
        return None
    at_least = "at least " if need.is_lower_bound else ""
    others = "padding" if need.is_lower_bound else "code and the test runner"
    memories = (
        ("flash", need.flash_bytes, board.image_room, flash_usage, others),
        ("RAM", need.ram_bytes, need.ram_room(board), ram_usage, "the stack and the test runner"),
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
    return DoesNotFitError(cause, remedy_for(need, board, advice))


def remedy_for(need: Footprint, board: Board, advice: Iterable[str] = ()) -> str:
    others = sorted(
        map(load_board, board_names()),
        key=lambda other: (
            other.architecture != board.architecture,
            other.chip != board.chip,
            other.programming is None,
            -other.ram.size,
        ),
    )
    larger = next((other.name for other in others if need.fits(other)), None)
    move = f"Use --board {larger}, which has" if larger else "No board that mcutool knows has"
    ways = ", or ".join(dict.fromkeys(advice))
    return f"{move} room for that." + (f" To make the model smaller, {ways}." if ways else "")


def check_fit_together(plans: Sequence[Plan], board: Board) -> None:
    """Each fits alone, but all keep their state and their constants at once."""
    arena, state = max(p.arena_bytes for p in plans), sum(p.state_bytes for p in plans)
    need = Footprint(0, arena + state + board.stack_bytes, arena_bytes=arena)
    if not need.fits(board):
        raise DoesNotFitError(
            f"The models do not fit {board.name} together: they need {arena:,} bytes of arena, "
            f"{state:,} of state and {board.stack_bytes:,} of stack, "
            f"and the board has {need.ram_room(board):,} bytes of RAM.",
            "Try --optimize ram, or a board with more RAM.",
        )
    constants = [flash_usage(plan).nbytes for plan in plans]
    if sum(constants) > board.image_room:
        raise DoesNotFitError(
            f"The models do not fit {board.name} together: they need "
            f"{' + '.join(f'{each:,}' for each in constants)} bytes of constants, "
            f"and the board has {board.image_room:,} bytes of flash.",
            "Leave a model out, or use a board with more flash.",
        )
