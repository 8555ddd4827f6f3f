"""One call of a kernel, and the memory that it touches."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from mcutool.ir.graph import Origin
from mcutool.ir.program.buffers import Buffer, Storage, View
from mcutool.ir.program.context import ALL_ROWS
from mcutool.ir.program.kernel import Kernel, Routine
from mcutool.ir.program.struct import Access, Operand


@dataclass(frozen=True)
class Overlap:
    """Asks the planner to start an output `lead` bytes or more below an input that dies with it."""

    input: Buffer
    output: Buffer
    lead: int

    @property
    def nbytes(self) -> int:
        """The bytes that the input and the output span together."""
        return max(self.lead + self.input.nbytes, self.output.nbytes)

    @property
    def saving(self) -> int:
        return self.input.nbytes + self.output.nbytes - self.nbytes


@dataclass(frozen=True, eq=False)
class Step:
    kernel: Kernel
    """What the step computes, and what the simulator runs."""
    routine: Routine
    """What the device runs: the kernel's own C, or a variant."""
    origins: tuple[Origin, ...]
    overlap: Overlap | None = None

    @functools.cached_property
    def operands(self) -> tuple[Operand, ...]:
        """The kernel's inputs and outputs that are not constants, and the routine's scratch."""
        data = (o for o in self.kernel.operands() if not o.is_scratch and not o.view.is_constant)
        return (*data, *(operand for operand in self.routine.operands() if operand.is_scratch))

    @property
    def steps(self) -> tuple["Step"]:
        return (self,)

    def calls(self) -> Iterator[tuple["Step", range]]:
        yield self, ALL_ROWS

    def buffers(
        self, storage: Storage, access: Access = Access.READ | Access.WRITE
    ) -> list[Buffer]:
        """The buffers in `storage` that the step touches in any of the ways in `access`."""
        stored = (operand for operand in self.operands if operand.view.buffer.storage is storage)
        return list(dict.fromkeys(each.view.buffer for each in stored if each.access & access))

    def with_views(self, change: Callable[[View], View]) -> "Step":
        kernel = self.kernel.with_views(change)
        routine = kernel if self.routine is self.kernel else self.routine.with_views(change)
        return replace(self, kernel=kernel, routine=routine)
