"""The least and greatest values that integer arithmetic can reach, to tell where it may wrap."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from mcutool.ir.graph import Array
from mcutool.ir.program import View
from mcutool.ops.fixedpoint import INT32_MAX, INT32_MIN, short_multiplier


@dataclass(frozen=True)
class Bounds:
    """An interval for each element. Doubles hold every int32 sum exactly, and never wrap."""

    low: Array
    high: Array

    @classmethod
    def between(cls, low: ArrayLike, high: ArrayLike) -> "Bounds":
        return cls(np.asarray(low, np.float64), np.asarray(high, np.float64))

    @classmethod
    def of(cls, view: View, zero_point: int = 0) -> "Bounds":
        """The bounds of any value of the view's type, less a zero point."""
        low, high = view.dtype.limits
        return cls.between(low - zero_point, high - zero_point)

    def summed(self, count: int) -> "Bounds":
        return Bounds(self.low * count, self.high * count)

    def in_groups(self, size: int) -> "Bounds":
        """The sums of each `size` neighbours."""
        return Bounds(*(end.reshape(-1, size).sum(axis=1) for end in (self.low, self.high)))

    def weighted(self, weights: View, zero_points: Array | None = None) -> "Bounds":
        """The sum of products with each row of `weights`. The rows' zero points may repeat."""
        rows, depth = weights.shape[0], weights.size // weights.shape[0]
        zeros = np.zeros(rows) if zero_points is None else np.resize(zero_points, rows)
        if not weights.is_constant:
            ends = [(w - zeros) * x for w in weights.dtype.limits for x in (self.low, self.high)]
            return Bounds(np.min(ends, axis=0), np.max(ends, axis=0)).summed(depth)
        values = weights.values().reshape(rows, depth)
        above, below = (
            side(values, zeros.astype(values.dtype)[:, None]).sum(axis=1, dtype=np.float64)
            - zeros.astype(np.float64) * depth
            for side in (np.maximum, np.minimum)
        )
        return Bounds(above * self.low + below * self.high, above * self.high + below * self.low)

    def biased(self, bias: View | None) -> "Bounds":
        if bias is None:
            return self
        ends = (bias.values().ravel(),) * 2 if bias.is_constant else bias.dtype.limits
        low, high = (np.resize(np.asarray(end, np.float64), self.low.shape) for end in ends)
        return Bounds(self.low + low, self.high + high)

    def overflow(
        self, multipliers: ArrayLike = 1, shifts: ArrayLike = 0, what: str = "a sum"
    ) -> str | None:
        """How int32 values could wrap, up to the point where `rescale` multiplies them."""
        matters = np.asarray(multipliers) != 0
        if beyond := self._scaled(matters)._beyond_int32():
            return f"{what} could reach {beyond:,}"
        if beyond := self._scaled(matters * 2.0 ** np.maximum(shifts, 0))._beyond_int32():
            return f"{what}, once shifted left for its output's scale, could reach {beyond:,}"
        return None

    def wide_overflow(self, multipliers: ArrayLike, shifts: ArrayLike) -> str | None:
        """The same for int64 sums and `rescale_wide`, whose result has 32 bits."""
        products = self._scaled(short_multiplier(multipliers))
        if beyond := products._scaled(2.0 ** (np.asarray(shifts) - 15))._beyond_int32():
            return f"a sum, once in its output's scale, could reach {beyond:,}"
        if beyond := products._scaled(2.0**-32)._beyond_int32():
            return f"a sum times its multiplier could reach {beyond << 32:.3g}"
        return None

    def _scaled(self, factors: ArrayLike) -> "Bounds":
        """The factors are not negative. They repeat, if there are too few."""
        each = np.resize(np.asarray(factors, np.float64), self.low.shape)
        return Bounds(self.low * each, self.high * each)

    def _beyond_int32(self) -> int | None:
        low, high = int(self.low.min(initial=0)), int(self.high.max(initial=0))
        if high > INT32_MAX:
            return high
        return low if low < INT32_MIN else None
