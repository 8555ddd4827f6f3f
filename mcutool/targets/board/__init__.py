"""Boards are data: a folder with a board.toml and, for a chip of the user's own, its driver."""

from mcutool.targets.board.facts import Board, Programming, Qemu, Region, Uart, UsbId
from mcutool.targets.board.finding import board_names, load_board

__all__ = [
    "Board",
    "Programming",
    "Qemu",
    "Region",
    "Uart",
    "UsbId",
    "board_names",
    "load_board",
]
