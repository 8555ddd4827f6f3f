"""What a model is compiled for."""

from mcutool.optional import PYOCD
from mcutool.support.errors import UsageError
from mcutool.support.outputs import StrPath
from mcutool.targets.board import Board, load_board
from mcutool.targets.cpu import Cpu, find_cpu


def optional_board(board: StrPath | None, target: str | None) -> Board | None:
    if target is None:
        return None if board is None else load_board(board)
    if board is not None:
        raise UsageError("--target takes the place of --board.", "Leave out one of the two.")
    PYOCD.require()
    from mcutool.targets.pyocd_targets import load_target  # pyOCD takes long to import.

    return load_target(target)


def board_or_target(board: StrPath | None, target: str | None) -> Board:
    if loaded := optional_board(board, target):
        return loaded
    raise UsageError(
        "Firmware is built for a board or a chip.",
        "Give one of --board (such as nrf52) and --target (such as stm32l475xg).",
    )


def cpu_or_board(
    cpu: str | None, board: StrPath | None, target: str | None = None
) -> tuple[Cpu, Board | None]:
    loaded = optional_board(board, target)
    if loaded is not None and cpu is None:
        return loaded.cpu, loaded
    if cpu is not None and loaded is None:
        return find_cpu(cpu), None
    raise UsageError(
        "A model is compiled for either a CPU or a board.",
        "Give one of --cpu (such as cortex-m4 or generic), --board (such as nrf52) and --target.",
    )
