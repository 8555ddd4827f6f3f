"""Real values, and the integers that stand for them."""

import numpy as np

from mcutool.ir.graph import Array, Tensor


def dequantize(array: Array, tensor: Tensor) -> Array:
    return tensor.dequantize(array) if tensor.is_quantized else array


def nearest_in(tensor: Tensor, reals: Array) -> Array:
    """The nearest values that the tensor's type can hold."""
    if tensor.is_quantized:
        reals = tensor.quantize(reals).clip(*tensor.dtype.limits)
    return reals.astype(tensor.dtype.numpy)


def real_range(tensor: Tensor) -> tuple[float, float]:
    """What an integer tensor can stand for."""
    low, high = (dequantize(np.array(limit), tensor) for limit in tensor.dtype.limits)
    return float(low.min()), float(high.max())


def is_one_hot(rows: Array) -> bool:
    is_binary = rows.shape[-1] > 1 and np.isin(rows, (0, 1)).all()
    return bool(is_binary and (rows.sum(axis=-1) == 1).all())
