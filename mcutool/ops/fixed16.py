"""The logistic function and tanh in 16-bit fixed point, as LiteRT's integer LSTM computes them.

They take the steps of `fixedexp` in half the width. Results have 15 fractional bits.
"""

import math

import numpy as np

from mcutool.ir.graph import Array
from mcutool.ops.fixedexp import fixed
from mcutool.ops.fixedpoint import rounding_shift

ONE = 2**15 - 1
"""The nearest value to 1 that has 15 fractional bits."""
SUM_BITS = 12
"""Fractional bits of the logistic function's argument."""


def logistic(values: Array) -> Array:
    upper = np.minimum(2 * _reciprocal(_exponential(-np.abs(values), SUM_BITS)), ONE)
    return np.where(values == 0, 2**14, np.where(values > 0, upper, ONE - upper))


def tanh(values: Array, bits: int = SUM_BITS) -> Array:
    """2 / (1 + exp(-2 x)) - 1, where x has from 9 to 15 fractional `bits`."""
    doubled = _reciprocal(_exponential(-np.abs(values), bits - 1))
    return np.asarray(np.sign(values) * np.minimum(4 * (doubled - 2**13), ONE))


def _multiply(left: Array | int, right: Array | int) -> Array:
    return np.asarray((np.multiply(left, right) + 2**14) >> 15)


def _exponential(argument: Array, bits: int) -> Array:
    """exp(x) for x < 0: a series on a quarter, then a factor for each higher bit."""
    quarter = 1 << (bits - 2)
    within = argument % quarter - quarter
    x = (within << (15 - bits)) + fixed(1 / 8, 15)
    square = _multiply(x, x)
    higher = rounding_shift(_multiply(square, square), 2) + _multiply(square, x)
    series = x + rounding_shift(_multiply(higher, fixed(1 / 3, 15)) + square, 1)
    centre = fixed(math.exp(-1 / 8), 15)
    result = np.minimum(centre + _multiply(centre, series), ONE)
    quarters = (within - argument) >> (bits - 2)
    for bit in range(6):
        factor = fixed(math.exp(-(2**bit) / 4), 15)
        result = np.where(quarters >> bit & 1, _multiply(result, factor), result)
    return np.where(quarters >> 6, 0, result)


def _reciprocal(fraction: Array) -> Array:
    """2 / (1 + x) with 13 fractional bits, for x in [0, 1): three Newton steps."""
    half = (fraction + 2**15) >> 1
    estimate = fixed(48 / 17, 13) + _multiply(half, fixed(-32 / 17, 13))
    for _ in range(3):
        estimate = estimate + 4 * _multiply(estimate, 2**13 - _multiply(half, estimate))
    return estimate
