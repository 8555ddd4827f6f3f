"""Int8 ADD and SUB of operands that do not broadcast."""

from typing import Self

from mcutool.backend.variants.portable.add import FlatAdd, is_flat
from mcutool.ir.program.kernel import Assembly
from mcutool.ir.program.struct import Fixed
from mcutool.ops.binary.plain import Arithmetic
from mcutool.ops.binary.quantized import Add
from mcutool.targets.cpu import Feature


class AddThumb1(FlatAdd):
    source = "kernels/thumb1/add.h"
    needs = Feature.THUMB1

    run: Fixed[Assembly]

    @classmethod
    def cycles(cls, kernel: Add) -> int | None:
        return 120 + 60 * kernel.output.size if is_flat(kernel) else None

    @classmethod
    def of(cls, kernel: Add) -> Self:
        scale, limits = kernel.output_scale, kernel.range
        arguments = [int(kernel.operation is Arithmetic.SUB)]
        for term in kernel.left_term, kernel.right_term:
            arguments += term.zero_point, term.scale.multiplier, -term.scale.shift
        arguments += scale.multiplier, -scale.shift
        arguments += kernel.output_zero_point, limits.low, limits.high, int(scale.shift == 0)
        return cls(
            left=kernel.left,
            right=kernel.right,
            output=kernel.output,
            size=kernel.output.size,
            run=Assembly(
                "kernels/thumb1/add.inc", "mcu_thumb1_add_loop", "mcu_add_loop_t", tuple(arguments)
            ),
        )
