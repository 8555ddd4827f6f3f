"""Seeded inputs, for testing a model when the user brings none."""

import numpy as np

from mcutool.graph import Array, DType, Tensor

_SPREADS = (1.0, 0.25, 0.05)
"""Full-range noise drives most models into saturation, so quieter samples take turns with it."""


def random_samples(tensor: Tensor, count: int, random: np.random.Generator) -> Array:
    shape = (count, *tensor.shape)
    spread = np.resize(_SPREADS, count).reshape(-1, *(1,) * tensor.rank)
    if tensor.dtype.is_float:
        return np.asarray(random.standard_normal(shape) * spread, tensor.dtype.numpy)
    if tensor.dtype is DType.BOOL or tensor.quantization is None:
        # Plain integers are counts or indices, and large ones would be out of range.
        return random.integers(0, 2, shape).astype(tensor.dtype.numpy)
    low, high = tensor.dtype.limits
    zero = tensor.quantization.zero_points[0]
    values = zero + (random.integers(low, high + 1, shape) - zero) * spread
    return np.asarray(np.clip(np.rint(values), low, high).astype(tensor.dtype.numpy))
