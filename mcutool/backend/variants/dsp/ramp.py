"""Rectifiers and changes of scale, where a table of bytes cannot serve."""

from typing import Self

from mcutool.backend.variants.dsp.elements import NARROW_TYPES, element_format
from mcutool.backend.variants.packing import LEAST_MULTIPLIER
from mcutool.ir.program import Variant, View
from mcutool.ir.program.kernel import Assembly
from mcutool.ir.program.struct import Fixed, Input, Output
from mcutool.ops.binary.base import replaceable
from mcutool.ops.unary.ramps import MapRamp
from mcutool.targets.cpu import Feature


class RampDsp(Variant[MapRamp]):
    source = "kernels/dsp/ramp.h"
    replaces = MapRamp
    needs = Feature.DSP

    input: Input
    output: Output
    loop: Fixed[Assembly]

    @classmethod
    def cycles(cls, kernel: MapRamp) -> int | None:
        applies = (
            kernel.count > 0
            and not (kernel.ramp.negates_above or kernel.ramp.negates_below)
            and {kernel.input.dtype, kernel.output.dtype} <= {*NARROW_TYPES}
            and min(kernel.ramp.above.multiplier, kernel.ramp.below.multiplier) >= LEAST_MULTIPLIER
        )
        return 60 + 11 * kernel.count if applies else None

    @classmethod
    def of(cls, kernel: MapRamp) -> Self:
        ramp, taken = kernel.ramp, kernel.input.dtype
        arguments = (
            *(kernel.count, taken.nbytes(), int(taken.limits[0] < 0), ramp.input_zero_point),
            *(2 * ramp.above.multiplier, ramp.above.shift),
            *(2 * ramp.below.multiplier, ramp.below.shift, ramp.below_sign),
            *(ramp.output_zero_point, *element_format(kernel.output.dtype, ramp.range)),
        )
        loop = Assembly("kernels/dsp/ramp.inc", "mcu_ramp_loop", "mcu_ramp_loop_t", arguments)
        return cls(input=kernel.input, output=kernel.output, loop=loop)

    def in_place(self) -> tuple[View, ...]:
        return replaceable(self.output, self.input)
