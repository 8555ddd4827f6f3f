"""What several commands check before they start, and remark on when they end."""

from pathlib import Path

from mcutool.cli.options import (
    Where,
)
from mcutool.cli.terminal import note
from mcutool.errors import UsageError


def refuse_to_replace(output: Path | None, option: str, sources: list[Path]) -> None:
    if output and output.resolve() in [path.resolve() for path in sources]:
        raise UsageError(f"The output would replace {str(output)!r}.", f"Choose another {option}.")


def note_fallback(asked: Where | None, used: Where, board: str) -> None:
    if asked is None and used == "emulator":
        note(f"No {board} board is attached, so the same image ran on the emulated board.")
    elif asked is None and used == "sim":
        note(f"No {board} board is attached and it has no emulator, so only the simulator ran.")
