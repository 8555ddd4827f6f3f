"""How the scales of an operator's tensors relate, for whoever must choose them.

A rule is TFLite's convention. Lowering checks for itself, and many kernels take other scales too.
"""

from dataclasses import dataclass

import numpy as np

from mcutool.ir.graph import Array, DType, Quantization


@dataclass(frozen=True)
class Free:
    """The output's scale follows from the range of its values."""


@dataclass(frozen=True)
class SameAsInput:
    """The output has the scale and the zero point of the data that it reads."""

    selects: bool = True
    """Whether each result is one of the values read, or a bound. If so, it makes no difference
    whether they are rounded before the layer or after it."""


@dataclass(frozen=True)
class FixedRange:
    """The output covers from `low` until just below `high`, whatever the input."""

    low: float
    high: float

    def quantization(self, dtype: DType) -> Quantization:
        least, greatest = dtype.limits
        if dtype is DType.INT16:  # Its zero point is always 0.
            return Quantization.of(max(-self.low, self.high) / -least)
        scale = (self.high - self.low) / (greatest - least + 1)
        return Quantization.of(scale, least - round(self.low / scale))


@dataclass(frozen=True)
class Weighted:
    """Sums of products with weights. The output's scale is free, and the bias has the sums'."""

    channel_axis: int = 0
    """The weights' axis of output channels, each of which may have its own scale."""
    source: int = 0
    """Which input it is, as are the next two."""
    weights: int = 1
    bias: int = 2


ScaleRule = Free | SameAsInput | FixedRange | Weighted
FREE, SAME_AS_INPUT, AVERAGED = Free(), SameAsInput(), SameAsInput(selects=False)


def bias_scales(source: Quantization, weights: Quantization) -> Array:
    """The scales of the sums, which kernels take the bias to have whatever the file says."""
    return np.asarray(np.multiply(weights.scales, source.scales[0]))
