"""What the C API and its kernels return. The numbers are public, and never change."""

import enum


class Status(enum.Enum):
    OK = 0
    BAD_ARENA = 1
    BAD_INDEX = 2
    BAD_SHAPE = 3
    BAD_VALUE = 4
    ITERATION_LIMIT = 5
    BAD_BUFFER = 6
    USER_FUNCTION = 128
    """It and all above it: a user's own status is added to this."""

    @property
    def meaning(self) -> str:
        return _MEANINGS[self]


_MEANINGS = {
    Status.OK: "success",
    Status.BAD_ARENA: "the arena is null, too small or not aligned, or init was not called",
    Status.BAD_INDEX: "an index that comes from data is out of range",
    Status.BAD_SHAPE: "a size that comes from data is impossible, or beyond its planned bound",
    Status.BAD_VALUE: "an integer operation has no result, as when dividing by zero",
    Status.ITERATION_LIMIT: "a loop reached its iteration limit",
    Status.BAD_BUFFER: "a caller's buffer is unbound, too small, not aligned, or overlaps another",
    Status.USER_FUNCTION: "a function of yours failed; its own status, if 1 to 127, is added",
}


class KernelError(Exception):
    """Raised by a simulated kernel where its C returns a status other than OK."""

    def __init__(self, status: Status) -> None:
        super().__init__(status.meaning)
        self.status = status
