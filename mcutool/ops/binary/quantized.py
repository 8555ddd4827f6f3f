"""The fixed-point kernels that reproduce the reference's quantised arithmetic.

Each rounds in its own way, which is why one kernel cannot serve them all.
"""

import numpy as np

from mcutool.ir.graph import Array, Tensor
from mcutool.ir.program import Struct, View
from mcutool.ir.program.struct import Fixed, Input, Level, Output, Typed
from mcutool.ops.binary.base import Binary
from mcutool.ops.binary.plain import Arithmetic, check_divisors
from mcutool.ops.bounds import Bounds
from mcutool.ops.fixedexp import reciprocal
from mcutool.ops.fixedpoint import bit_length, high_multiply, rounding_shift, wrap
from mcutool.ops.quantization import Range, Scale, scale_and_zero


class QuantizedBinary(Binary):
    source = "kernels/binary/quantized.h"

    left: Typed[Input]
    right: Typed[Input]
    output: Typed[Output]
    output_scale: Scale
    output_zero_point: Level
    range: Range

    def finish(self, scaled: Array) -> Array:
        return self.range.apply(wrap(scaled + self.output_zero_point))

    def corners(self) -> tuple[Array, Array]:
        """Each operand's least and greatest values, which broadcast to the four pairs."""
        return _ends(self.left)[:, None], _ends(self.right)


def _ends(operand: View) -> Array:
    values = operand.values() if operand.is_constant else np.array(operand.dtype.limits)
    return np.array([values.min(), values.max()], np.int64)


def _shift_overflow(values: Array, scale: Scale, what: str) -> str | None:
    """Lowering sees that values fit int32, so only the shift for a large factor can wrap them."""
    if scale.shift <= 0:
        return None
    return Bounds.between(values.min(), values.max()).overflow(scale.multiplier, scale.shift, what)


class Term(Struct):
    """Takes an operand to a fine scale that it shares with another."""

    zero_point: Level
    headroom_bits: int
    scale: Scale

    @classmethod
    def of(cls, tensor: Tensor, headroom_bits: int, unit: float = 1.0) -> "Term":
        """To steps of `unit` / 2**`headroom_bits`."""
        scale, zero_point = scale_and_zero(tensor)
        return cls(zero_point=zero_point, headroom_bits=headroom_bits, scale=Scale.of(scale / unit))

    def apply(self, values: Array) -> Array:
        return self.scale.apply((values.astype(np.int64) - self.zero_point) << self.headroom_bits)


class Add(QuantizedBinary):
    """Brings both operands to one fine scale, combines them, and rescales the result."""

    operation: Fixed[Arithmetic]
    """ADD, SUB or SQUARED_DIFFERENCE."""
    left_term: Term
    right_term: Term

    def combine(self, left: Array, right: Array) -> Array:
        return self.finish(self.output_scale.apply(self._fine(left, right)))

    def overflow(self) -> str | None:
        return _shift_overflow(self._fine(*self.corners()), self.output_scale, "a result")

    def _fine(self, left: Array, right: Array) -> Array:
        return self.operation.on_integers(self.left_term.apply(left), self.right_term.apply(right))


class Factors(QuantizedBinary):
    """Operands that keep their own scales."""

    left_zero_point: Level
    right_zero_point: Level

    def centre(self, left: Array, right: Array) -> tuple[Array, Array]:
        return left - np.int64(self.left_zero_point), right - np.int64(self.right_zero_point)


class Mul(Factors):
    def combine(self, left: Array, right: Array) -> Array:
        return self.finish(self.output_scale.apply(np.multiply(*self.centre(left, right))))

    def overflow(self) -> str | None:
        products = np.multiply(*self.centre(*self.corners()))
        return _shift_overflow(products, self.output_scale, "a product")


class Prelu(Factors):
    positive_scale: Scale

    def combine(self, left: Array, right: Array) -> Array:
        values, slopes = self.centre(left, right)
        negative = self.output_scale.apply(values * slopes)
        return self.finish(np.where(values >= 0, self.positive_scale.apply(values), negative))

    def overflow(self) -> str | None:
        values, slopes = self.centre(*self.corners())
        above = _shift_overflow(np.maximum(values, 0), self.positive_scale, "an input")
        below = _shift_overflow(np.minimum(values, 0) * slopes, self.output_scale, "a product")
        return above or below


class Div(Factors):
    """Multiplies by the divisor's reciprocal, with both operands normalised to 31 bits."""

    source = "kernels/binary/divide.h"

    def combine(self, left: Array, right: Array) -> Array:
        dividends, divisors = self.centre(left, right)
        check_divisors(divisors)
        dividends, divisors = dividends * np.sign(divisors), np.abs(divisors)
        length = bit_length(divisors)
        headroom = 31 - bit_length(np.maximum(dividends, ~dividends))
        quotients = high_multiply(dividends << headroom, reciprocal(divisors << (32 - length)))
        scaled = high_multiply(quotients, self.output_scale.multiplier)
        shift = headroom + length - 1 - self.output_scale.shift
        # Beyond these shifts a quotient saturates, or rounds to zero, all the same.
        return self.finish(rounding_shift(scaled, np.clip(shift, 8, 33)))
