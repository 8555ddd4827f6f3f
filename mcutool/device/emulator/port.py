"""The emulated board as a pyserial port."""

from typing import TYPE_CHECKING

import serial

from mcutool.device.emulator.machine import Machine
from mcutool.targets.board import Board

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


class EmulatedSerial(serial.SerialBase):
    """Writing runs the board until it wants more, so reading never has anything to wait for."""

    def __init__(self, board: Board, image: bytes, hang_seconds: float) -> None:
        super().__init__(baudrate=board.uart.baud)
        self._unread = bytearray()
        self.machine = Machine(board, image, self._unread.extend, hang_seconds)
        self.is_open = True

    @property
    def in_waiting(self) -> int:
        return len(self._unread)

    def read(self, size: int = 1, /) -> bytes:
        data = bytes(self._unread[:size])
        del self._unread[:size]
        return data

    def write(self, data: "ReadableBuffer", /) -> int:
        sent = bytes(data)
        self.machine.receive(sent)
        return len(sent)

    def close(self) -> None:
        if self.is_open:
            self.is_open = False
            self.machine.close()

    def _reconfigure_port(self) -> None:
        """pyserial calls this when a setting changes. None matters here."""
