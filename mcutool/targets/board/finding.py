"""Finds a board by its name or its folder."""

import os
from pathlib import Path

from mcutool.support.errors import UsageError
from mcutool.support.resources import BOARDS
from mcutool.targets.board.model import Board

_FILE = "board.toml"


def board_names() -> list[str]:
    return sorted(file.parent.name for file in BOARDS.glob(f"*/{_FILE}"))


def load_board(board: str | os.PathLike[str]) -> Board:
    """The shipped board of that name, or else the user's own in that folder."""
    from mcutool.targets.board.reading import read_board  # The validator takes long to import.

    if isinstance(board, str) and board.lower() in board_names():
        return read_board(BOARDS / board.lower() / _FILE)
    path = Path(board)
    if path.is_file():
        return read_board(path)
    if board and (path / _FILE).is_file():
        return read_board(path / _FILE)
    raise UsageError(
        f"The folder {path} has no {_FILE}."
        if board and path.is_dir()
        else f"There is no board or folder called {os.fspath(board)!r}.",
        f"Choose among {', '.join(board_names())}, or give a folder that has a {_FILE}. "
        "For any other Cortex-M with a debug probe, give --target.",
    )
