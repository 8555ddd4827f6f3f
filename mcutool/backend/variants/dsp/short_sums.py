"""Sums that are defined in 64 bits, but that the weights keep within 32."""

import numpy as np
from numpy.typing import ArrayLike

from mcutool.ir.graph import Array
from mcutool.ops.fixedpoint import INT32_MAX, short_multiplier

LARGEST_SHORT_SHIFT = -2
"""Leaves a bit to round by, after the high word of the product is taken."""


def sums_fit_a_word(weights: Array, biases: Array) -> bool:
    """Whether each row's biased sum of products fits in int32, for any int16 inputs."""
    products = 2**15 * np.abs(weights).reshape(len(weights), -1).sum(axis=1)
    return bool(np.all(products + np.abs(biases.astype(np.float64)) <= INT32_MAX))


def short_scale(multiplier: ArrayLike, shift: ArrayLike) -> tuple[Array, Array]:
    """The operand of SMMUL, and the rounding right shift after it, that equal `rescale_wide`."""
    is_zero = np.equal(multiplier, 0)
    return short_multiplier(multiplier) << 16, np.where(is_zero, 1, -1 - np.asarray(shift))


def has_short_scale(multiplier: ArrayLike, shift: ArrayLike) -> bool:
    return bool(np.all(np.equal(multiplier, 0) | np.less_equal(shift, LARGEST_SHORT_SHIFT)))
