"""Runs the same kernel calls as the device, on a byte arena, at the planned offsets."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from mcutool.errors import InferenceError
from mcutool.graph import Array
from mcutool.plan import Plan
from mcutool.program import Boundary, Buffer, Label, Machine, Port, Step, Storage
from mcutool.program.status import KernelError, Status

_JUNK = 0xA5


class Executor(Machine):
    def __init__(self, plan: Plan) -> None:
        super().__init__()
        self.plan = plan
        self._memory = {
            Storage.ARENA: np.empty(plan.arena_bytes, np.uint8),
            Storage.STATE: np.empty(plan.state_bytes, np.uint8),
        }
        self._places = {
            item: at for at, item in enumerate(plan.program.body) if isinstance(item, Label)
        }
        self.reset()

    def bytes_of(self, buffer: Buffer) -> Array:
        start = self.plan.offsets[buffer] if buffer.nbytes else 0
        return self._memory[buffer.storage][start : start + buffer.nbytes]

    def reset(self) -> None:
        for buffer in self.plan.state:
            self.bytes_of(buffer).fill(buffer.reset_byte)

    def invoke(
        self, inputs: Sequence[Array], observe: Callable[[Boundary], None] = lambda _: None
    ) -> tuple[Array, ...]:
        program = self.plan.program
        # The arena is the caller's between inferences, so nothing may rely on what it held.
        self._memory[Storage.ARENA].fill(_JUNK)
        for port, values in zip(program.inputs, inputs, strict=True):
            self.write(port.view, values)
        place = 0
        while place < len(program.body):
            item, self.jump = program.body[place], None
            if isinstance(item, Step):
                self._run(item)
            elif isinstance(item, Boundary):
                observe(item)
            place = place + 1 if self.jump is None else self._places[self.jump]
        return tuple(map(self.value_of, program.outputs))

    def value_of(self, port: Port) -> Array:
        """A copy of a tensor, in its actual shape."""
        values = self.read(port.view).copy()
        return actual_part(values, self.read(port.extents)) if port.extents else values

    def _run(self, step: Step) -> None:
        try:
            # Overflow and NaN are results here, as they are on the device.
            with np.errstate(all="ignore"):
                step.kernel.simulate(self)
        except KernelError as error:
            raise stopped(error.status, " + ".join(map(str, step.origins))) from error
        for operand in step.operands:
            if operand.is_scratch:
                self.bytes_of(operand.view.buffer).fill(_JUNK)


def actual_part(values: Array, shape: Array) -> Array:
    """The elements of a tensor whose size depends on data, which are packed at its start."""
    return values.ravel()[: math.prod(shape.tolist())].reshape(shape)


def stopped(status: Status, place: str) -> InferenceError:
    is_limit = status is Status.ITERATION_LIMIT
    return InferenceError(
        f"The model stopped with status {status.value} in {place}: {status.meaning}.",
        "If the loop does end, raise --max-iterations."
        if is_limit
        else "Check that the input is one that the model was made for.",
    )
