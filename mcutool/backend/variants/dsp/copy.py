"""Strided copies as a nest of loops round a run of bytes that moves a word at a time."""

import math
from dataclasses import dataclass
from typing import Self

from mcutool.ir.program import Variant
from mcutool.ir.program.buffers import WORD
from mcutool.ir.program.kernel import Assembly
from mcutool.ir.program.struct import Fixed, Input, Output
from mcutool.ops.copy import Copy
from mcutool.targets.cpu import Feature

_MOST_LOOPS = 4
_FEWEST_BYTES = 32
"""Smaller copies, such as those of shapes, are not worth code of their own."""


@dataclass(frozen=True)
class _Nest:
    run_bytes: int
    fill_bytes: int
    """The size of the one element that a run repeats, or zero if it is copied."""
    loops: list[list[int]]
    """Each one's count and its two strides in bytes, outermost first."""

    @classmethod
    def of(cls, kernel: Copy) -> Self:
        size = kernel.element_bytes
        loops = [[count, a * size, b * size] for count, a, b in kernel.walk.table.T.tolist()]
        count, input_stride, output_stride = loops[-1]
        if output_stride == input_stride == size:
            return cls(count * size, 0, loops[:-1])
        if output_stride == size <= WORD and input_stride == 0:
            return cls(count * size, size, loops[:-1])
        return cls(size, 0, loops)

    def arguments(self) -> tuple[int, ...]:
        """As `mcu_copy_loops` takes them: a stride becomes what the inner loops leave of it."""
        loops: tuple[int, ...] = ()
        read, written = 0 if self.fill_bytes else self.run_bytes, self.run_bytes
        for count, input_stride, output_stride in reversed(self.loops):
            loops = count, input_stride - read, output_stride - written, *loops
            read, written = count * input_stride, count * output_stride
        return self.run_bytes, self.fill_bytes, *loops


class CopyDsp(Variant[Copy]):
    source = "kernels/dsp/copy.h"
    suits_updates = True
    replaces = Copy
    needs = Feature.DSP

    input: Input
    output: Output
    input_offset: int
    output_offset: int
    loops: Fixed[Assembly]

    @classmethod
    def cycles(cls, kernel: Copy) -> int | None:
        nest = _Nest.of(kernel)
        runs = math.prod(count for count, *_ in nest.loops)
        if len(nest.loops) > _MOST_LOOPS or runs * nest.run_bytes < _FEWEST_BYTES:
            return None
        return 50 + runs * (8 + nest.run_bytes)

    @classmethod
    def of(cls, kernel: Copy) -> Self:
        arguments = _Nest.of(kernel).arguments()
        return cls(
            input=kernel.input,
            output=kernel.output,
            input_offset=kernel.input_start * kernel.element_bytes,
            output_offset=kernel.output_start * kernel.element_bytes,
            loops=Assembly("kernels/dsp/copy.inc", "mcu_copy_loops", "mcu_copy_loops_t", arguments),
        )
