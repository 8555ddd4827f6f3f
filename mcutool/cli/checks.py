"""What several commands remark on when they end."""

from mcutool.cli.options import (
    Where,
)
from mcutool.cli.terminal import note


def note_fallback(asked: Where | None, used: Where, board: str) -> None:
    if asked is None and used == "emulator":
        note(f"No {board} board is attached, so the same image ran on the emulated board.")
    elif asked is None and used == "sim":
        note(f"No {board} board is attached and it has no emulator, so only the simulator ran.")
