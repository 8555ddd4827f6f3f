"""The logistic function and tanh on int16, as TFLite Micro interpolates them from one table."""

import functools
import math
from dataclasses import field
from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mcutool.ir.graph import Array, DType
from mcutool.ir.program import Struct
from mcutool.ir.program.struct import Multipliers, Pointer, RightShift
from mcutool.ops.fixedpoint import wrap

_ENTRIES = 256
_STEPS_PER_UNIT = 3 * 2**12
"""How many integer steps make 1.0 in the scaled argument."""


@functools.cache
def _table() -> NDArray[np.uint16]:
    """logistic(i / 24) with 16 fractional bits, raised by half the sag of a chord through it."""
    before, exact, after = (
        2**16 / (1 + np.exp(-(np.arange(_ENTRIES) + side) / 24)) for side in (-0.5, 0, 0.5)
    )
    table: NDArray[np.uint16] = np.rint(exact + (2 * exact - before - after) / 4).astype(np.uint16)
    table[-1] = 2**16 - 1
    return table


class Sigmoid(Struct):
    """Both functions, for one input scale. Results have 15 fractional bits.

    An input stands for input * multiplier / 2**shift / (3 * 2**12), so the defaults suit
    one with 12 fractional bits.
    """

    multiplier: Multipliers[int] = 3
    shift: RightShift = 0
    table: Annotated[NDArray[np.uint16], Pointer(DType.UINT16)] = field(default_factory=_table)

    @classmethod
    def of(cls, scale: float) -> "Sigmoid":
        """With a multiplier of 15 bits, rounded down. A huge scale gives one of more."""
        real = scale * _STEPS_PER_UNIT
        shift = next((n for n in range(31) if math.ldexp(real, n + 1) > 2**15 - 1), 31)
        return cls(multiplier=int(math.ldexp(real, shift)), shift=shift)

    def logistic(self, values: ArrayLike) -> Array:
        negative, upper = self._upper_half(values, 9, (2**16 - 2) << 9)
        share = (upper + 2**9) >> 10
        return np.asarray(np.where(negative, 2**15 - share, share))

    def tanh(self, values: ArrayLike) -> Array:
        """tanh(x) = 2 * logistic(2 * x) - 1."""
        negative, upper = self._upper_half(values, 8, (2**16 - 1) << 8)
        magnitude = (upper - 2**23 + 2**7) >> 8
        return np.asarray(np.where(negative, -magnitude, magnitude))

    def _upper_half(self, values: ArrayLike, bits: int, beyond: int) -> tuple[Array, Array]:
        """Each argument's sign, and the table at its magnitude, both with `bits` more bits."""
        product = np.asarray(values, np.int64) * self.multiplier
        scaled = wrap(product + (1 << self.shift >> 1)) >> self.shift
        knots = np.arange(_ENTRIES) << bits
        line = np.interp(np.abs(scaled), knots, self.table.astype(np.int64) << bits)
        return scaled < 0, np.where(np.abs(scaled) < knots[-1], line.astype(np.int64), beyond)
