"""Runs an inference with breakpoints between its steps: the host's half of mcu_debug.c."""

from collections.abc import Sequence
from dataclasses import dataclass

from mcutool.device.harness import protocol
from mcutool.device.harness.digest import Digest
from mcutool.device.harness.protocol import BREAKPOINTS_AT_ONCE, READ_BYTES, Command
from mcutool.device.harness.session import Session

MOST_CHECKED_BYTES = 16384
"""By one breakpoint. Rounding would add up in a longer sum of floats."""


@dataclass(frozen=True)
class Breakpoint:
    """Halts the inference after a kernel call, unless a range of memory has the expected digest."""

    call: int
    """Any number that tells one call from the next."""
    step: int
    """The entry of the step table that makes the call."""
    position: int
    """Counts through the arena, and then through each output."""
    size: int
    digest: Digest

    def pack(self, previous_call: int | None) -> bytes:
        size = self.size | (protocol.SAME_CALL if self.call == previous_call else 0)
        return protocol.BREAKPOINT.pack(self.step & 0xFFFF, self.position, size, *self.digest)


class Debugger:
    """Starts an inference, halted before its first step."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._halted_after: int | None = None
        self.has_ended = False
        session.request(Command.DEBUG)

    def run_to_failure(self, breakpoints: Sequence[Breakpoint]) -> int | None:
        """The index of the first breakpoint that fails, or that the inference ends before."""
        for first in range(0, len(breakpoints), BREAKPOINTS_AT_ONCE):
            batch = breakpoints[first : first + BREAKPOINTS_AT_ONCE]
            calls = [self._halted_after, *(each.call for each in batch)]
            body = b"".join(map(Breakpoint.pack, batch, calls))
            passed, has_ended = self._session.request(Command.CHECK, body)
            self.has_ended = bool(has_ended)
            self._halted_after = calls[min(passed + 1, len(batch))]
            if passed < len(batch):
                return first + passed
        return None

    def read_memory(self, position: int, size: int) -> bytes:
        end = position + size
        starts = range(position, end, READ_BYTES)
        bodies = (protocol.PEEK.pack(start, min(READ_BYTES, end - start)) for start in starts)
        return b"".join(self._session.request(Command.PEEK, body) for body in bodies)
