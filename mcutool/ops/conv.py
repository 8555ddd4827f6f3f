"""Convolutions and dense layers. All are one kernel: a grouped convolution with OHWI weights.

A depthwise convolution has a group for each input channel, and a dense layer is a 1x1 convolution
over one row of pixels. Variants tell the cases apart by geometry and give each its own fast loop.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mcutool.graph import Array, DType, Layer, Shape
from mcutool.graph.options import (
    ActivatedOptions,
    Conv2DOptions,
    DepthwiseConv2DOptions,
    FullyConnectedOptions,
    WeightsFormat,
)
from mcutool.ops.emitter import Emitter
from mcutool.ops.forms import Form, maybe
from mcutool.ops.quantization import (
    FloatRange,
    Requantization,
    channel_quantization,
    scale_and_zero,
    zero_points_of,
)
from mcutool.ops.refusal import UnsupportedLayerError, require
from mcutool.ops.registry import operator
from mcutool.ops.window import Axis, Tap, Window, WindowKernel
from mcutool.program import Machine, View
from mcutool.program.struct import Input, OptionalInput, OptionalInt32Table, Typed


@dataclass(frozen=True, eq=False, kw_only=True)
class Convolution(WindowKernel):
    source = "kernels/conv.h"

    weights: Typed[Input]
    """Output channels by height by width by the input channels of one group."""
    bias: OptionalInput
    groups: int

    def convolve(self, taps: Iterator[Tap], shape: Shape, weights: Array, zero: int = 0) -> Array:
        """Sums of products in float64, which holds any sum of 16-bit products exactly."""
        channels, height, width, depth = weights.shape
        grouped = weights.astype(np.float64).reshape(self.groups, -1, height, width, depth)
        sums = np.zeros(shape)
        for tap in taps:
            rows, columns, _ = tap.inputs.shape
            inputs = tap.inputs.reshape(rows * columns, self.groups, depth) - np.float64(zero)
            filters = grouped[:, :, tap.y, tap.x]
            if depth == 1:
                products = inputs * filters[:, :, 0]
            else:
                products = (inputs.swapaxes(0, 1) @ filters.swapaxes(1, 2)).swapaxes(0, 1)
            sums[tap.outputs] += products.reshape(rows, columns, channels)
        return sums


@dataclass(frozen=True, eq=False, kw_only=True)
class Conv(Convolution):
    input_zero_point: int
    weight_zero_points: OptionalInt32Table
    """One for each output channel, or None where all are zero."""
    requantization: Requantization

    def compute(self, machine: Machine, taps: Iterator[Tap], shape: Shape) -> Array:
        weights = machine.read(self.weights)
        if self.weight_zero_points is not None:
            weights = weights - self.weight_zero_points.reshape(-1, 1, 1, 1)
        sums = self.convolve(taps, shape, weights, self.input_zero_point).astype(np.int64)
        if self.bias is not None:
            sums += machine.read(self.bias).ravel()
        return self.requantization.apply(sums)


@dataclass(frozen=True, eq=False, kw_only=True)
class ConvFloat(Convolution):
    range: FloatRange

    def compute(self, machine: Machine, taps: Iterator[Tap], shape: Shape) -> Array:
        sums = self.convolve(taps, shape, machine.read(self.weights))
        if self.bias is not None:
            sums += machine.read(self.bias).ravel()
        return self.range.apply(sums)


_FORMS = (
    Form((DType.FLOAT32, DType.FLOAT32, maybe(DType.FLOAT32)), DType.FLOAT32),
    Form((DType.INT8, DType.INT8, maybe(DType.INT32)), DType.INT8),
)


def _check_weights(layer: Layer, rank: int, channel_axis: int) -> Shape:
    weights, bias = layer.input(1), layer.optional_input(2)
    require(weights.rank == rank, f"its weights must have {rank} axes, not {weights.rank}")
    require(weights.size > 0, "its weights are empty")
    channels = weights.shape[channel_axis]
    require(bias is None or bias.size == channels, f"its bias must have {channels} elements")
    return weights.shape


def _conv_window(layer: Layer) -> Window:
    channels, height, width, depth = _check_weights(layer, 4, 0)
    options = layer.options_as(Conv2DOptions)
    window = Window.of(layer.input(0).shape, (height, width), channels, options)
    groups, rest = divmod(window.input_channels, depth)
    require(
        groups and not rest and not channels % groups,
        f"its weights {list(layer.input(1).shape)} do not suit {window.input_channels} channels",
    )
    return window


def _depthwise_window(layer: Layer) -> Window:
    one, height, width, channels = _check_weights(layer, 4, 3)
    options = layer.options_as(DepthwiseConv2DOptions)
    window = Window.of(layer.input(0).shape, (height, width), channels, options)
    require(
        one == 1 and window.input_channels and not channels % window.input_channels,
        f"its weights {list(layer.input(1).shape)} do not suit {window.input_channels} channels",
    )
    return window


def _dense_shapes(layer: Layer) -> list[Shape]:
    source = layer.input(0)
    units, depth = _check_weights(layer, 2, 0)
    mismatch = f"its weights take {depth} features, but its input is {source.describe()}"
    if layer.options_as(FullyConnectedOptions).keep_num_dims:
        require(source.shape[-1:] == (depth,), mismatch)
        return [(*source.shape[:-1], units)]
    require(source.size % depth == 0, mismatch)
    return [(source.size // depth, units)]


def _filter_macs(layer: Layer) -> int:
    return layer.output.size * math.prod(layer.input(1).shape[1:])


@operator(
    "CONV_2D",
    forms=_FORMS,
    shapes=lambda layer: [_conv_window(layer).output_shape],
    macs=_filter_macs,
)
def lower_conv(layer: Layer, emit: Emitter) -> None:
    _emit_conv(layer, emit, _conv_window(layer), emit.view(layer.input(1)), channel_axis=0)


@operator(
    "DEPTHWISE_CONV_2D",
    forms=_FORMS,
    shapes=lambda layer: [_depthwise_window(layer).output_shape],
    macs=lambda layer: layer.output.size * math.prod(layer.input(1).shape[1:3]),
)
def lower_depthwise(layer: Layer, emit: Emitter) -> None:
    stored = layer.input(1)
    if stored.data is None:
        raise UnsupportedLayerError("its weights are not constant")
    weights = View.constant(stored.name, stored.data.transpose(3, 1, 2, 0))
    _emit_conv(layer, emit, _depthwise_window(layer), weights, channel_axis=3)


@operator("FULLY_CONNECTED", forms=_FORMS, shapes=_dense_shapes, macs=_filter_macs)
def lower_dense(layer: Layer, emit: Emitter) -> None:
    weights_format = layer.options_as(FullyConnectedOptions).weights_format
    if weights_format is not WeightsFormat.DEFAULT:
        raise UnsupportedLayerError(f"the weights format {weights_format.name} is not supported")
    units, depth = layer.input(1).shape
    pixels = layer.input(0).size // depth
    window = Window.whole(
        1, Axis(input=1, output=1), Axis(input=pixels, output=pixels), (depth, units)
    )
    weights = emit.view(layer.input(1)).reshape((units, 1, 1, depth))
    _emit_conv(layer, emit, window, weights, channel_axis=0)


def _emit_conv(
    layer: Layer, emit: Emitter, window: Window, weights: View, channel_axis: int
) -> None:
    source, result = emit.view(layer.input(0)), emit.view(layer.output)
    bias = emit.optional_view(layer.optional_input(2))
    groups = window.input_channels // weights.shape[3]
    activation = layer.options_as(ActivatedOptions).activation
    if result.dtype is DType.FLOAT32:
        emit(
            ConvFloat(
                input=source,
                output=result,
                window=window,
                weights=weights,
                bias=bias,
                groups=groups,
                range=FloatRange.of(activation),
            )
        )
        return

    input_scale, input_zero_point = scale_and_zero(layer.input(0))
    quantization = channel_quantization(layer.input(1), channel_axis)
    products = input_scale * np.array(quantization.scales)
    zero_points = None
    # The reference ignores the zero points of int8 weights, except in a dense layer with one
    # scale. There it also rounds the product of the scales to float32.
    if layer.operator == "FULLY_CONNECTED" and not quantization.per_channel:
        with np.errstate(over="ignore"):
            products = products.astype(np.float32).astype(np.float64)
        if any(quantization.zero_points):
            zero_points = np.resize(
                np.array(zero_points_of(layer.input(1)), np.int32), weights.shape[0]
            )
    reals = products / scale_and_zero(layer.output)[0]
    emit(
        Conv(
            input=source,
            output=result,
            window=window,
            weights=weights,
            bias=bias,
            groups=groups,
            input_zero_point=input_zero_point,
            weight_zero_points=zero_points,
            requantization=Requantization.of(reals, layer.output, activation),
        )
    )
