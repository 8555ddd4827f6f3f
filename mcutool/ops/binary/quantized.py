"""The fixed-point kernels that reproduce the reference's quantised arithmetic.

Each rounds in its own way, which is why one kernel cannot serve them all.
"""

import numpy as np

from mcutool.ir.graph import Array, Tensor
from mcutool.ir.program import Struct
from mcutool.ir.program.struct import Fixed, Input, Level, Output, Typed
from mcutool.ops.binary.base import Binary
from mcutool.ops.binary.plain import Arithmetic, check_divisors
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
        fine = self.operation.on_integers(self.left_term.apply(left), self.right_term.apply(right))
        return self.finish(self.output_scale.apply(fine))


class Factors(QuantizedBinary):
    """Operands that keep their own scales."""

    left_zero_point: Level
    right_zero_point: Level

    def centre(self, left: Array, right: Array) -> tuple[Array, Array]:
        return left - np.int64(self.left_zero_point), right - np.int64(self.right_zero_point)


class Mul(Factors):
    def combine(self, left: Array, right: Array) -> Array:
        return self.finish(self.output_scale.apply(np.multiply(*self.centre(left, right))))


class Prelu(Factors):
    positive_scale: Scale

    def combine(self, left: Array, right: Array) -> Array:
        values, slopes = self.centre(left, right)
        negative = self.output_scale.apply(values * slopes)
        return self.finish(np.where(values >= 0, self.positive_scale.apply(values), negative))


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
