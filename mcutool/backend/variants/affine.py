"""Finds a formula with one rounding that gives exactly the bytes of an 8-bit ADD or SUB.

The reference rounds up to five times, but all save the last are so fine that they decide few of the
65,536 pairs of inputs, or none. So a formula close to the real sum nearly always fits them all.
"""

import functools
import itertools
import math
from dataclasses import astuple, dataclass, field

import numpy as np

from mcutool.ir.graph import Array
from mcutool.ops.binary.plain import Arithmetic
from mcutool.ops.binary.quantized import Add, Term
from mcutool.ops.fixedpoint import INT32_MAX
from mcutool.ops.quantization import Scale

_SIGNED = np.arange(-128, 128, dtype=np.int64)
_SLOPE_BITS = 8
_MOST_FRACTION_BITS = 24
_SIGNS = {Arithmetic.ADD: 1, Arithmetic.SUB: -1}
_NUDGES = sorted(
    itertools.product((0, 4, -4, 12, -12, 32, -32, 80, -80), repeat=2),
    key=lambda pair: math.hypot(*pair),
)
"""Adjustments to try on the two slopes, smallest first."""


@dataclass(frozen=True)
class AffineSum:
    """The output before its clamp is
    `((left_slope * left >> 8) + (right_slope * right >> 8) + intercept) >> fraction_bits`.

    Uint8 inputs first lose 128. The constants and the sum all fit in int32.
    """

    left_slope: int
    right_slope: int
    intercept: int
    fraction_bits: int


@dataclass(frozen=True)
class _Sum:
    """Equal for kernels that do the same arithmetic, on whatever buffers and rows."""

    kernel: Add = field(compare=False)
    arithmetic: tuple[object, ...]


def fit_affine(kernel: Add, whole_slopes: bool = False) -> AffineSum | None:
    """An affine sum that has been checked against every pair of inputs, if one is found.

    With `whole_slopes` both are multiples of 256, so that the products need no shift.
    """
    dtype = kernel.output.dtype
    is_bytewise = kernel.left.dtype is kernel.right.dtype is dtype and dtype.nbytes() == 1
    if not is_bytewise or kernel.operation not in _SIGNS or kernel.range.low == kernel.range.high:
        return None
    parts = kernel.left_term, kernel.right_term, kernel.output_scale, kernel.range
    arithmetic = dtype, kernel.operation, kernel.output_zero_point, *map(astuple, parts)
    return _fit(_Sum(kernel, arithmetic), whole_slopes)


@functools.lru_cache(maxsize=4096)
def _fit(addition: _Sum, whole_slopes: bool) -> AffineSum | None:
    kernel, dtype = addition.kernel, addition.kernel.output.dtype
    left = _slope(kernel.left_term, kernel.output_scale)
    right = _slope(kernel.right_term, kernel.output_scale) * _SIGNS[kernel.operation]
    inputs = _SIGNED + 128 + dtype.limits[0]
    at_origin = (
        left * (inputs[128] - kernel.left_term.zero_point)
        + right * (inputs[128] - kernel.right_term.zero_point)
        + kernel.output_zero_point
    )
    largest = max(256 * abs(left), 256 * abs(right), 128 * (left + abs(right)) + abs(at_origin)) + 2
    bits = min(math.floor(math.log2(INT32_MAX / largest)), _MOST_FRACTION_BITS)
    if bits < _SLOPE_BITS:
        return None

    least, most = _wanted_sums(addition, bits)
    for nudges in _NUDGES:
        left_slope, right_slope = (
            (round(slope * 2**bits) + nudge // 4) << _SLOPE_BITS
            if whole_slopes
            else round(slope * 2 ** (bits + _SLOPE_BITS)) + nudge
            for slope, nudge in zip((left, right), nudges, strict=True)
        )
        sums = _products(left_slope)[:, None] + _products(right_slope)
        low, high = (least - sums).max(), (most - sums).min()
        intercept = int(min(max(round((at_origin + 0.5) * 2**bits), low), high))
        corners = sums[::255, ::255]
        if low <= high and np.abs(corners + intercept).max() <= INT32_MAX:
            return AffineSum(left_slope, right_slope, intercept, bits)
    return None


# Both kinds of slope are asked for, one after the other.
@functools.lru_cache(maxsize=1)
def _wanted_sums(addition: _Sum, bits: int) -> tuple[Array, Array]:
    """The sums that give each pair's output. A clamped one is open on one side."""
    kernel = addition.kernel
    inputs = _SIGNED + 128 + kernel.output.dtype.limits[0]
    wanted = kernel.combine(inputs[:, None], inputs)
    least = wanted << bits
    most = least + (2**bits - 1)
    least[wanted == kernel.range.low], most[wanted == kernel.range.high] = -(2**40), 2**40
    return least, most


def _slope(term: Term, output: Scale) -> float:
    """The output's steps in one step of an operand."""
    exponent = term.headroom_bits + term.scale.shift + output.shift - 62
    return math.ldexp(term.scale.multiplier * output.multiplier, exponent)


def _products(slope: int) -> Array:
    return slope * _SIGNED >> _SLOPE_BITS
