"""Where a command runs when --on does not say."""

from mcutool.cli.terminal import note
from mcutool.options.places import Where


def simulator_unless_told(on: Where | None, port: str | None, probe: str | None) -> Where:
    return on or ("board" if port or probe else "sim")


def note_fallback(asked: Where | None, used: Where, board: str) -> None:
    if asked is None and used == "emulator":
        note(f"No {board} board is attached, so the same image ran on the emulated board.")
    elif asked is None and used == "sim":
        note(f"No {board} board is attached and it has no emulator, so only the simulator ran.")
