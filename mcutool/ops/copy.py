"""The kernel that moves elements without changing them."""

from dataclasses import dataclass

from mcutool.ops.walk import Walk
from mcutool.program import Kernel, Machine, View
from mcutool.program.struct import Fixed, Input, Output


@dataclass(frozen=True, eq=False, kw_only=True)
class Copy(Kernel):
    """A strided copy. Array 0 of the walk is the input, and array 1 the output."""

    source = "kernels/copy.h"

    input: Input
    output: Output
    element_bytes: Fixed[int]
    walk: Walk
    input_start: int = 0
    output_start: int = 0

    @classmethod
    def whole(cls, source: View, result: View) -> "Copy":
        walk = Walk.of((source.size,), [(1,), (1,)])
        return cls(input=source, output=result, element_bytes=source.dtype.nbytes(), walk=walk)

    def simulate(self, machine: Machine) -> None:
        values = machine.read(self.input).ravel()[self.input_start + self.walk.indices(0)]
        where = self.output_start + self.walk.indices(1)
        machine.write(self.output.reshape((self.output.size,)), values, where)
