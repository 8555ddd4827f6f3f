"""A whole model as a list of kernel calls."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from mcutool.ir.graph import Layer, Tensor
from mcutool.ir.graph.role import Role
from mcutool.ir.program.buffers import Buffer, Storage, View
from mcutool.ir.program.kernel import UserFunction
from mcutool.ir.program.step import Step
from mcutool.ir.program.stream import Stream
from mcutool.ir.program.struct import Label


@dataclass(frozen=True)
class Port:
    """A tensor of the model, and where the program keeps it."""

    tensor: Tensor
    view: View
    extents: View | None = None
    """Its actual shape, if that depends on data. The elements are then the first ones in `view`."""

    def with_views(self, change: Callable[[View], View]) -> "Port":
        return Port(self.tensor, change(self.view), self.extents and change(self.extents))


@dataclass(frozen=True, eq=False)
class Boundary:
    """The start or end of a layer, where observers look. It costs the device nothing.

    It follows the steps that write its tensors, which by then may have left the arena.
    """

    layer: Layer
    is_end: bool
    ports: tuple[Port, ...]
    """The layer's inputs at its start, and its outputs at its end."""


Task = Step | Stream
"""A unit of the program that runs to its end before the next starts."""
Item = Task | Boundary | Label


@dataclass(frozen=True, eq=False)
class Program:
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    body: tuple[Item, ...]
    keeps_inputs: bool = False

    @functools.cached_property
    def tasks(self) -> tuple[Task, ...]:
        return tuple(item for item in self.body if isinstance(item, Task))

    @functools.cached_property
    def steps(self) -> tuple[Step, ...]:
        return tuple(step for task in self.tasks for step in task.steps)

    @functools.cached_property
    def labels(self) -> Mapping[Label, int]:
        """The number of the task that follows each label."""
        found, count = {}, 0
        for item in self.body:
            count += isinstance(item, Task)
            if isinstance(item, Label):
                found[item] = count
        return found

    @functools.cached_property
    def training_state(self) -> Buffer | None:
        state = (buffer for step in self.steps for buffer in step.buffers(Storage.STATE))
        return next((buffer for buffer in state if buffer.role is Role.TRAINING_STATE), None)

    @property
    def input_tensors(self) -> tuple[Tensor, ...]:
        return tuple(port.tensor for port in self.inputs)

    @property
    def model_inputs(self) -> tuple[Port, ...]:
        """The model's own inputs. Any that a transform added come after them."""
        return tuple(port for port in self.inputs if port.tensor.role is Role.MODEL)

    @property
    def model_outputs(self) -> tuple[Port, ...]:
        return tuple(port for port in self.outputs if port.tensor.role is Role.MODEL)

    def port(self, role: Role) -> Port:
        """The input or output that a transform added for `role`."""
        (found,) = (port for port in (*self.inputs, *self.outputs) if port.tensor.role is role)
        return found

    @property
    def external(self) -> tuple[Buffer, ...]:
        """The caller's own buffers, if it gives any: one for each input, then for each output."""
        buffers = (port.view.buffer for port in (*self.inputs, *self.outputs))
        return tuple(buffer for buffer in buffers if buffer.storage is Storage.EXTERNAL)

    @property
    def supplied(self) -> tuple[Buffer, ...]:
        """The input whose rows the caller supplies, if there is one."""
        buffers = (port.view.buffer for port in self.inputs)
        return tuple(buffer for buffer in buffers if buffer.storage is Storage.SUPPLIED)

    @property
    def callers_buffers(self) -> tuple[Buffer, ...]:
        return (*self.external, *self.supplied)

    @property
    def user_functions(self) -> tuple[UserFunction, ...]:
        arguments = (each for step in self.steps for _, each in step.routine.constant_arguments())
        return tuple(dict.fromkeys(each for each in arguments if isinstance(each, UserFunction)))

    @property
    def results(self) -> tuple[View, ...]:
        """What the caller reads after an inference: outputs, then shapes that depend on data."""
        shapes = (port.extents for port in self.outputs if port.extents)
        return (*(port.view for port in self.outputs), *shapes)

    @property
    def survivors(self) -> tuple[View, ...]:
        """The views that are live-out: they must be intact after an inference."""
        return (*self.results, *(port.view for port in self.inputs if self.keeps_inputs))

    def with_views(self, change: Callable[[View], View]) -> "Program":
        """The same program, with `change` applied to the views of every step and port."""

        def ports(old: tuple[Port, ...]) -> tuple[Port, ...]:
            return tuple(port.with_views(change) for port in old)

        def item(old: Item) -> Item:
            if isinstance(old, Boundary):
                return replace(old, ports=ports(old.ports))
            return old if isinstance(old, Label) else old.with_views(change)

        body = tuple(map(item, self.body))
        return replace(self, inputs=ports(self.inputs), outputs=ports(self.outputs), body=body)

    def successors(self, number: int) -> list[int]:
        """The tasks that may run next after a task. One past the last is the end."""
        kernel = self.tasks[number].steps[-1].kernel
        jumps = [self.labels[label] for label in kernel.labels()]
        return jumps if kernel.always_jumps else [number + 1, *jumps]
