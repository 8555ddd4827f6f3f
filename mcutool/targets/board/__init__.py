"""Boards are data: a folder with a board.toml and, for a chip of the user's own, its driver."""

from mcutool.targets.board.finding import board_names, load_board
from mcutool.targets.board.model import Board, Programming, Qemu, Region, Uart, UsbId

__all__ = ["Board", "Programming", "Qemu", "Region", "Uart", "UsbId", "board_names", "load_board"]
