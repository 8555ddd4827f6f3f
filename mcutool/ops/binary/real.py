"""Quantised arithmetic that has no fixed-point reference: dequantise, operate, quantise.

One kernel does all three an element at a time, so that no tensor of floats takes up RAM.
"""

from dataclasses import dataclass, field

import numpy as np

from mcutool.ir.graph import Array, DType, Shape, Tensor
from mcutool.ir.graph.rounding import quantize
from mcutool.ir.program import Struct, View
from mcutool.ir.program.struct import Fixed, Input, Learned, Level, Output, Typed
from mcutool.ops.binary.base import Binary
from mcutool.ops.binary.plain import Arithmetic, CombineFloat, check_divisors
from mcutool.ops.emitter import Emitter
from mcutool.ops.quantization import (
    UNBOUNDED,
    FloatRange,
    Range,
    quantization_of,
    scale_and_zero,
    zero_points_of,
)
from mcutool.ops.refusal import require


class QuantParams(Struct):
    """A scale and a zero point. The defaults leave floats as they are."""

    scale: Learned[float] = 1.0
    zero_point: Level = 0

    def reals(self, stored: Array) -> Array:
        return (stored.astype(np.float32) - self.zero_point) * np.float32(self.scale)

    def nearest(self, reals: Array) -> Array:
        """NaN counts as the lowest of all."""
        return np.asarray(np.fmax(quantize(reals, self.scale, self.zero_point), -np.inf))


@dataclass(frozen=True)
class Reals:
    """A view, with the scale and zero point of its elements."""

    view: View
    quant: QuantParams = field(default_factory=QuantParams)

    @classmethod
    def of(cls, tensor: Tensor, emit: Emitter) -> "Reals":
        if tensor.dtype.is_float:
            return cls(emit.view(tensor))
        if tensor.is_constant and quantization_of(tensor).per_channel:
            return cls(View.constant(tensor.name, _dequantize_channels(tensor)))
        scale, zero_point = scale_and_zero(tensor)
        return cls(emit.view(tensor), QuantParams(scale=scale, zero_point=zero_point))

    @classmethod
    def temporary(cls, role: str, shape: Shape, emit: Emitter) -> "Reals":
        return cls(emit.temporary(role, DType.FLOAT32, shape))


def _dequantize_channels(tensor: Tensor) -> Array:
    quantization = quantization_of(tensor)
    axis, count = quantization.axis, len(quantization.scales)
    require(
        0 <= axis < tensor.rank and tensor.shape[axis] == count,
        f"{tensor.label} has {count} scales, which is not the size of its axis {axis}",
    )
    zero_points_of(tensor)
    return tensor.dequantize(tensor.values()).astype(np.float32)


class CombineReal(Binary):
    """Any of the operands may be float."""

    source = "kernels/binary/real.h"

    left: Typed[Input]
    right: Typed[Input]
    output: Typed[Output]
    operation: Fixed[Arithmetic]
    left_quant: QuantParams
    right_quant: QuantParams
    output_quant: QuantParams
    range: FloatRange
    """The limits of the output, as it is stored."""

    def combine(self, left: Array, right: Array) -> Array:
        left, right = self.left_quant.reals(left), self.right_quant.reals(right)
        if self.operation.divides:
            check_divisors(right)
        result = self.operation.on_floats(left, right)
        is_float = self.output.dtype.is_float
        return self.range.apply(result if is_float else self.output_quant.nearest(result))


def combine_reals(
    operation: Arithmetic, left: Reals, right: Reals, output: Reals, limits: Range | None = None
) -> Binary:
    """`limits` is a fused activation on a quantised output."""
    views = left.view, right.view, output.view
    if all(view.dtype.is_float for view in views):
        return CombineFloat.over(*views, operation=operation)
    bounds = UNBOUNDED
    if not output.view.dtype.is_float:
        limits = limits or Range.whole(output.view.dtype)
        bounds = FloatRange(low=limits.low, high=limits.high)
    return CombineReal.over(
        *views,
        operation=operation,
        left_quant=left.quant,
        right_quant=right.quant,
        output_quant=output.quant,
        range=bounds,
    )
