"""The integer types that stand for real values, and how a layer's types relate."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mcutool.ir.graph import Array, DType, Layer, Quantization, Tensor
from mcutool.ops.forms import QUANTIZED
from mcutool.ops.registry import find_operator
from mcutool.ops.scale_rules import FREE, FixedRange, SameAsInput, ScaleRule

Interval = tuple[float, float]

HUGE = 1e30
"""A value this large stands for infinity, as in a mask, and no scale is to cover it."""
_WIDENING = 128
"""An 8-bit value is at most 255 steps from zero, so this many times as many fit in int16."""
_LEAST_SPAN = 1e-12


@dataclass(frozen=True)
class IntegerType:
    """real = scale * (integer - zero_point)."""

    dtype: DType
    scale: float
    zero_point: int = 0

    @classmethod
    def of(cls, tensor: Tensor) -> Self | None:
        """None unless it has one scale, and a type that activations may have."""
        found = tensor.quantization
        if found is None or found.per_channel or tensor.dtype not in QUANTIZED:
            return None
        return cls(tensor.dtype, found.scales[0], found.zero_points[0])

    @classmethod
    def covering(cls, low: float, high: float, dtype: DType) -> Self:
        """The finest that holds the interval and zero. In int16 it is symmetric."""
        low, high, (least, greatest) = min(low, 0), max(high, 0), dtype.limits
        if high - low < _LEAST_SPAN:
            low, high = 0, 1
        if dtype is DType.INT16:
            return cls(dtype, _stored(max(-low, high) / greatest))
        scale = _stored((high - low) / (greatest - least))
        return cls(dtype, scale, least - round(low / scale))

    @classmethod
    def fixed(cls, rule: FixedRange, dtype: DType) -> Self:
        found = rule.quantization(dtype)
        return cls(dtype, found.scales[0], found.zero_points[0])

    @property
    def interval(self) -> Interval:
        low, high = (self.scale * (limit - self.zero_point) for limit in self.dtype.limits)
        return low, high

    def at(self, dtype: DType) -> Self:
        """As int16 if that is asked for, with the same values and more between them."""
        if dtype is not DType.INT16 or self.dtype is dtype:
            return self
        return type(self)(dtype, self.scale / _WIDENING)

    def signed(self) -> Self:
        if self.dtype is not DType.UINT8:
            return self
        return replace(self, dtype=DType.INT8, zero_point=self.zero_point - 128)

    def times(self, factor: float) -> Self:
        """The type in which the same integers stand for values `factor` times as large."""
        return replace(self, scale=_stored(self.scale * factor))

    def tensor(self, like: Tensor, name: str | None = None) -> Tensor:
        """A new tensor of this type, with the shape and any real values of `like`."""
        quantization = Quantization.of(self.scale, self.zero_point)
        new = replace(like, name=name or like.name, dtype=self.dtype, quantization=quantization)
        if not like.is_constant:
            return replace(new, data=None)
        return new.with_values(np.nan_to_num(new.quantize(reals_of(like))).clip(*self.dtype.limits))

    def rounded(self, reals: Array) -> Array:
        """The nearest values that it holds."""
        low, high = (limit - self.zero_point for limit in self.dtype.limits)
        with np.errstate(over="ignore"):
            steps = np.rint(reals * np.float32(1 / self.scale))
        return np.asarray(np.clip(steps, low, high) * np.float32(self.scale))

    def holds(self, reals: Array) -> bool:
        return bool(np.allclose(self.rounded(reals), reals, rtol=0, atol=self.scale / 256))


def _stored(scale: float) -> float:
    return float(np.float32(scale))


def reals_of(constant: Tensor) -> Array:
    values = constant.values()
    return (constant.dequantize(values) if constant.is_quantized else values).astype(np.float32)


def interval_of(values: Array) -> Interval:
    return (float(values.min()), float(values.max())) if values.size else (0, 0)


def hull(intervals: Iterable[Interval]) -> Interval:
    lows, highs = zip(*intervals, strict=True)
    return min(lows), max(highs)


def floats(tensors: Iterable[Tensor]) -> list[Tensor]:
    return [tensor for tensor in tensors if tensor.dtype is DType.FLOAT32]


def computed_floats(layer: Layer) -> list[Tensor]:
    return [tensor for tensor in floats(layer.operands) if not tensor.is_constant]


def rule_of(layer: Layer) -> ScaleRule:
    operator = find_operator(layer)
    return operator.scales if operator else FREE


def selects(layer: Layer) -> bool:
    rule = rule_of(layer)
    return isinstance(rule, SameAsInput) and rule.selects
