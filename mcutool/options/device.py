"""Where a model runs, and how a board is reached."""

from typing import Literal, TypedDict

Where = Literal["sim", "host", "emulator", "board"]


class DeviceOptions(TypedDict, total=False):
    """The keywords of every call that can run a model on a board."""

    target: str | None
    """In place of a board, pyOCD's name for a chip, which is reached through its probe alone."""
    port: str | None
    """The board's serial port or pyserial URL."""
    probe: str | None
    """All or part of a debug probe's id."""
    flash: bool
    """If false, the firmware that the board already holds is used."""
    recover: bool
    """Permits erasing all of a locked chip."""
    overwrite_bootloader: bool
    """Permits writing over a bootloader or a radio stack."""
    cc: str | None
    """A compiler in place of the built-in clang."""
