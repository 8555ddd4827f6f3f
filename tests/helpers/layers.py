"""Adds common layers to a Maker, with random weights and scales that do not saturate."""

import math

import numpy as np

from mcutool.ir.graph import DType, Quantization
from mcutool.ir.graph.options import (
    AddOptions,
    Conv2DOptions,
    DepthwiseConv2DOptions,
    FullyConnectedOptions,
    Padding,
    Pool2DOptions,
    SoftmaxOptions,
    TransposeConvOptions,
)

USUAL_TYPES = {
    DType.FLOAT32: (DType.FLOAT32, DType.FLOAT32),
    DType.INT8: (DType.INT8, DType.INT32),
    DType.UINT8: (DType.UINT8, DType.INT32),
    DType.INT16: (DType.INT8, DType.INT64),
}
"""Of the weights and the bias, for each type of source."""


def parameters(m, source, shape, channel_axis=0, types=None, per_channel=True):
    """Weights of `shape` and a bias. A bias of type None is left out."""
    weight_type, bias_type = types or USUAL_TYPES[source.dtype]
    channels = shape[channel_axis]
    bound = 1 / math.sqrt(math.prod(shape) / channels)
    if weight_type.is_float:
        weights = m.constant(m.values(shape, weight_type, -bound, bound), weight_type)
    else:
        low, high = weight_type.limits
        count = m.choice(1, channels) if per_channel else 1
        scales = bound / ((high - low) // 2) * m.random.uniform(0.5, 2, count)
        values = m.values(shape, weight_type, low + (low < 0), high)
        zero_points = 0
        if source.dtype.is_float or weight_type in (DType.UINT8, DType.INT16):
            middle, spread = (low + high + 1) // 2, (high - low) // 6
            zero_points = m.values(count, DType.INT32, middle - spread, middle + spread)
        weights = m.constant(
            values, weight_type, Quantization.of(scales, zero_points, channel_axis)
        )
    if bias_type is None:
        return weights, None
    if bias_type.is_float:
        return weights, m.constant(m.values(channels, bias_type, -1, 1), bias_type)
    products = np.array(weights.quantization.scales) * source.quantization.scales[0]
    values = np.clip(m.random.uniform(-1, 1, channels) / products, *bias_type.limits)
    return weights, m.constant(values, bias_type, Quantization.of(products))


def weighted(m, operator, source, shape, options, channel_axis=0, types=None):
    """Weights of `shape`, per tensor or per channel, and a bias: usually, or as `types` says."""
    # TFLite Micro takes only one scale for the int4 weights of a dense layer.
    is_int4 = types is not None and types[0] is DType.INT4
    per_channel = not (operator == "FULLY_CONNECTED" and is_int4 and source.dtype is DType.INT8)
    weights, bias = parameters(m, source, shape, channel_axis, types, per_channel)
    has_bias = bias is not None if types else m.integer(0, 3)
    inputs = [source, weights, bias] if has_bias else [source, weights]
    return m.layer(operator, inputs, options, quantization=m.quantization(source.dtype))


def _window(m, source, dilated):
    """Taps along each axis, and options under which they fit."""
    padding = m.choice(*Padding)
    taps, dilations = [], []
    for size in source.shape[1:3]:
        dilations.append(m.choice(1, 1, 2, 3) if dilated else 1)
        most = 5 if padding is Padding.SAME else min(5, (size - 1) // dilations[-1] + 1)
        taps.append(m.integer(1, most))
    options = {
        "padding": padding,
        "stride_h": m.choice(1, 1, 2, 3),
        "stride_w": m.choice(1, 1, 2, 3),
        "activation": m.activation(),
    }
    if dilated:
        options |= {"dilation_h_factor": dilations[0], "dilation_w_factor": dilations[1]}
    return taps, options


def image(m, dtype):
    shape = m.choice(1, 1, 2), m.integer(1, 8), m.integer(1, 8), m.choice(1, 2, 3, 4, 6, 7, 8)
    return m.source(shape, dtype)


def conv(m, source, types=None):
    depth = source.shape[3]
    groups = m.choice(1, 1, m.choice(*(n for n in range(1, depth + 1) if depth % n == 0)))
    taps, options = _window(m, source, dilated=True)
    shape = groups * m.integer(1, 9 // groups + 1), *taps, depth // groups
    return weighted(m, "CONV_2D", source, shape, Conv2DOptions(**options), types=types)


def depthwise(m, source, types=None):
    multiplier = m.choice(1, 1, 2, 3)
    taps, options = _window(m, source, dilated=True)
    shape = 1, *taps, source.shape[3] * multiplier
    options = DepthwiseConv2DOptions(depth_multiplier=multiplier, **options)
    return weighted(m, "DEPTHWISE_CONV_2D", source, shape, options, channel_axis=3, types=types)


def dense(m, source, types=None):
    keep = m.flip()
    depth = source.shape[-1] if keep or m.flip() else source.size
    options = FullyConnectedOptions(activation=m.activation(), keep_num_dims=keep)
    return weighted(m, "FULLY_CONNECTED", source, (m.integer(1, 11), depth), options, types=types)


def transposed_conv(m, source, types=None):
    """To any size that the convolution which it transposes would take back to the source's."""
    padding = m.choice(*Padding)
    taps, strides, sizes = [], [], []
    for size in source.shape[1:3]:
        taps.append(m.integer(1, 5))
        strides.append(m.choice(1, 2, 2, 3, 4))
        least = (size - 1) * strides[-1] + (1 if padding is Padding.SAME else taps[-1])
        sizes.append(least + m.integer(0, strides[-1] - 1))
    channels = m.integer(1, 5)
    weights, bias = parameters(m, source, (channels, *taps, source.shape[3]), types=types)
    inputs = [m.ints([source.shape[0], *sizes, channels]), weights, source]
    options = TransposeConvOptions(
        padding=padding, stride_h=strides[0], stride_w=strides[1], activation=m.activation()
    )
    return m.layer(
        "TRANSPOSE_CONV",
        inputs if bias is None else [*inputs, bias],
        options,
        dtype=source.dtype,
        quantization=m.quantization(source.dtype),
    )


def pool(m, source, operator, quantization=None):
    (height, width), options = _window(m, source, dilated=False)
    options = Pool2DOptions(filter_height=height, filter_width=width, **options)
    return m.layer(operator, [source], options, quantization=quantization)


def add(m, left, right):
    options = AddOptions(activation=m.activation())
    return m.layer("ADD", [left, right], options, quantization=m.quantization(left.dtype, 8))


def softmax(m, source, beta=1.0):
    quantization = Quantization.of(1 / 256, -128) if source.dtype is DType.INT8 else None
    return m.layer("SOFTMAX", [source], SoftmaxOptions(beta=beta), quantization=quantization)


def small_network(m, dtype=DType.INT8):
    """A residual CNN with one input and one output."""
    source = m.source((1, 6, 6, 3), dtype)
    trunk = weighted(m, "CONV_2D", source, (8, 3, 3, 3), Conv2DOptions())
    options = DepthwiseConv2DOptions(depth_multiplier=1)
    branch = weighted(m, "DEPTHWISE_CONV_2D", trunk, (1, 3, 3, 8), options, channel_axis=3)
    flat = m.layer("RESHAPE", [add(m, trunk, branch), m.ints([1, -1])])
    return m.finish(weighted(m, "FULLY_CONNECTED", flat, (5, 288), FullyConnectedOptions()))
