"""The byte streams that lead to a runner."""

from dataclasses import dataclass
from typing import Protocol

from mcutool.support.errors import BoardError


class Wire(Protocol):
    @property
    def name(self) -> str:
        """What is at the far end, as a message would call it: "the board on COM3"."""

    def send(self, data: bytes) -> None: ...

    def receive(self) -> bytes:
        """Whatever has arrived. Empty if nothing came within the time allowed for a reply."""


class SerialPort(Protocol):
    """The part of pyserial's interface that every kind of port has, and that a wire needs."""

    @property
    def in_waiting(self) -> int: ...

    def read(self, size: int, /) -> bytes: ...

    def write(self, data: bytes, /) -> int | None: ...


@dataclass(frozen=True)
class SerialWire:
    name: str
    port: SerialPort

    def send(self, data: bytes) -> None:
        try:
            self.port.write(data)
        except OSError as error:
            raise self._lost(error) from error

    def receive(self) -> bytes:
        try:
            return self.port.read(max(1, self.port.in_waiting))
        except OSError as error:
            raise self._lost(error) from error

    def _lost(self, error: OSError) -> BoardError:
        return BoardError(
            f"The connection to {self.name} was lost: {error}.",
            "Check the cable, and that no other program is using the port.",
        )
