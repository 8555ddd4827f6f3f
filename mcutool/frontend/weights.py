"""Puts weights and biases in the order and the types that circle's operators take."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from mcutool.frontend.arguments import axis_order, numbers
from mcutool.frontend.types import Quantized, constant, holding, is_quantized, symmetric
from mcutool.ir.graph import Array, DType, Quantization, Tensor
from mcutool.ops.quantization import quantization_of
from mcutool.ops.scale_rules import bias_scales
from mcutool.support.errors import UsageError

Given = Tensor | ArrayLike
_BIAS_OVER_WEIGHT = 2**23
"""A bias of this many times the largest weight, in steps of the input, takes half of int32."""


@dataclass(frozen=True)
class Weights:
    """Each element has its own scale here, so that any rearrangement takes the scales along."""

    values: Array
    dtype: DType | None
    """None for real values, whose type the layer's input decides."""
    scales: tuple[Array, Array] | None = None
    """With the zero points."""

    @classmethod
    def of(cls, given: Given, source: Tensor, layout: str, wanted: str) -> Self:
        order = axis_order(layout, wanted)
        if isinstance(given, Tensor):
            scales = None
            if is_quantized(given):
                each, zeros = given.scales_and_zeros()
                scales = np.broadcast_to(each, given.shape), np.broadcast_to(zeros, given.shape)
            dtype = None if given.dtype is DType.FLOAT32 else given.dtype
            weights = cls(_elements(given), dtype, scales)
        else:
            weights = cls(_reals("weights", given, source), None)
        if weights.values.ndim != len(layout) or not weights.values.size:
            raise UsageError(
                f"Weights of the shape {list(weights.values.shape)} are not {layout}.",
                f"Give an array with {len(layout)} axes, none of them empty.",
            )
        return weights.map(lambda array: array.transpose(order))

    def map(self, change: Callable[[Array], Array]) -> Self:
        scales = self.scales and (change(self.scales[0]), change(self.scales[1]))
        return replace(self, values=change(self.values), scales=scales)

    def dilated(self, rows: int, columns: int) -> Self:
        """Puts zeros between the taps of an OHWI filter."""

        def repeated(array: Array) -> Array:
            larger = array.repeat(rows, axis=1).repeat(columns, axis=2)
            return larger[:, rows - 1 :, columns - 1 :]

        larger = self.map(repeated)
        values = larger.scales[1].copy() if larger.scales else np.zeros_like(larger.values)
        values[:, ::rows, ::columns] = self.values
        return replace(larger, values=values)

    def with_bias(
        self, bias: Array, source: Tensor, axis: int = 0, per_channel: bool = True
    ) -> tuple[Tensor, Tensor]:
        """Both as constants for a layer that reads `source`. `axis` is the output channels'."""
        weights = self._tensor(bias, source, axis, per_channel)
        return weights, _bias_tensor(bias, source, weights)

    def _tensor(self, bias: Array, source: Tensor, axis: int, per_channel: bool) -> Tensor:
        others = tuple(each for each in range(self.values.ndim) if each != axis)
        if self.dtype is None and not is_quantized(source):
            return constant(self.values)
        if self.dtype is None:
            is_unsigned = source.dtype is DType.UINT8
            # A channel whose weights have died away still needs a scale that can hold its bias.
            least = np.abs(bias) / quantization_of(source).scales[0] / _BIAS_OVER_WEIGHT
            largest = np.maximum(np.abs(self.values).max(others), least * (bias.dtype.kind == "f"))
            if is_unsigned or not per_channel:
                largest = largest.max()
            kind = Quantized(1, dtype="uint8" if is_unsigned else "int8", axis=axis)
            return constant(self.values, symmetric(largest, kind))
        if self.scales is None:
            return holding(self.values, Tensor("", self.dtype, ()))
        if any(np.ptp(each, others).any() for each in self.scales):
            raise UsageError(
                "The weights' scales differ within an output channel.",
                "Quantise them along the axis of the output channels, or with one scale.",
            )
        scales, zeros = (each.max(others) for each in self.scales)
        if source.quantization and self.dtype is not DType.UINT8 and zeros.any():
            raise UsageError(
                "Signed weights have a zero point, which integer kernels would ignore.",
                "Quantise them symmetrically, or give their real values.",
            )
        count = len(scales) if np.ptp(scales) or np.ptp(zeros) else 1
        quantization = Quantization.of(scales[:count], zeros[:count], axis)
        return holding(self.values, Tensor("", self.dtype, (), quantization))


def bias_values(given: Given | None, source: Tensor, channels: int) -> Array:
    """Floats are real values, and integers are in the scale of the sums already."""
    if given is None:
        # Some runtimes' convolutions cannot do without one.
        return np.zeros(channels)
    if not isinstance(given, Tensor):
        values = _reals("bias", given, source)
    elif is_quantized(given):
        values = given.dequantize(_elements(given))
    else:
        values = _elements(given)
    if values.shape != (channels,):
        raise UsageError(
            f"The bias has the shape {list(values.shape)}, for {channels} output channels.",
            "Give one value for each, and check the layout of the weights.",
        )
    return values


def _bias_tensor(values: Array, source: Tensor, weights: Tensor) -> Tensor:
    if not (is_quantized(source) and is_quantized(weights)):
        return constant(values, "float32")
    scales = bias_scales(quantization_of(source), quantization_of(weights))
    is_wide = source.dtype is DType.INT16
    return constant(values, Quantized(scales, dtype="int64" if is_wide else "int32"))


def _elements(tensor: Tensor) -> Array:
    if not tensor.is_constant:
        raise UsageError(
            f"{tensor.name!r} is not a constant, as weights and biases must be here.",
            "Give an array, or add the layer with `operator`.",
        )
    return tensor.values()


def _reals(what: str, given: ArrayLike, source: Tensor) -> Array:
    values = numbers(what, given)
    if values.dtype.kind != "f" and is_quantized(source):
        raise UsageError(
            f"Integers as the {what} of a quantised layer may be real values or stored ones.",
            "Give real values as floats, or stored ones through `constant`.",
        )
    return values.astype(np.float64)
