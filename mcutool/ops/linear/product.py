"""The types that layers with weights take, and the arithmetic that each combination calls for."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcutool.ir.graph import Array, DType, Layer, Quantization, Shape, Tensor
from mcutool.ir.graph.options import (
    ActivatedOptions,
    Activation,
    Conv2DOptions,
    FullyConnectedOptions,
)
from mcutool.ir.program import View
from mcutool.ops.conv import Conv, ConvFloat, Convolution, ConvWide
from mcutool.ops.fixedpoint import LARGEST_WIDE_SHIFT
from mcutool.ops.forms import Form, Reference, maybe
from mcutool.ops.quantization import (
    FloatRange,
    Requantization,
    channel_quantization,
    quantization_of,
    scale_and_zero,
    zero_points_of,
)
from mcutool.ops.refusal import UnsupportedLayerError, require
from mcutool.ops.registry import weighted_operators
from mcutool.ops.scale_rules import Weighted
from mcutool.ops.window import Window

SMALL_WEIGHTS = (DType.INT4, DType.INT8, DType.UINT8, DType.INT16, DType.FLOAT16)
"""What a float layer's weights may be besides float32."""
NOTE = "A float layer with smaller weights computes in float, and keeps them small in flash."

Types = tuple[DType, DType, DType]
"""The types of activations, weights and bias."""

FLOAT: Types = DType.FLOAT32, DType.FLOAT32, DType.FLOAT32
INT8: Types = DType.INT8, DType.INT8, DType.INT32
INT8_BY_INT4: Types = DType.INT8, DType.INT4, DType.INT32
INT16: Types = DType.INT16, DType.INT8, DType.INT64
INT16_NARROW: Types = DType.INT16, DType.INT8, DType.INT32
_OTHERS: tuple[Types, ...] = (
    (DType.UINT8, DType.UINT8, DType.INT32),
    (DType.INT16, DType.INT4, DType.INT64),
    (DType.INT16, DType.INT16, DType.INT64),
)


def weighted_forms(in_tflite_micro: Collection[Types]) -> tuple[Form, ...]:
    """Forms with the inputs source, weights and bias."""

    def form(types: Types) -> Form:
        source, weights, bias = types
        reference = Reference.TFLM if types in in_tflite_micro else Reference.FORMULA
        # Without a bias, int16 layers sum in int64.
        slot = bias if types == INT16_NARROW else maybe(bias)
        return Form((source, weights, slot), source, reference)

    small = DType.FLOAT32, SMALL_WEIGHTS, maybe(DType.FLOAT32)
    return (
        *map(form, (FLOAT, INT8, INT8_BY_INT4, INT16, INT16_NARROW, *_OTHERS)),
        Form(small, DType.FLOAT32, Reference.FORMULA),
    )


def checked_weights(layer: Layer, rank: int, channel_axis: int, bias_index: int = 2) -> Shape:
    weights, bias = layer.input(1), layer.optional_input(bias_index)
    require(weights.rank == rank, f"its weights must have {rank} axes, not {weights.rank}")
    require(weights.size > 0, "its weights are empty")
    channels = weights.shape[channel_axis]
    require(bias is None or bias.size == channels, f"its bias must have {channels} elements")
    return weights.shape


@dataclass(frozen=True)
class Product:
    """A weighted layer's types and scales, from which it makes a convolution kernel."""

    source: Tensor
    weights: Tensor
    output: Tensor
    activation: Activation
    channel_axis: int
    is_matrix: bool
    """The reference treats the one scale of a matrix unlike that of a convolution."""
    sums_in_int32: bool = False
    """Whether the options ask for that where there is no bias to tell by."""

    @classmethod
    def of(cls, layer: Layer, is_matrix: bool = False) -> "Product":
        rule = weighted_operators().get(layer.operator, Weighted())
        source, weights = layer.input(rule.source), layer.input(rule.weights)
        if weights.dtype.is_packed and not weights.is_constant:
            raise UnsupportedLayerError("its int4 weights are computed at run time")
        activation = layer.options_as(ActivatedOptions).activation
        is_narrow = (
            isinstance(layer.options, Conv2DOptions | FullyConnectedOptions)
            and layer.options.quantized_bias_type is DType.INT32
        )
        return cls(
            source, weights, layer.output, activation, rule.channel_axis, is_matrix, is_narrow
        )

    def kernel(
        self, window: Window, source: View, weights: View, bias: View | None, result: View
    ) -> Convolution:
        """The window's output channels are the layer's, once or several times over."""
        channels = window.output_channels
        common: dict[str, Any] = {
            "input": source,
            "output": result,
            "window": window,
            "weights": weights,
            "weight_zero_points": self._weight_zero_points(channels),
            "bias": bias,
            "groups": window.input_channels // weights.shape[3],
            "weights_per_image": weights.shape[0] > channels,
        }
        if result.dtype is DType.FLOAT32:
            scales = None if weights.dtype.is_float else self._weight_scales(channels)
            return ConvFloat(
                **common,
                range=FloatRange.of(self.activation),
                weight_scales=scales,
                scale_per_channel=scales is not None and len(scales) > 1,
            )
        requantization = Requantization.of(self._factors(channels), self.output, self.activation)
        is_wide = source.dtype is DType.INT16 and not self.sums_in_int32
        if bias:
            is_wide = bias.dtype is DType.INT64
        require(
            not is_wide or requantization.shifts.max() <= LARGEST_WIDE_SHIFT,
            "its output scale is too small beside its input scales",
        )
        return (ConvWide if is_wide else Conv)(
            **common,
            input_zero_point=scale_and_zero(self.source)[1],
            requantization=requantization,
        )

    @property
    def _quantization(self) -> Quantization:
        weights = self.weights
        if weights.dtype is DType.INT8 and not self.source.dtype.is_float and not self.is_matrix:
            # The reference gives the scales to the output channels, whichever axis the file names.
            along_channels = replace(quantization_of(weights), axis=self.channel_axis)
            weights = replace(weights, quantization=along_channels)
        return channel_quantization(weights, self.channel_axis)

    @property
    def _is_per_tensor_kernel(self) -> bool:
        """Whether the reference runs the layer on a kernel that knows nothing of channels."""
        has_one = self.is_matrix or self.weights.dtype is DType.UINT8
        return has_one and not self._quantization.per_channel

    def _weight_scales(self, channels: int) -> NDArray[np.float32]:
        scales = np.array(self._quantization.scales, np.float32)
        return np.resize(scales, channels) if len(scales) > 1 else scales

    def _weight_zero_points(self, channels: int) -> NDArray[np.int32] | None:
        if self.weights.dtype.is_float or not any(self._quantization.zero_points):
            return None
        # The reference's per-channel integer kernels take int4 and int8 weights to be symmetric.
        is_symmetric = self.weights.dtype in (DType.INT4, DType.INT8)
        if is_symmetric and not self.source.dtype.is_float and not self._is_per_tensor_kernel:
            return None
        return np.resize(np.array(zero_points_of(self.weights), np.int32), channels)

    def _factors(self, channels: int) -> Array:
        """From the scale of the sums to that of the output."""
        products = self._weight_scales(channels).astype(np.float64) * scale_and_zero(self.source)[0]
        return products / scale_and_zero(self.output)[0]
