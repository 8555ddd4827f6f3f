"""What is asked of programming a chip, and what came of it. This loads no pyOCD."""

from typing import NamedTuple


class Programmed(NamedTuple):
    chip: str
    recovered: bool


class Erasing(NamedTuple):
    """What may be erased, besides an application in the image's own sectors."""

    recover: bool = False
    """All of a locked chip."""
    overwrite_bootloader: bool = False
    """A bootloader or a radio stack."""
    slot_bytes: int = 0
    """So much flash after the image, where the firmware may later store a blob of weights."""
