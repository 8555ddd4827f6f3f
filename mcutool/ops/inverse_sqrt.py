"""1 / sqrt(n) as a quantised multiplier, by the Newton steps that TFLite Micro takes."""

import math

import numpy as np
from numpy.typing import ArrayLike

from mcutool.ir.graph import Array
from mcutool.ops.fixedpoint import (
    INT32_MAX,
    bit_length,
    high_multiply,
    rounding_shift,
    saturating_shift,
)

_ONE = 2**28


def inverse_sqrt(values: ArrayLike) -> tuple[Array, Array]:
    """Multipliers and shifts for `rescale`. Values are int32, and any below 1 counts as 1."""
    given = np.asarray(values, np.int64)
    positive = np.maximum(given, 2)
    # Powers of four bring each value into [2**27, 2**29).
    fours = (bit_length(positive) - 28) // 2
    normal = positive << np.maximum(-2 * fours, 0) >> np.maximum(2 * fours, 0)
    half = rounding_shift(normal >> 1, 1)
    root = np.full_like(given, _ONE)
    for _ in range(5):
        cube = saturating_shift(high_multiply(high_multiply(root, root), root), 6)
        root = saturating_shift(high_multiply(3 * _ONE // 2, root) - high_multiply(half, cube), 3)
    multiplier, shift = high_multiply(root, round(math.sqrt(0.5) * 2**31)), -11 - fours
    return (
        np.where(given > 1, multiplier << np.maximum(shift, 0), INT32_MAX),
        np.where(given > 1, np.minimum(shift, 0), 0),
    )
