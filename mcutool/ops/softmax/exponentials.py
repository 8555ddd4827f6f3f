"""Tables of exp(-step * d), where d is how far an integer is below its row's maximum."""

from dataclasses import replace
from typing import Annotated

import numpy as np

from mcutool.ir.graph import Array, DType
from mcutool.ir.graph.rounding import round_away
from mcutool.ir.program import Struct
from mcutool.ir.program.struct import Domain, Int32Table, OptionalInt32Table
from mcutool.ops.fixedexp import ARGUMENT_BITS, exponential
from mcutool.ops.fixedpoint import (
    INT32_MAX,
    bit_length,
    high_multiply,
    quantize_multiplier,
    rescale,
    rounding_shift,
)

_REFERENCE_SUM_BITS = 12
"""Integer bits in the reference's 32-bit sum, for which each term gives up as many."""
_FALLING_FROM_ONE = Domain((0, INT32_MAX), first=INT32_MAX)


def _argument_scale(step: float) -> tuple[Array, Array]:
    return quantize_multiplier(min(step * 2**ARGUMENT_BITS, INT32_MAX))


def reference_reach(step: float) -> int:
    """The greatest distance between bytes that the reference does not take for infinite."""
    _, shift = _argument_scale(step)
    return min((31 << ARGUMENT_BITS) >> max(int(shift), 0), 255)


class Exponentials(Struct):
    """The tables, whose entries have 31 fractional bits."""

    fine: Annotated[Int32Table, _FALLING_FROM_ONE]
    """The table that the low byte of the distance indexes."""
    coarse: Annotated[OptionalInt32Table, _FALLING_FROM_ONE]
    """For int16, the table of a second factor, which the high byte indexes."""
    reach: int
    """The greatest distance that counts. The tables may end there."""
    dropped_bits: int
    """What each term loses as it joins the sum."""

    @classmethod
    def as_reference(cls, step: float) -> "Exponentials":
        """For bytes: the reference's fixed-point exponential, to the last bit."""
        distances = np.arange(reference_reach(step) + 1)
        table = exponential(rescale(-distances, *_argument_scale(step)))
        fine = np.trim_zeros(table, "b").astype(np.int32)
        return cls(fine=fine, coarse=None, reach=len(fine) - 1, dropped_bits=_REFERENCE_SUM_BITS)

    @classmethod
    def precise(cls, step: float, dtype: DType) -> "Exponentials":
        def table(stride: int) -> Array:
            reals = np.exp(-step * stride * np.arange(256))
            return round_away(reals * INT32_MAX).astype(np.int32)

        low, high = dtype.limits
        coarse = table(256) if dtype is DType.INT16 else None
        return cls(fine=table(1), coarse=coarse, reach=high - low, dropped_bits=0)

    def whole(self) -> "Exponentials":
        """With an entry for every byte, so that the scale does not decide the table's size."""
        fine = np.pad(self.fine, (0, 256 - self.fine.size))
        return replace(self, fine=fine, reach=max(self.reach, 255))

    def at(self, distances: Array) -> Array:
        near = np.minimum(distances, self.reach)
        powers = self.fine[near % 256]
        if self.coarse is not None:
            powers = high_multiply(powers, self.coarse[near // 256])
        return np.where(distances > self.reach, 0, powers)

    def sums(self, distances: Array) -> tuple[Array, Array]:
        """Each row's sum cut to 31 bits, and how many bits of the 31 are then its integer part."""
        sums = rounding_shift(self.at(distances), self.dropped_bits).sum(axis=1, keepdims=True)
        excess = np.maximum(bit_length(sums) - 31, 0)
        return sums >> excess, excess + self.dropped_bits
