"""Requests that are executed exactly once, over a transport that may lose or damage bytes."""

import math
import secrets
import time
from collections.abc import Iterator
from dataclasses import dataclass

from mcutool.device.harness import frame
from mcutool.device.harness.faults import read_fault
from mcutool.device.harness.protocol import (
    REPLY_FLAG,
    REPLY_HEADER,
    REQUEST_HEADER,
    SEQUENCES,
    Command,
    ReplyStatus,
)
from mcutool.device.harness.transport import Transport
from mcutool.support.errors import BoardError

_ESTIMATE_MARGIN = 20
"""The estimate leaves out slow flash, software floating point and the trip counts of loops."""
_SLOW_CLOCK_HZ = 16_000_000


@dataclass(frozen=True)
class Timeouts:
    reply_seconds: float = 0.5
    """How long to wait before sending a request again."""
    attempts: int = 10
    """How often to send a request that is not acknowledged."""
    inference_seconds: float = 120
    """How long an acknowledged inference may take."""

    @classmethod
    def allowing(cls, estimated_cycles: int, clock_hz: int | None) -> "Timeouts":
        """The defaults, with more time for a slow inference. An unknown clock is a slow one."""
        seconds = math.ceil(_ESTIMATE_MARGIN * estimated_cycles / (clock_hz or _SLOW_CLOCK_HZ))
        return cls(inference_seconds=max(cls.inference_seconds, seconds))


class SessionLostError(BoardError):
    """The runner does not know this session, so the model's state is lost."""


class Link:
    def __init__(self, transport: Transport, timeouts: Timeouts) -> None:
        self.name = transport.name
        self._transport = transport
        self._timeouts = timeouts
        self._decoder = frame.Decoder()
        # A random start keeps what an earlier connection left in transit from passing as ours.
        self._sequence = secrets.randbelow(SEQUENCES)
        self._bytes_received = 0

    def request(self, command: Command, body: bytes = b"") -> bytes:
        """Returns the body of the reply. The runner knows a retry by its sequence number."""
        sequence = self._sequence = (self._sequence + 1) % SEQUENCES
        self._bytes_received = 0
        request = frame.encode(REQUEST_HEADER.pack(command, sequence) + body)
        attempts, is_running = self._timeouts.attempts, False
        while attempts > 0:
            attempts -= 1
            self._transport.send(request)
            for status, reply in self._replies(command, sequence):
                if status == ReplyStatus.DONE:
                    return reply
                if status == ReplyStatus.FAULT:
                    raise read_fault(self.name, reply)
                if status != ReplyStatus.RUNNING:
                    raise self._refusal(command, status)
                if not is_running:
                    # Retries go on, since a lost result or a restart looks like a slow model.
                    is_running = True
                    attempts = math.ceil(
                        self._timeouts.inference_seconds / self._timeouts.reply_seconds
                    )
        raise self._overrun() if is_running else self._silence(command)

    def _replies(self, command: Command, sequence: int) -> Iterator[tuple[int, bytes]]:
        """The status and body of each reply to this request, until it is time to send it again."""
        deadline = time.monotonic() + self._timeouts.reply_seconds
        while data := self._transport.receive():
            self._bytes_received += len(data)
            for packet in self._decoder.feed(data):
                if len(packet) >= REPLY_HEADER.size:
                    kind, number, status = REPLY_HEADER.unpack_from(packet)
                    if (kind, number) == (command | REPLY_FLAG, sequence):
                        yield status, packet[REPLY_HEADER.size :]
            if time.monotonic() > deadline:  # Endless noise is no better than silence.
                return

    def _refusal(self, command: Command, status: int) -> BoardError:
        if status == ReplyStatus.NO_SESSION:
            return SessionLostError(
                f"The run was cut short, because {self.name} restarted.",
                "Check its power and any watchdog, and that no other program is using the port. "
                "If it restarts at the same point, try --on emulator.",
            )
        if status == ReplyStatus.BROKEN_GUARD:
            return BoardError(
                f"The model wrote outside its arena on {self.name}: a guard byte has changed, "
                "so its outputs cannot be trusted.",
                "If the code is as mcutool generated it, please report this as a bug. "
                "A board must be reset before it runs again.",
            )
        return BoardError(
            f"A {command.name} request was refused by {self.name}, with status {status}.",
            "Flash the firmware.hex that `mcutool build` writes for this model.",
        )

    def _silence(self, command: Command) -> BoardError:
        cause = (
            f"No answer came from {self.name} to {self._timeouts.attempts} {command.name} requests"
        )
        if self._bytes_received:
            return BoardError(
                f"{cause}, only {self._bytes_received:,} bytes of something else.",
                "Check the baud rate and the wiring, and that the board holds mcutool's runner "
                "and not another program.",
            )
        return BoardError(
            f"{cause}.",
            "Check the connection, and that the board has been flashed. Then reset it.",
        )

    def _overrun(self) -> BoardError:
        return BoardError(
            f"An inference on {self.name} had not finished after "
            f"{self._timeouts.inference_seconds:g} s.",
            "If the model is that slow, use a faster board or --on host. "
            "If not, the firmware hangs, and --on emulator shows the address.",
        )
