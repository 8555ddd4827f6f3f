"""Adds common layers to a Maker, with random weights and scales that do not saturate."""

import math

import numpy as np

from mcutool.graph import DType, Quantization
from mcutool.graph.options import (
    AddOptions,
    Conv2DOptions,
    DepthwiseConv2DOptions,
    FullyConnectedOptions,
    Padding,
    Pool2DOptions,
    SoftmaxOptions,
)


def weighted(m, operator, source, shape, options, channel_axis=0):
    """Weights of `shape`, per tensor or per channel, and usually a bias."""
    channels = shape[channel_axis]
    bound = 1 / math.sqrt(math.prod(shape) / channels)
    if source.dtype is DType.FLOAT32:
        weights = m.constant(m.values(shape, DType.FLOAT32, -bound, bound), DType.FLOAT32)
        bias = m.constant(m.values(channels, DType.FLOAT32, -1, 1), DType.FLOAT32)
    else:
        scales = bound / 127 * m.random.uniform(0.5, 2, m.choice(1, channels))
        values = m.values(shape, DType.INT8, -127, 127)
        weights = m.constant(values, DType.INT8, Quantization.of(scales, 0, channel_axis))
        products = np.array(weights.quantization.scales) * source.quantization.scales[0]
        values = m.random.uniform(-1, 1, channels) / products
        bias = m.constant(values, DType.INT32, Quantization.of(products))
    inputs = [source, weights, bias] if m.integer(0, 3) else [source, weights]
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


def conv(m, source):
    depth = source.shape[3]
    groups = m.choice(1, 1, m.choice(*(n for n in range(1, depth + 1) if depth % n == 0)))
    taps, options = _window(m, source, dilated=True)
    shape = groups * m.integer(1, 9 // groups + 1), *taps, depth // groups
    return weighted(m, "CONV_2D", source, shape, Conv2DOptions(**options))


def depthwise(m, source):
    multiplier = m.choice(1, 1, 2, 3)
    taps, options = _window(m, source, dilated=True)
    shape = 1, *taps, source.shape[3] * multiplier
    options = DepthwiseConv2DOptions(depth_multiplier=multiplier, **options)
    return weighted(m, "DEPTHWISE_CONV_2D", source, shape, options, channel_axis=3)


def dense(m, source):
    keep = m.flip()
    depth = source.shape[-1] if keep or m.flip() else source.size
    options = FullyConnectedOptions(activation=m.activation(), keep_num_dims=keep)
    return weighted(m, "FULLY_CONNECTED", source, (m.integer(1, 11), depth), options)


def pool(m, source, operator):
    (height, width), options = _window(m, source, dilated=False)
    return m.layer(
        operator, [source], Pool2DOptions(filter_height=height, filter_width=width, **options)
    )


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
