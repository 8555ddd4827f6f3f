"""Runs the same kernel calls as the device, on a byte arena, at the planned offsets."""

from collections.abc import Callable, Sequence

import numpy as np

from mcutool.graph import Array
from mcutool.plan import Plan
from mcutool.program import Boundary, Buffer, Machine, Step

_JUNK = 0xA5


class Executor(Machine):
    def __init__(self, plan: Plan) -> None:
        super().__init__()
        self.plan = plan
        self._arena = np.empty(plan.arena_bytes, np.uint8)

    def bytes_of(self, buffer: Buffer) -> Array:
        if not buffer.nbytes:
            return self._arena[:0]
        start = self.plan.offsets[buffer]
        return self._arena[start : start + buffer.nbytes]

    def invoke(
        self, inputs: Sequence[Array], observe: Callable[[Boundary], None] = lambda _: None
    ) -> tuple[Array, ...]:
        program = self.plan.program
        # The arena is the caller's between inferences, so nothing may rely on what it held.
        self._arena.fill(_JUNK)
        for port, values in zip(program.inputs, inputs, strict=True):
            self.write(port.view, values)
        for item in program.body:
            if isinstance(item, Step):
                self._run(item)
            else:
                observe(item)
        return tuple(self.read(port.view).copy() for port in program.outputs)

    def _run(self, step: Step) -> None:
        # Overflow and NaN are results here, as they are on the device.
        with np.errstate(all="ignore"):
            step.kernel.simulate(self)
        for operand in step.operands:
            if operand.is_scratch:
                self.bytes_of(operand.view.buffer).fill(_JUNK)
