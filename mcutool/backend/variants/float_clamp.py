"""The kinds of fused activation on floats, which variants apply in different ways."""

import enum
import math

import numpy as np

from mcutool.ops.quantization import FloatRange

_LARGEST = float(np.finfo(np.float32).max)


class FloatClamp(enum.Enum):
    """fpu/conv.inc knows their order."""

    NONE = enum.auto()
    FINITE = enum.auto()
    """It changes only infinities."""
    RELU = enum.auto()
    CAPPED_RELU = enum.auto()
    OTHER = enum.auto()

    @classmethod
    def of(cls, limits: FloatRange) -> "FloatClamp":
        if limits.high >= _LARGEST and limits.low <= -_LARGEST:
            return cls.NONE if math.isinf(limits.low) and math.isinf(limits.high) else cls.FINITE
        if limits.low == 0 and limits.high > 0:
            return cls.RELU if limits.high >= _LARGEST else cls.CAPPED_RELU
        return cls.OTHER
