"""What any way of writing an image to a board provides."""

from typing import NamedTuple, Protocol

from mcutool.targets.board import Board


class Programmed(NamedTuple):
    chip: str
    recovered: bool


class Flasher(Protocol):
    @property
    def id(self) -> str: ...

    @property
    def ports(self) -> tuple[str, ...]:
        """The serial ports on which the image may answer."""

    def program(self, board: Board, image: bytes, recover: bool) -> Programmed:
        """Writes the image and starts it. `recover` permits erasing all of a locked chip."""
