"""Kernels that divide each group by a measure of its spread."""

import numpy as np

from mcutool.ir.graph import Array
from mcutool.ir.program import Context, RowForm
from mcutool.ir.program.struct import Fixed, Input, Level
from mcutool.ops.fixedpoint import rescale
from mcutool.ops.inverse_sqrt import inverse_sqrt
from mcutool.ops.quantization import FloatRange, Range
from mcutool.ops.reduce.groups import MappingKernel

UNIT_BITS = 7
"""The bytes of a unit vector are in steps of 1/128."""


class Normalize(MappingKernel):
    """gamma * x / max(sqrt(sum(x**2) / divisor + epsilon), least_spread) + beta.

    For quantised types every field is in steps. Sums are then exact, and the rest is in single
    precision with no product feeding a sum, so that fused arithmetic cannot change a result.
    """

    source = "kernels/normalize.h"

    gamma: Input
    beta: Input
    gamma_count: int
    beta_count: int
    by_instance: Fixed[bool] = False
    """Whether x is taken from its group's mean, and a channel is a group and not a place in one."""
    divisor: int
    epsilon: float
    least_spread: float = 0.0
    input_zero_point: Level = 0
    range: FloatRange

    def by_rows(self, most: int) -> RowForm | None:
        # An instance's gamma and beta go by its number, which a piece does not know.
        return None if self.by_instance else super().by_rows(most)

    def simulate(self, context: Context) -> None:
        rows, is_float = self.rows(context), self.input.dtype.is_float
        deviations, squares = self._of_floats(rows) if is_float else self._of_integers(rows)
        real = deviations.dtype.type
        spread = np.sqrt(squares / real(self.divisor) + real(self.epsilon))
        spread = np.maximum(spread, real(self.least_spread))
        shape = (len(rows), 1) if self.by_instance else (rows.shape[1],)
        gamma, beta = (np.resize(context.read(view), shape) for view in (self.gamma, self.beta))
        results = self.range.apply(deviations * gamma / spread + beta)
        self.write(context, results if is_float else np.floor(results + real(32768.5)) - 32768)

    def _of_floats(self, rows: Array) -> tuple[Array, Array]:
        """The deviations, and the sum of their squares, which may overflow single precision."""
        exact = rows.astype(np.float64)
        deviations = exact - exact.mean(axis=1, keepdims=True) if self.by_instance else exact
        return deviations, np.square(deviations).sum(axis=1, keepdims=True).astype(np.float32)

    def _of_integers(self, rows: Array) -> tuple[Array, Array]:
        """The same, measured from an integer near the mean and then corrected."""
        size, offsets = np.float32(self.groups.size), rows.astype(np.int64) - self.input_zero_point

        def total(values: Array) -> Array:
            return np.asarray(values.sum(axis=1, keepdims=True), np.float32)

        if not self.by_instance:
            return offsets.astype(np.float32), total(offsets**2)
        offsets -= np.floor(total(offsets) / size + np.float32(65536.5)).astype(np.int64) - 65536
        rest = total(offsets)
        return offsets.astype(np.float32) - rest / size, total(offsets**2) - rest * rest / size


class NormalizeBytes(MappingKernel):
    """Makes unit vectors with the reference's fixed-point inverse square root."""

    source = "kernels/normalize.h"

    input_zero_point: Level
    headroom_bits: int
    """How much of UNIT_BITS comes before the first rounding: the reference's types differ."""
    zero_point: Level
    range: Range

    def simulate(self, context: Context) -> None:
        offsets = self.rows(context).astype(np.int64) - self.input_zero_point
        multipliers, shifts = inverse_sqrt(np.square(offsets).sum(axis=1, keepdims=True))
        shifts = shifts + UNIT_BITS - self.headroom_bits
        steps = rescale(offsets << self.headroom_bits, multipliers, shifts)
        self.write(context, self.range.apply(steps + self.zero_point))
