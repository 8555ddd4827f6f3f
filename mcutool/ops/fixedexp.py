"""The reference's fixed-point exponential, reciprocal and logarithm, to the last bit."""

import math

import numpy as np

from mcutool.ir.graph import Array
from mcutool.ops.fixedpoint import (
    INT32_MAX,
    bit_length,
    high_multiply,
    rounding_shift,
    saturating_shift,
)

ARGUMENT_BITS = 26
"""Fractional bits of the exponential's argument."""


def fixed(real: float, fractional_bits: int = 31) -> int:
    return round(math.ldexp(real, fractional_bits))


def exponential(argument: Array, bits: int = ARGUMENT_BITS) -> Array:
    """exp(x) with 31 fractional bits, for x <= 0: a series on a quarter, then a factor per bit.

    x has `bits` fractional bits.
    """
    quarter = 1 << (bits - 2)
    within = argument % quarter - quarter
    x = saturating_shift(within, 31 - bits) + fixed(1 / 8)
    square = high_multiply(x, x)
    higher = rounding_shift(high_multiply(square, square), 2) + high_multiply(square, x)
    series = x + rounding_shift(high_multiply(higher, fixed(1 / 3)) + square, 1)
    centre = fixed(math.exp(-1 / 8))
    result = centre + high_multiply(centre, series)
    for power in range(-2, 31 - bits):
        has_bit = (within - argument) >> (bits + power) & 1
        result = np.where(has_bit, high_multiply(result, fixed(math.exp(-(2.0**power)))), result)
    return np.where(argument == 0, INT32_MAX, result)


def reciprocal(mantissa: Array) -> Array:
    """1 / m for m in [1, 2), both with 31 fractional bits: three Newton steps on m / 2."""
    half = mantissa >> 1
    estimate = fixed(48 / 17, 29) + high_multiply(half, fixed(-32 / 17, 29))
    for _ in range(3):
        error = fixed(1, 29) - high_multiply(half, estimate)
        estimate = estimate + saturating_shift(high_multiply(estimate, error), 2)
    return saturating_shift(estimate, 1)


def logarithm(values: Array, integer_bits: Array) -> Array:
    """log(x) with ARGUMENT_BITS fractional bits, for x >= 1 with `integer_bits` integer bits.

    x is a power of sqrt(2) times a number r near 2**(-1/4), and a rational function gives log(r).
    """
    root_half, centre, root_root_two = fixed(2**-0.5), fixed(2**-0.25), 2**0.25
    room = 31 - bit_length(values)
    more_room = 31 - bit_length(high_multiply(values, root_half))
    r = np.minimum(2 * high_multiply(values << room, root_half), values << more_room)
    r = np.minimum(r, INT32_MAX)
    quarters = np.maximum(4 * (integer_bits - room) - 3, 4 * (integer_bits - more_room) - 1)

    mean, gap = (r + centre + 1) >> 1, 2 * (r - centre)
    square = high_multiply(gap, gap)
    cubic = high_multiply(high_multiply(gap, square), fixed(11 / 240 * root_root_two))
    quadratic = fixed(2 / root_root_two - root_root_two) + gap
    quadratic = quadratic + high_multiply(square, fixed(root_root_two / 20))
    above_one = high_multiply(mean, quadratic) + high_multiply(gap, fixed(root_root_two / 4))

    bits = ARGUMENT_BITS - 1
    numerator = rounding_shift(high_multiply(gap, r) + cubic, 31 - bits)
    fraction = high_multiply(numerator, reciprocal(above_one + 2**31))
    whole = high_multiply(quarters << (bits - 2), fixed(math.log(2)))
    return np.asarray(2 * (whole + fraction))
