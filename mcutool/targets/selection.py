"""What a model is compiled for."""

from mcutool.support.errors import UsageError
from mcutool.support.outputs import StrPath
from mcutool.targets.board import Board, load_board
from mcutool.targets.cpu import Cpu, find_cpu


def cpu_or_board(cpu: str | None, board: StrPath | None) -> tuple[Cpu, Board | None]:
    if board is not None and cpu is None:
        loaded = load_board(board)
        return loaded.cpu, loaded
    if cpu is not None and board is None:
        return find_cpu(cpu), None
    raise UsageError(
        "A model is compiled for either a CPU or a board.",
        "Give one of --cpu (such as cortex-m4 or generic) and --board (such as nrf52).",
    )
