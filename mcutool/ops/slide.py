"""Moves a tensor within the arena, to make room below it for an output that will overlap it."""

from mcutool.ir.program import Context, Kernel
from mcutool.ir.program.struct import Input, Output


class Slide(Kernel):
    """A `memmove` from one whole buffer to another."""

    source = "kernels/slide.h"
    may_overlap = True

    input: Input
    output: Output
    bytes: int

    @staticmethod
    def cycles_for(nbytes: int) -> int:
        return 60 + nbytes

    def simulate(self, context: Context) -> None:
        context.write(self.output, context.read(self.input).copy())
