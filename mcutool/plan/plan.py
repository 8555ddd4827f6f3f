"""The planner's result."""

from collections.abc import Mapping
from dataclasses import dataclass

from mcutool.program import Buffer, Program, View

ARENA_ALIGNMENT = 16


@dataclass(frozen=True)
class Plan:
    program: Program
    offsets: Mapping[Buffer, int]
    arena_bytes: int

    def address(self, view: View) -> int:
        return self.offsets[view.buffer] + view.offset
