"""What any way of writing an image to a board provides."""

from typing import NamedTuple, Protocol

from mcutool.targets.board import Board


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


class Flasher(Protocol):
    @property
    def id(self) -> str: ...

    @property
    def ports(self) -> tuple[str, ...]:
        """The serial ports on which the image may answer."""

    def program(self, board: Board, image: bytes, erasing: Erasing) -> Programmed:
        """Writes the image and starts it."""
