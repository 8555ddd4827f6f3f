"""A whole model as a list of kernel calls."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass

from mcutool.graph import Layer, Origin, Tensor
from mcutool.program.buffers import Buffer, Storage, View
from mcutool.program.kernel import Kernel, Routine
from mcutool.program.struct import Access, Label, Operand


@dataclass(frozen=True)
class Port:
    """A tensor of the model, and where the program keeps it."""

    tensor: Tensor
    view: View
    extents: View | None = None
    """Its actual shape, if that depends on data. The elements are then the first ones in `view`."""


@dataclass(frozen=True, eq=False)
class Step:
    """One entry of the table that the device walks."""

    kernel: Kernel
    """What the step computes, and what the simulator runs."""
    routine: Routine
    """What the device runs: the kernel's own C, or a variant."""
    origins: tuple[Origin, ...]

    @functools.cached_property
    def operands(self) -> tuple[Operand, ...]:
        return tuple(self.routine.operands())

    def buffers(
        self, storage: Storage, access: Access = Access.READ | Access.WRITE
    ) -> list[Buffer]:
        """The buffers in `storage` that the step touches in any of the ways in `access`."""
        touched = (operand.view.buffer for operand in self.operands if operand.access & access)
        return [buffer for buffer in dict.fromkeys(touched) if buffer.storage is storage]


@dataclass(frozen=True, eq=False)
class Boundary:
    """The start or end of a layer, where observers look. It costs the device nothing."""

    layer: Layer
    is_end: bool
    ports: tuple[Port, ...]
    """The layer's inputs at its start, and its outputs at its end."""


Item = Step | Boundary | Label


@dataclass(frozen=True, eq=False)
class Program:
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    body: tuple[Item, ...]

    @functools.cached_property
    def steps(self) -> tuple[Step, ...]:
        return tuple(item for item in self.body if isinstance(item, Step))

    @functools.cached_property
    def labels(self) -> Mapping[Label, int]:
        """The number of the step that follows each label."""
        found, count = {}, 0
        for item in self.body:
            count += isinstance(item, Step)
            if isinstance(item, Label):
                found[item] = count
        return found

    @property
    def results(self) -> tuple[View, ...]:
        """What the caller reads after an inference: outputs, then shapes that depend on data."""
        shapes = (port.extents for port in self.outputs if port.extents)
        return (*(port.view for port in self.outputs), *shapes)

    def successors(self, number: int) -> list[int]:
        """The steps that may run next after a step. One past the last is the end."""
        kernel = self.steps[number].kernel
        jumps = [self.labels[label] for label in kernel.labels()]
        return jumps if kernel.always_jumps else [number + 1, *jumps]
