"""The kinds of fused activation on floats, which variants apply in different ways."""

import enum
import math

from mcutool.ops.quantization import FLOAT_MAX, FloatRange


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
        if limits.high >= FLOAT_MAX and limits.low <= -FLOAT_MAX:
            return cls.NONE if math.isinf(limits.low) and math.isinf(limits.high) else cls.FINITE
        if limits.low == 0 and limits.high > 0:
            return cls.RELU if limits.high >= FLOAT_MAX else cls.CAPPED_RELU
        return cls.OTHER
