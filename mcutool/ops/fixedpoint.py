"""The integer arithmetic of quantised models, as TFLite Micro's reference kernels define it.

Functions take and return int64 arrays that hold int32 values.
"""

import numpy as np
from numpy.typing import ArrayLike

from mcutool.ir.graph import Array
from mcutool.ir.graph.rounding import round_away

INT32_MIN, INT32_MAX = -(2**31), 2**31 - 1
LARGEST_WIDE_SHIFT = 14


def quantize_multiplier(real: ArrayLike) -> tuple[Array, Array]:
    """Splits reals into 31-bit fractions and exponents: real = multiplier * 2**(shift - 31)."""
    fraction, exponent = np.frexp(np.asarray(real, np.float64))
    multiplier = round_away(fraction * 2**31).astype(np.int64)
    carried = multiplier == 2**31
    multiplier, shift = multiplier >> carried, exponent.astype(np.int64) + carried
    vanishes = shift < -31
    return np.where(vanishes, 0, multiplier), np.where(vanishes, 0, shift)


def wrap(values: ArrayLike) -> Array:
    """Reduces modulo 2**32 into the range of int32."""
    return np.asarray(values, np.int64).astype(np.int32).astype(np.int64)


def bit_length(values: Array) -> Array:
    """Of integers from 0 to 2**53."""
    return np.asarray(np.frexp(values.astype(np.float64))[1], np.int64)


def high_multiply(left: ArrayLike, right: ArrayLike) -> Array:
    """left * right / 2**31, with halves rounded up."""
    product = np.asarray(left, np.int64) * np.asarray(right, np.int64)
    product += 2**30
    product >>= 31
    return np.asarray(np.minimum(product, INT32_MAX))


def rounding_shift(values: ArrayLike, shift: ArrayLike) -> Array:
    """values / 2**shift, with halves rounded away from zero."""
    values, shift = np.asarray(values, np.int64), np.asarray(shift, np.int64)
    sizes = np.abs(values) + (1 << shift >> 1)
    sizes >>= shift
    sizes *= np.sign(values)
    return np.asarray(sizes)


def saturating_shift(values: ArrayLike, shift: int) -> Array:
    """values * 2**shift, held within int32."""
    return np.asarray(np.clip(np.asarray(values, np.int64) << shift, INT32_MIN, INT32_MAX))


def rescale(values: ArrayLike, multiplier: ArrayLike, shift: ArrayLike) -> Array:
    """Multiplies by a quantised multiplier. The reference rounds twice, and so does this."""
    shift = np.asarray(shift, np.int64)
    left, right = np.maximum(shift, 0), np.maximum(-shift, 0)
    widened = np.asarray(values, np.int64) << left if left.any() else values
    return rounding_shift(high_multiply(wrap(widened), multiplier), right)


def short_multiplier(multiplier: ArrayLike) -> Array:
    """The 15 bits of a multiplier that `rescale_wide` uses."""
    return np.asarray(np.minimum((np.asarray(multiplier, np.int64) + 2**15) >> 16, 2**15 - 1))


def rescale_wide(values: ArrayLike, multiplier: ArrayLike, shift: ArrayLike) -> Array:
    """The same for int64 values: the multiplier is cut to 15 bits, and halves round up, once.

    `shift` must not exceed LARGEST_WIDE_SHIFT.
    """
    short = short_multiplier(multiplier)
    places = 15 - np.asarray(shift, np.int64)
    with np.errstate(over="ignore"):
        return wrap((np.asarray(values, np.int64) * short + (1 << places >> 1)) >> places)
