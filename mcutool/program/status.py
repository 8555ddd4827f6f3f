"""What the C API and its kernels return. The numbers are public, and never change."""

import enum


class Status(enum.Enum):
    OK = 0
    BAD_ARENA = 1

    @property
    def meaning(self) -> str:
        return _MEANINGS[self]


_MEANINGS = {
    Status.OK: "success",
    Status.BAD_ARENA: "the arena is null, too small or not aligned, or init was not called",
}
