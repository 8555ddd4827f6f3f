"""The reference's fixed-point exponential and reciprocal, to the last bit."""

import math

import numpy as np

from mcutool.graph import Array
from mcutool.ops.fixedpoint import INT32_MAX, high_multiply, rounding_shift, saturating_shift

ARGUMENT_BITS = 26
"""Fractional bits of the exponential's argument."""


def fixed(real: float, fractional_bits: int = 31) -> int:
    return round(math.ldexp(real, fractional_bits))


def exponential(argument: Array) -> Array:
    """exp(x) with 31 fractional bits, for x <= 0: a series on a quarter, then a factor per bit."""
    quarter = 1 << (ARGUMENT_BITS - 2)
    within = argument % quarter - quarter
    x = saturating_shift(within, 31 - ARGUMENT_BITS) + fixed(1 / 8)
    square = high_multiply(x, x)
    higher = rounding_shift(high_multiply(square, square), 2) + high_multiply(square, x)
    series = x + rounding_shift(high_multiply(higher, fixed(1 / 3)) + square, 1)
    centre = fixed(math.exp(-1 / 8))
    result = centre + high_multiply(centre, series)
    for power in range(-2, 31 - ARGUMENT_BITS):
        has_bit = (within - argument) >> (ARGUMENT_BITS + power) & 1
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
