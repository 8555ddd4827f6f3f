"""Ordinary, grouped and depthwise convolutions."""

import math

from mcutool.ir.graph import Layer
from mcutool.ir.graph.options import Conv2DOptions, DepthwiseConv2DOptions
from mcutool.ir.program import View
from mcutool.ops.emitter import Emitter
from mcutool.ops.linear.layout import arranged
from mcutool.ops.linear.product import (
    FLOAT,
    INT8,
    INT8_BY_INT4,
    INT16,
    INT16_NARROW,
    NOTE,
    Product,
    checked_weights,
    weighted_forms,
)
from mcutool.ops.refusal import require
from mcutool.ops.registry import operator
from mcutool.ops.scale_rules import Weighted
from mcutool.ops.strided import Strided
from mcutool.ops.window import Window


def conv_window(layer: Layer) -> Window:
    channels, height, width, depth = checked_weights(layer, 4, 0)
    options = layer.options_as(Conv2DOptions)
    window = Window.of(layer.input(0).shape, (height, width), channels, options)
    groups, rest = divmod(window.input_channels, depth)
    require(
        groups and not rest and not channels % groups,
        f"its weights {list(layer.input(1).shape)} do not suit {window.input_channels} channels",
    )
    return window


def depthwise_window(layer: Layer) -> Window:
    one, height, width, channels = checked_weights(layer, 4, 3)
    options = layer.options_as(DepthwiseConv2DOptions)
    window = Window.of(layer.input(0).shape, (height, width), channels, options)
    require(
        one == 1 and window.input_channels and not channels % window.input_channels,
        f"its weights {list(layer.input(1).shape)} do not suit {window.input_channels} channels",
    )
    return window


@operator(
    "CONV_2D",
    forms=weighted_forms(in_tflite_micro=(FLOAT, INT8, INT8_BY_INT4, INT16, INT16_NARROW)),
    shapes=lambda layer: [conv_window(layer).output_shape],
    macs=lambda layer: layer.output.size * math.prod(layer.input(1).shape[1:]),
    note=NOTE,
    scales=Weighted(),
)
def lower_conv(layer: Layer, emit: Emitter) -> None:
    _emit_conv(layer, emit, conv_window(layer), emit.view(layer.input(1)))


@operator(
    "DEPTHWISE_CONV_2D",
    forms=weighted_forms(in_tflite_micro=(FLOAT, INT8, INT8_BY_INT4, INT16)),
    shapes=lambda layer: [depthwise_window(layer).output_shape],
    macs=lambda layer: layer.output.size * math.prod(layer.input(1).shape[1:3]),
    note=NOTE,
    scales=Weighted(channel_axis=3),
)
def lower_depthwise(layer: Layer, emit: Emitter) -> None:
    weights = arranged(
        emit, Strided.of(emit.view(layer.input(1))).transpose((3, 1, 2, 0)), "weights"
    )
    _emit_conv(layer, emit, depthwise_window(layer), weights)


def _emit_conv(layer: Layer, emit: Emitter, window: Window, weights: View) -> None:
    product, bias = Product.of(layer), emit.optional_view(layer.optional_input(2))
    emit(product.kernel(window, emit.view(layer.input(0)), weights, bias, emit.view(layer.output)))
