"""Float arithmetic with any broadcast, four elements at a time."""

from typing import Self

from mcutool.backend.variants.float_clamp import FloatClamp
from mcutool.ir.program import Variant, View
from mcutool.ir.program.struct import Fixed
from mcutool.ops.binary.plain import Arithmetic, CombineFloat
from mcutool.targets.cpu import Feature

_LONG = (Arithmetic.FLOOR_DIV, Arithmetic.FLOOR_MOD, Arithmetic.POW)
"""These take so long that the loop round them does not matter."""


class CombineFloatPortable(Variant[CombineFloat]):
    source = "kernels/portable/combine.h"
    replaces = CombineFloat
    needs = Feature.NONE

    kernel: CombineFloat
    clamp: Fixed[FloatClamp]
    loops: Fixed[int]
    """The walk's rank, or 3 for any above 2."""
    left_stride: Fixed[int]
    right_stride: Fixed[int]
    """Along a run, where each is 0 or 1."""

    @classmethod
    def cycles(cls, kernel: CombineFloat) -> int | None:
        if kernel.operation in _LONG or not kernel.output.size:
            return None
        per_element = 21 if kernel.operation is Arithmetic.DIV else 8
        return 70 + kernel.walk.runs * (12 + per_element * kernel.walk.length)

    @classmethod
    def of(cls, kernel: CombineFloat) -> Self:
        left, right = kernel.walk.table[1:, -1].tolist()
        return cls(
            kernel=kernel,
            clamp=FloatClamp.of(kernel.range),
            loops=min(kernel.walk.rank, 3),
            left_stride=left,
            right_stride=right,
        )

    def in_place(self) -> tuple[View, ...]:
        return self.kernel.in_place()
