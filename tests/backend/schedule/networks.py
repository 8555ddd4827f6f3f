"""Networks whose middles are far larger than their ends, so that saving RAM takes a stream."""

from mcutool.ir.graph import DType
from mcutool.ir.graph.options import (
    ConcatenationOptions,
    Conv2DOptions,
    DepthwiseConv2DOptions,
    MulOptions,
    Padding,
    Pool2DOptions,
    TransposeConvOptions,
)
from tests.helpers import layers
from tests.helpers.graphs import Calibrator


def conv(m, image, channels, taps=(3, 3), stride=1, **options):
    options = Conv2DOptions(stride_h=stride, stride_w=stride, **options)
    return layers.weighted(m, "CONV_2D", image, (channels, *taps, image.shape[3]), options)


def depthwise(m, image):
    options = DepthwiseConv2DOptions(depth_multiplier=1)
    return layers.weighted(m, "DEPTHWISE_CONV_2D", image, (1, 3, 3, image.shape[3]), options, 3)


def pool(m, image, operator="MAX_POOL_2D", padding=Padding.SAME):
    options = Pool2DOptions(
        filter_height=3, filter_width=3, stride_h=2, stride_w=2, padding=padding
    )
    return m.layer(operator, [image], options)


def separable(m, wide):
    return conv(m, depthwise(m, wide), 12, (1, 1), stride=2)


def residual(m, wide):
    branch = conv(m, conv(m, wide, 5, dilation_h_factor=2), wide.shape[3])
    return m.layer("RELU6", [layers.add(m, branch, m.layer("RELU", [wide]))])


def padded(m, wide):
    margins = m.ints([[0, 0], [2, 1], [1, 2], [0, 3]])
    return pool(m, m.layer("PAD", [wide, margins]), "AVERAGE_POOL_2D", Padding.VALID)


def scaled(m, wide):
    factors = m.operand((wide.shape[3],), wide.dtype)
    quantization = m.quantization(wide.dtype)
    return m.layer("MUL", [factors, wide], MulOptions(), quantization=quantization)


def converted(m, wide):
    real = m.layer("DEQUANTIZE", [wide], dtype=DType.FLOAT32)
    return m.exactly("QUANTIZE", [m.layer("ABS", [real])], None, wide.dtype, wide.quantization)


def unet(m, wide):
    small = pool(m, wide)
    weights, bias = layers.parameters(m, small, (4, 3, 3, small.shape[3]))
    inputs = [m.ints([*wide.shape[:3], 4]), weights, small, bias]
    options = TransposeConvOptions(stride_h=2, stride_w=2)
    large = m.exactly("TRANSPOSE_CONV", inputs, options, wide.dtype, wide.quantization)
    return m.layer("CONCATENATION", [wide, large], ConcatenationOptions(axis=3))


MIDDLES = (separable, residual, padded, scaled, converted, unet)


def bulging(maker, middle, dtype=DType.INT8, height=40):
    m = Calibrator(maker)
    wide = conv(m, m.source((1, height, 7, 1), dtype), 13)
    return m.finish(conv(m, middle(m, wide), 1, stride=2))


def signal(maker, length):
    """One-dimensional convolutions, as converters write them: over an image of one row."""
    m = Calibrator(maker)
    wide = conv(m, m.source((1, 1, length, 1), DType.INT8), 16, (1, 5))
    return m.finish(conv(m, conv(m, wide, 16, (1, 3), dilation_w_factor=4), 1, (1, 2)))
