"""The host's side of firmware/chips/mailbox.c: a byte stream through the chip's RAM."""

import struct
import time
from typing import NamedTuple, Protocol

from mcutool.device.harness.frame import WIRE_BYTES
from mcutool.device.harness.link import Timeouts
from mcutool.device.harness.protocol import WORD
from mcutool.support.errors import BoardError
from mcutool.targets.board import Board
from mcutool.targets.board.families import vectors_offset

IMAGE_MARK, IMAGE_MARK_INDEX = 0x5455_434D, 12
"""What the start-up code puts in every image's vector table, and at which entry."""
MAGIC = 0x3158_424D

_HEADER = struct.Struct("<4I")  # magic, the counter, the sizes of the request and of the reply
_VECTORS = struct.Struct(f"<{IMAGE_MARK_INDEX + 1}I")
REQUEST_BYTES, REPLY_BYTES, REPLY = 8, 12, _HEADER.size
REQUEST = REPLY + WIRE_BYTES
MAILBOX_BYTES = REQUEST + WIRE_BYTES

_EAGER_SECONDS, _PAUSE_SECONDS = 0.02, 0.002
"""A long inference is polled less often, since each poll takes the bus from the core."""
_TIMING_SECONDS, _LONGEST_TIMING_SECONDS = 0.1, 1.0
_TIMING_ATTEMPTS, _READINGS, _TIMING_TOLERANCE = 3, 5, 0.02


class UnreachableError(Exception):
    """An access failed in a way that may pass, as while the chip is in reset."""


class ChipMemory(Protocol):
    """That of a running chip. Accesses are of whole words, in the order of their addresses."""

    def read(self, address: int, size: int) -> bytes: ...

    def write(self, address: int, data: bytes) -> None: ...


class _Tick(NamedTuple):
    uncertainty: float
    seconds: float
    cycles: int


class MailboxTransport:
    """Nothing that RAM holds is trusted, and nothing is written where the magic word is missing."""

    def __init__(self, name: str, memory: ChipMemory, board: Board, timeouts: Timeouts) -> None:
        self.name = name
        self._memory, self._timeouts = memory, timeouts
        self._patience = timeouts.reply_seconds * timeouts.attempts
        self._unsent = b""
        self._failing_since: float | None = None
        self._address = self._find(board)

    def send(self, data: bytes) -> None:
        """`receive` delivers it. Waiting here could block a runner that waits to reply."""
        assert len(data) <= WIRE_BYTES
        self._unsent = data

    def receive(self) -> bytes:
        start = time.monotonic()
        while True:
            try:
                reply, self._failing_since = self._exchange(), None
            except UnreachableError as error:
                reply = b""
                self._tolerate(error)
            waited = time.monotonic() - start
            if reply or waited > self._timeouts.reply_seconds:
                return reply
            if waited > _EAGER_SECONDS:
                time.sleep(_PAUSE_SECONDS)

    def time_clock(self) -> int | None:
        """An idle core's clock in Hz, to three digits. None unless two timings of it agree."""
        for _ in range(_TIMING_ATTEMPTS):
            try:
                ticks = [self._read_tick()]
                pause = max(_TIMING_SECONDS, ticks[0].uncertainty / _TIMING_TOLERANCE)
                for _ in range(2):
                    time.sleep(min(pause, _LONGEST_TIMING_SECONDS))
                    ticks.append(self._read_tick())
            except UnreachableError:
                continue
            first, middle, last = ticks
            early, late = _rate(first, middle), _rate(middle, last)
            if abs(early - late) < _TIMING_TOLERANCE * early:
                return round(float(f"{(early + late) / 2:.3g}"))
        return None

    def _find(self, board: Board) -> int:
        """The mailbox lies just above the stack, whose top is the first vector."""
        table = board.image_origin + vectors_offset(board)
        places = range(board.ram.origin, board.ram.end - MAILBOX_BYTES + 1, WORD.size)
        deadline = time.monotonic() + self._patience
        while True:
            try:
                vectors = _VECTORS.unpack(self._memory.read(table, _VECTORS.size))
                address, problem = int(vectors[0]), "its flash holds other firmware"
                if vectors[IMAGE_MARK_INDEX] == IMAGE_MARK and address in places:
                    if self._memory.read(address, WORD.size) == WORD.pack(MAGIC):
                        return address
                    problem = "its image has not started, or was built for a serial port"
            except UnreachableError as error:
                problem = f"its memory cannot be read ({error})"
            if time.monotonic() > deadline:
                raise BoardError(
                    f"No runner answers on {self.name}: {problem}.",
                    "Flash it, if you gave --no-flash. Otherwise check the chip's name, and that "
                    "its boot pins and options let it start from flash.",
                )
            time.sleep(_PAUSE_SECONDS)

    def _exchange(self) -> bytes:
        """Takes any reply, and leaves any request if there is room."""
        memory, address = self._memory, self._address
        content = memory.read(address, REQUEST)
        magic, _, request_bytes, reply_bytes = _HEADER.unpack_from(content)
        if magic != MAGIC:
            return b""
        if reply_bytes:
            memory.write(address + REPLY_BYTES, WORD.pack(0))
        if self._unsent and not request_bytes:
            memory.write(address + REQUEST, self._unsent + bytes(-len(self._unsent) % WORD.size))
            memory.write(address + REQUEST_BYTES, WORD.pack(len(self._unsent)))
            self._unsent = b""
        return content[REPLY:][:reply_bytes]

    def _tolerate(self, error: UnreachableError) -> None:
        """Gives up before the link would, which could say only that no answer came."""
        now = time.monotonic()
        self._failing_since = self._failing_since or now
        if now - self._failing_since > self._patience / 2:
            raise BoardError(
                f"The connection to {self.name} was lost: {error}.",
                "Check the chip's power, and the wires between it and the probe.",
            ) from error

    def _read_tick(self) -> _Tick:
        """The quickest of a few readings, which is the one whose time is best known."""
        self._exchange()  # The runner counts only once its last reply has been taken.
        readings = []
        for _ in range(_READINGS):
            before = time.perf_counter()
            _, cycles, _, _ = _HEADER.unpack(self._memory.read(self._address, _HEADER.size))
            after = time.perf_counter()
            readings.append(_Tick(after - before, (before + after) / 2, cycles))
        return min(readings)


def _rate(earlier: _Tick, later: _Tick) -> float:
    return (later.cycles - earlier.cycles) % 2**32 / (later.seconds - earlier.seconds)
