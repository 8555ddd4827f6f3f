"""An inference that pauses between steps, so that the runner can check what each has written."""

from collections.abc import Sequence
from dataclasses import dataclass

from mcutool.device.harness.digest import Digest
from mcutool.device.harness.protocol import (
    LOOK,
    LOOKS_AT_ONCE,
    PEEK,
    READ_BYTES,
    SAME_CALL,
    Command,
)
from mcutool.device.harness.session import Session

LOOK_BYTES = 16384
"""The most that one look takes in. Rounding would add up in a longer sum of floats."""


@dataclass(frozen=True)
class Look:
    """Bytes that should have a digest once a call has ended."""

    call: int
    """Any number that tells one call from the next."""
    step: int
    """The entry of the step table that makes the call."""
    position: int
    """Counts through the arena, and then through each output."""
    size: int
    digest: Digest


class Watch:
    """Starts paused, before the first step."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._paused_after: int | None = None
        self.has_ended = False
        session.request(Command.WATCH)

    def first_failure(self, looks: Sequence[Look]) -> int | None:
        """Runs on to the first look that fails and pauses there, unless the inference ends."""
        for first in range(0, len(looks), LOOKS_AT_ONCE):
            batch = looks[first : first + LOOKS_AT_ONCE]
            calls = [self._paused_after, *(look.call for look in batch)]
            body = b"".join(map(_pack, batch, calls))
            passed, has_ended = self._session.request(Command.CHECK, body)
            self.has_ended = bool(has_ended)
            self._paused_after = calls[min(passed + 1, len(batch))]
            if passed < len(batch):
                return first + passed
        return None

    def fetch(self, look: Look) -> bytes:
        """The bytes of the look at which it has paused."""
        end = look.position + look.size
        starts = range(look.position, end, READ_BYTES)
        bodies = (PEEK.pack(start, min(READ_BYTES, end - start)) for start in starts)
        return b"".join(self._session.request(Command.PEEK, body) for body in bodies)


def _pack(look: Look, call_before: int | None) -> bytes:
    size = look.size | (SAME_CALL if look.call == call_before else 0)
    return LOOK.pack(look.step & 0xFFFF, look.position, size, look.digest.scale, look.digest.value)
