"""The arithmetic by which the reference runtimes evaluate curves on quantised integers.

It runs at build time only, to fill tables. Integer recipes take inputs less their zero point, and
give outputs less theirs.
"""

import math

import numpy as np

from mcutool.ir.graph import Array, DType
from mcutool.ops.fixedexp import exponential, reciprocal
from mcutool.ops.fixedpoint import (
    INT32_MAX,
    quantize_multiplier,
    rescale,
    rounding_shift,
)
from mcutool.ops.inverse_sqrt import inverse_sqrt
from mcutool.ops.unary.floats import GELU_CUBIC, Curve, erfc

_SIGMOID_BITS = 27
"""Fractional bits of the argument of the int8 logistic function and tanh."""


def in_float32(curve: Curve, values: Array) -> Array:
    """A curve, rounded at each place where the reference rounds it."""
    x = values.astype(np.float32)

    def single(inner: Curve, argument: Array) -> Array:
        return inner.exact(argument).astype(np.float32)

    with np.errstate(all="ignore"):
        match curve:
            case Curve.ELU:
                return np.where(x < 0, single(Curve.EXP, x) - 1, x)
            case Curve.GELU:
                return np.asarray(x / 2 * erfc(x * -math.sqrt(0.5)).astype(np.float32))
            case Curve.GELU_TANH:
                argument = math.sqrt(2 / math.pi) * x * (1 + GELU_CUBIC * x * x)
                return np.asarray(x / 2 * (1 + single(Curve.TANH, argument)))
            case Curve.LOGISTIC:
                return np.asarray(1 / (1 + single(Curve.EXP, -x)))
            case Curve.RSQRT:
                return np.asarray(1 / np.sqrt(x))
            case _:
                return single(curve, x)


def sigmoid_int8(curve: Curve, values: Array, scale: float) -> Array:
    """LOGISTIC in steps of 1/256, or TANH in steps of 1/128. `scale` is from 2**-28 up to 8."""
    multiplier, shift = quantize_multiplier(scale * 2**_SIGMOID_BITS)
    saturates = np.abs(values) >= (15 << _SIGMOID_BITS) >> shift
    argument = np.where(saturates, 0, rescale(values, multiplier, shift))
    if curve is Curve.TANH:
        # tanh(x) = 2 / (1 + exp(-2 * x)) - 1
        upper = reciprocal(2**31 + exponential(-np.abs(argument)))
        steps = np.sign(argument) * rounding_shift(2 * upper - 2**31, 24)
    else:
        upper = reciprocal(2**31 + exponential(-np.abs(argument), _SIGMOID_BITS))
        share = np.select([argument > 0, argument < 0], [upper, INT32_MAX - upper], 2**30)
        steps = rounding_shift(share, 23)
    return np.where(saturates, np.sign(values) * 256, steps)


def rsqrt(values: Array, scale: float, output_scale: float) -> Array:
    bits = 20
    multipliers, shifts = inverse_sqrt(values)
    divisor = np.sqrt(np.float32(scale)) * np.float32(output_scale)
    multiplier, shift = quantize_multiplier(1 / float(divisor))
    steps = rescale(rescale(1, multipliers, shifts + bits), multiplier, shift - bits)
    return np.where(values > 0, steps, 256)


def _times_int16(values: Array, factor: np.float32, before: int = 0) -> Array:
    """values * 2**before, saturated, times the 15-bit fraction of `factor`."""
    least, greatest = DType.INT16.limits
    fraction = min((int(quantize_multiplier(factor)[0]) + 2**15) >> 16, greatest)
    widened = np.clip(values << min(before, 16), least, greatest)
    return np.asarray((widened * fraction + 2**14) >> 15)


def hard_swish(values: Array, scale: float, output_scale: float) -> Array:
    """In 16 bits throughout. `scale` is below 128 times `output_scale`."""
    fine, fine_scale = values << 7, np.float32(scale) / 128
    to_gate, to_output = fine_scale / np.float32(3 / 2**15), fine_scale / np.float32(output_scale)
    shift = int(quantize_multiplier(to_gate)[1])
    if shift > 0:
        thirds = np.clip(2 * _times_int16(fine, to_gate, shift - 1), *DType.INT16.limits)
    else:
        thirds = rounding_shift(_times_int16(fine, to_gate), -shift)
    product = ((thirds + 2**15) >> 1) * _times_int16(fine, to_output)
    truncated = np.sign(product) * (np.abs(product) >> 15)
    return rounding_shift(truncated, -quantize_multiplier(to_output)[1])
