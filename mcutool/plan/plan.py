"""The planner's result."""

from collections.abc import Mapping
from dataclasses import dataclass

from mcutool.program import Buffer, Program, Storage, View

ARENA_ALIGNMENT = 16
STATE_ALIGNMENT = 8


@dataclass(frozen=True)
class Plan:
    program: Program
    offsets: Mapping[Buffer, int]
    """Into the arena or the state, as each buffer's storage says."""
    arena_bytes: int
    state_bytes: int = 0

    @property
    def ram_bytes(self) -> int:
        return self.arena_bytes + self.state_bytes

    @property
    def state(self) -> list[Buffer]:
        return [buffer for buffer in self.offsets if buffer.storage is Storage.STATE]

    def address(self, view: View) -> int:
        return self.offsets[view.buffer] + view.offset
