"""The four-byte digest of a range of a tensor: the host's half of mcu_digest.c."""

import math
import zlib
from typing import NamedTuple

import numpy as np

from mcutool.ir.graph import Array

_UNITS_PER_TOLERANCE = 1024
_EXPONENT_BIAS = 150
"""A float32 is its significand, as an integer, times 2 to its exponent field less this."""
_HUGE, _INFINITE, _NOT_A_NUMBER = 1 << 26, 0x5A5A5A5, 0x6D2B79F


class Digest(NamedTuple):
    scale: int
    """0 for a CRC. For floats, the exponent field of the unit in which they are summed."""
    value: int


def digest(values: Array, tolerance: float) -> Digest:
    """A CRC, or for floats two weighted sums that rounding barely moves and `tolerance` does."""
    if values.dtype != np.float32:
        return Digest(0, zlib.crc32(values.tobytes()))
    exponent = math.frexp(tolerance / _UNITS_PER_TOLERANCE)[1] - 1
    with np.errstate(invalid="ignore"):
        scaled = np.ldexp(values.astype(np.float64), -exponent)
    scaled = np.where(np.isinf(scaled), np.sign(scaled) * _INFINITE, scaled.clip(-_HUGE, _HUGE))
    units = np.where(np.isnan(scaled), _NOT_A_NUMBER, scaled).astype(np.int64)

    bits = np.arange(1, values.size + 1, dtype=np.uint32) * np.uint32(0x9E3779B1)
    bits = (bits ^ bits >> 15) * np.uint32(0x85EBCA6B)
    bits ^= bits >> 13
    low, high = (_upper_half(units @ _weights(half)) for half in (bits, bits >> 16))
    return Digest(exponent + _EXPONENT_BIAS, high << 16 | low)


def _weights(bits: Array) -> Array:
    size = (bits & 0xFF | 0x101).astype(np.int64)
    return np.where(bits & 0x100, -size, size)


def _upper_half(total: Array) -> int:
    return (int(total) + 0x8000) >> 16 & 0xFFFF
