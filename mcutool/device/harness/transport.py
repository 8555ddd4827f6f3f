"""The byte streams that lead to a runner."""

from dataclasses import dataclass
from typing import Protocol

import serial

from mcutool.support.errors import BoardError


class Transport(Protocol):
    """May lose or damage bytes. A Link makes it reliable."""

    @property
    def name(self) -> str:
        """What is at the far end, as a message would call it: "the device on COM3"."""

    def send(self, data: bytes) -> None: ...

    def receive(self) -> bytes:
        """Whatever has arrived. Empty if nothing came within the time allowed for a reply."""


@dataclass(frozen=True)
class SerialTransport:
    name: str
    port: serial.Serial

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
