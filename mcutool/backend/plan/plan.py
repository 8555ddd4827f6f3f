"""The planner's result."""

from collections.abc import Mapping
from dataclasses import dataclass

from mcutool.ir.graph import Graph, Origin
from mcutool.ir.graph.role import Role
from mcutool.ir.program import Buffer, Program, Storage, View
from mcutool.options.settings import Settings
from mcutool.targets.cpu import Cpu

ARENA_ALIGNMENT = 16
STATE_ALIGNMENT = 8


@dataclass(frozen=True)
class Derivation:
    """What a plan was compiled from. With the same CPU and settings, a twin gets the same plan."""

    graph: Graph
    cpu: Cpu
    settings: Settings


@dataclass(frozen=True)
class Plan:
    program: Program
    offsets: Mapping[Buffer, int]
    """Into the arena or the state, as each buffer's storage says."""
    arena_bytes: int
    state_bytes: int
    lifetimes: Mapping[Buffer, range]
    """The steps during which each buffer is live. The caller fills inputs at step -1."""
    lower_bound: int
    """The most bytes of the arena that are in use at once, which is first so at `peak_time`."""
    peak_time: int
    estimated_cycles: int = 0
    """Rough: good for comparing two plans of one model, and for an order of magnitude."""
    derivation: Derivation | None = None

    @property
    def is_updatable(self) -> bool:
        return self.derivation is not None and self.derivation.settings.updatable

    @property
    def ram_bytes(self) -> int:
        return self.arena_bytes + self.state_bytes

    @property
    def state(self) -> list[Buffer]:
        return [buffer for buffer in self.offsets if buffer.storage is Storage.STATE]

    @property
    def recurrent_state(self) -> list[Buffer]:
        return [buffer for buffer in self.state if buffer.role is Role.MODEL]

    @property
    def reset_state(self) -> list[Buffer]:
        """The state buffers that a reset fills. With only empty ones, the C has no state."""
        return [b for b in self.state if b.nbytes and b.role in (Role.MODEL, Role.HISTORY)]

    @property
    def peak_layers(self) -> tuple[Origin, ...]:
        """The layers that run at the peak: none, if the inputs or outputs alone set it."""
        tasks = [task for task in self.program.tasks for _ in task.steps]
        return tasks[self.peak_time].origins if 0 <= self.peak_time < len(tasks) else ()

    def address(self, view: View) -> int:
        return self.offsets[view.buffer] + view.offset
