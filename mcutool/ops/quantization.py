"""Turns tensors' scales, zero points and fused activations into kernel parameters."""

import math

import numpy as np
from numpy.typing import ArrayLike

from mcutool.ir.graph import Array, DType, Layer, Quantization, Tensor
from mcutool.ir.graph.options import Activation
from mcutool.ir.graph.rounding import quantize
from mcutool.ir.program import Struct
from mcutool.ir.program.struct import Int8Table, Int32Table, Level, Multipliers, Shifts
from mcutool.ops import fixedpoint
from mcutool.ops.refusal import UnsupportedLayerError, require

FLOAT_MAX = float(np.finfo(np.float32).max)
_ACTIVATION_BOUNDS = {
    Activation.NONE: (-FLOAT_MAX, FLOAT_MAX),
    Activation.RELU: (0.0, FLOAT_MAX),
    Activation.RELU_N1_TO_1: (-1.0, 1.0),
    Activation.RELU6: (0.0, 6.0),
}
_LARGEST_SHIFT = 30


def quantization_of(tensor: Tensor) -> Quantization:
    quantization = tensor.quantization
    if quantization is None:
        raise UnsupportedLayerError(f"{tensor.label} is {tensor.dtype} but has no scale")
    require(
        all(math.isfinite(scale) and scale >= 0 for scale in quantization.scales),
        f"{tensor.label} has a scale that is negative or not finite",
    )
    return quantization


def zero_points_of(tensor: Tensor) -> tuple[int, ...]:
    zero_points, (low, high) = quantization_of(tensor).zero_points, tensor.dtype.limits
    require(
        all(low <= zero_point <= high for zero_point in zero_points),
        f"{tensor.label} has a zero point outside the range of {tensor.dtype}",
    )
    return zero_points


def scale_and_zero(tensor: Tensor) -> tuple[float, int]:
    """The quantisation of a tensor that must have one scale."""
    quantization = quantization_of(tensor)
    if quantization.per_channel:
        raise UnsupportedLayerError(f"{tensor.label} has a scale per channel, and needs just one")
    require(quantization.scales[0] > 0, f"{tensor.label} has a scale of zero")
    return quantization.scales[0], zero_points_of(tensor)[0]


def scale_ratio(layer: Layer, slope: float = 1.0) -> float:
    """The output's steps in one step of the input, for a line of that slope."""
    return scale_and_zero(layer.input(0))[0] * slope / scale_and_zero(layer.output)[0]


def channel_quantization(weights: Tensor, axis: int) -> Quantization:
    """The quantisation of weights that have one scale, or one for each index of `axis`."""
    quantization = quantization_of(weights)
    if quantization.per_channel and quantization.axis != axis:
        raise UnsupportedLayerError(
            f"{weights.name!r} is quantised along axis {quantization.axis}, "
            f"but its output channels are axis {axis}"
        )
    require(
        len(quantization.scales) in (1, weights.shape[axis]),
        f"{weights.name!r} has {len(quantization.scales)} scales, not {weights.shape[axis]}",
    )
    return quantization


def require_real_values(tensor: Tensor) -> None:
    """Rejects a quantised tensor that cannot be converted to and from the values it stands for."""
    quantization = tensor.quantization
    if quantization is None or tensor.dtype.numpy.kind not in "iu":
        return
    zero_points_of(tensor)
    require(all(quantization.scales), f"{tensor.label} has a scale of zero")
    count, axis = len(quantization.scales), quantization.axis
    require(
        count == 1 or (0 <= axis < tensor.rank and tensor.shape[axis] == count),
        f"{tensor.label} is {tensor.describe()}, but has {count} scales along axis {axis}",
    )


def have_same_quantization(source: Tensor, result: Tensor) -> bool:
    """Whether values may pass from one to the other unchanged."""
    if source.dtype.is_float or source.quantization is None or result.quantization is None:
        return True
    (scale, zero), (result_scale, result_zero) = scale_and_zero(source), scale_and_zero(result)
    # Converters recompute scales that should be equal, and land a few float32 steps apart.
    return zero == result_zero and math.isclose(scale, result_scale, rel_tol=1e-5)


def require_same_quantization(source: Tensor, result: Tensor) -> None:
    """Refuses to pass integers through unchanged where that would change what they stand for."""
    if not have_same_quantization(source, result):
        raise UnsupportedLayerError(
            f"{source.name!r} and {result.name!r} must have the same scale and zero point"
        )


def _bounds(activation: Activation) -> tuple[float, float]:
    if activation not in _ACTIVATION_BOUNDS:
        raise UnsupportedLayerError(f"the fused activation {activation.name} is not supported")
    return _ACTIVATION_BOUNDS[activation]


class FloatRange(Struct):
    """A fused activation on floats. NaN passes through it."""

    low: float
    high: float

    @classmethod
    def of(cls, activation: Activation) -> "FloatRange":
        low, high = _bounds(activation)
        return cls(low=low, high=high)

    def apply(self, values: Array) -> Array:
        return np.clip(values, self.low, self.high)


UNBOUNDED = FloatRange(low=-math.inf, high=math.inf)
"""Even the activation NONE holds infinities to the largest float; this does not."""


class Range(Struct):
    """A fused activation on quantised integers, within the limits of their type."""

    low: Level
    high: Level

    @classmethod
    def of(cls, activation: Activation, output: Tensor) -> "Range":
        if activation is Activation.NONE:
            return cls.whole(output.dtype)
        bounds = quantize(np.array(_bounds(activation), np.float32), *scale_and_zero(output))
        low, high = np.clip(bounds, *output.dtype.limits)
        return cls(low=int(low), high=int(high))

    @classmethod
    def whole(cls, dtype: DType) -> "Range":
        low, high = dtype.limits
        return cls(low=low, high=high)

    def apply(self, values: Array) -> Array:
        return np.clip(values, self.low, self.high)


def _split(real: ArrayLike) -> tuple[Array, Array]:
    multipliers, shifts = fixedpoint.quantize_multiplier(real)
    require(
        np.all(np.isfinite(real)) and np.all(shifts <= _LARGEST_SHIFT),
        "its output scale is too small beside its input scales",
    )
    return multipliers, shifts


class Scale(Struct):
    """A real factor in fixed point."""

    multiplier: Multipliers[int]
    shift: Shifts[int]

    @classmethod
    def of(cls, real: float) -> "Scale":
        multiplier, shift = _split(real)
        return cls(multiplier=int(multiplier), shift=int(shift))

    def apply(self, values: ArrayLike) -> Array:
        return fixedpoint.rescale(values, self.multiplier, self.shift)


class Requantization(Struct):
    """Takes sums to the output's scale, with one factor or one for each channel."""

    multipliers: Multipliers[Int32Table]
    shifts: Shifts[Int8Table]
    per_channel: bool
    zero_point: Level
    range: Range

    @classmethod
    def of(cls, reals: Array, output: Tensor, activation: Activation) -> "Requantization":
        multipliers, shifts = _split(reals)
        return cls(
            multipliers=multipliers.astype(np.int32),
            shifts=shifts.astype(np.int8),
            per_channel=len(reals) > 1,
            zero_point=scale_and_zero(output)[1],
            range=Range.of(activation, output),
        )

    def apply(self, sums: Array) -> Array:
        """Channels are the last axis of `sums`."""
        scaled = fixedpoint.rescale(sums, self.multipliers, self.shifts)
        return self.range.apply(fixedpoint.wrap(scaled + self.zero_point))

    def apply_wide(self, sums: Array) -> Array:
        """The same for int64 sums."""
        scaled = fixedpoint.rescale_wide(sums, self.multipliers, self.shifts)
        return self.range.apply(fixedpoint.wrap(scaled + self.zero_point))
