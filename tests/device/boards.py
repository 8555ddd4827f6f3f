"""Boards of a user's own, made by editing a shipped one."""

from pathlib import Path

from mcutool.support.resources import BOARDS
from mcutool.targets.board import board_names, load_board


def own_board(parent: Path, like: str, *edits: tuple[str, str], name: str = "my board") -> Path:
    text = (BOARDS / like / "board.toml").read_text(encoding="utf-8")
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    folder = parent / name
    folder.mkdir()
    (folder / "board.toml").write_text(text, encoding="utf-8")
    return folder


def with_offset(offset: int) -> tuple[str, str]:
    return "format = 1", f"format = 1\napplication_offset = {offset}"


QUICK_BOARDS = [name for name in board_names() if load_board(name).emulator != "renode"]
"""Renode starts slowly, so only test_renode.py starts it."""
