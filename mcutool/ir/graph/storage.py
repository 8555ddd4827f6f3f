"""How a constant's elements are stored. Other modules take and give them unpacked.

Int4 is flat and two to a byte, the first in the low half. Every other type is stored as it is.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcutool.ir.graph.dtype import DType


def pack(values: NDArray[Any], dtype: DType) -> NDArray[Any]:
    if not dtype.is_packed:
        return values
    nibbles = np.pad(values.ravel(), (0, values.size % 2)).astype(np.uint8) & 0xF
    return np.asarray(nibbles[0::2] | nibbles[1::2] << 4)


def unpack(stored: NDArray[Any], dtype: DType, shape: tuple[int, ...]) -> NDArray[Any]:
    if dtype.is_packed:
        high_halves = np.stack([stored << 4, stored], axis=-1).view(np.int8)
        stored = np.ravel(high_halves >> 4)[: math.prod(shape)]
    return stored.reshape(shape)
