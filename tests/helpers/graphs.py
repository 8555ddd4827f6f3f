"""Random whole networks. Scales are calibrated on the samples, as a converter's would be."""

from dataclasses import replace

import numpy as np

from mcutool.ir.graph import DType, Graph, Quantization
from mcutool.ir.graph.options import (
    Activation,
    AddOptions,
    ConcatenationOptions,
    Conv2DOptions,
    DepthwiseConv2DOptions,
    FullyConnectedOptions,
    LeakyReluOptions,
    MulOptions,
    Padding,
    Pool2DOptions,
    ReducerOptions,
    TransposeConvOptions,
)
from mcutool.ops.lowering import lower
from mcutool.options.settings import Settings
from mcutool.sim.executor import Executor
from mcutool.transforms.passes.parts import VIEWS
from mcutool.transforms.prepare import prepare
from tests.helpers import layers
from tests.helpers.builder import NamingBuilder
from tests.helpers.checks import assert_same, simulate
from tests.helpers.maker import Maker
from tests.helpers.plans import checked_placement

DTYPES = (DType.FLOAT32, DType.INT8, DType.UINT8, DType.INT16)
TO_NCHW, TO_NHWC = (0, 3, 1, 2), (0, 2, 3, 1)
AS_WRITTEN = Settings(passes=False)

_CHANNELS = (1, 2, 3, 4, 5, 7, 8, 9, 12, 13, 16)
_WEIGHTED = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV")
_GAIN = 2
"""On weights and biases, so that the input is not drowned by the biases of a deep network."""


def random_graph(m, dtype, blocks=None, calibrates=True):
    """A network on an image 8 to 20 rows high, with 1 to 4 outputs. `m` gets its samples."""
    net = Calibrator(m) if calibrates else Guesser(m)
    shape = m.choice(1, 1, 1, 2), m.integer(8, 20), m.integer(3, 12), m.choice(1, 2, 3, 4, 5, 8)
    trunk = [net.source(shape, dtype)]
    for _ in range(blocks or m.integer(3, 6)):
        trunk.append(m.choice(*_BLOCKS)(net, trunk[-1]))
    taps = [m.choice(*trunk[1:]) for _ in range(m.integer(0, 2) if calibrates else 0)]
    heads = [m.choice(*_HEADS)(net, tensor) for tensor in (trunk[-1], *taps)]
    return net.finish(*dict.fromkeys([*heads, *trunk[-1:] * m.flip()]))


def random_chain(m, dtype):
    """Only windows, each feeding the next, on one image 8 to 20 rows high."""
    net = Calibrator(m)
    image = net.source((1, m.integer(8, 20), m.integer(3, 12), m.choice(1, 3, 4, 8)), dtype)
    for _ in range(m.integer(2, 5)):
        image = m.choice(_conv, _conv, _depthwise, _pool, _padded)(net, image)
    return net.finish(image)


def cleaned(m, *outputs):
    """The operators left after the passes, less reshapes. Checks that no output changes."""
    graph = m.finish(*outputs)
    samples, after = m.inputs_for(graph), prepare(graph)
    assert_same(graph, simulate(graph, samples), simulate(graph, samples, AS_WRITTEN))
    for old, new in zip(graph.inputs + outputs, after.inputs + after.outputs, strict=True):
        assert (old.name, old.describe()) == (new.name, new.describe())
    return [layer.operator for layer in after.layers if layer.operator not in VIEWS]


def alone(layer):
    inputs = tuple(dict.fromkeys(t for t in layer.operands if not t.is_constant))
    return Graph("main", inputs, layer.outputs, (layer,))


class Calibrator(Maker):
    """Runs each layer as it is added. One that asks for a new scale gets one that just fits."""

    def __init__(self, m):
        super().__init__()
        self.random, self.samples = m.random, m.samples

    def activation(self):
        return self.choice(Activation.NONE, Activation.NONE, Activation.RELU, Activation.RELU6)

    def quantization(self, dtype, reach=4.0):
        """Never one with no room below zero: a calibrated scale has that only where it should."""
        return _spanning(dtype, -reach * self.random.uniform(0.5, 1), reach)

    def layer(self, operator, inputs, options=None, *, quantization=None, dtype=None):
        if operator in _WEIGHTED:
            inputs = [_amplified(tensor) for tensor in inputs]
        dtype = dtype or inputs[0].dtype
        if quantization:
            quantization = self._fitted(operator, inputs, options, dtype)
        return self.exactly(
            operator, inputs, options, dtype, quantization or inputs[0].quantization
        )

    def exactly(self, operator, inputs, options, dtype, quantization):
        output = super().layer(operator, inputs, options, dtype=dtype, quantization=quantization)
        self.samples[output] = self._run(self.layers[-1])
        return output

    def _fitted(self, operator, inputs, options, dtype):
        quantization = _spanning(dtype, -200, 200)
        for _ in range(2):
            trial = NamingBuilder()
            trial.layer(operator, inputs, options, dtype=dtype, quantization=quantization)
            (scale,), (zero,) = quantization.scales, quantization.zero_points
            steps = self._run(trial.layers[-1]).astype(float) - zero
            quantization = _spanning(dtype, (steps.min() - 1) * scale, (steps.max() + 1) * scale)
        # A dead layer would get a scale so small that every runtime refuses it.
        least = max(t.quantization.scales[0] for t in inputs if t and t.quantization) / 256
        return Quantization.of(max(quantization.scales[0], least), quantization.zero_points[0])

    def _run(self, layer):
        """Skips the scheduler, which takes longer than the layer and changes no value."""
        graph = alone(layer)
        executor = Executor(checked_placement(lower(prepare(graph, AS_WRITTEN), AS_WRITTEN)))
        return np.stack([executor.invoke(sample)[0] for sample in self.inputs_for(graph)])


class Guesser(Calibrator):
    """Runs nothing, and so is many times quicker. Its scales suit values of the usual size."""

    def _fitted(self, operator, inputs, options, dtype):
        return self.quantization(dtype, self.random.uniform(3, 9))

    def _run(self, layer):
        return None


def _spanning(dtype, low, high):
    if dtype.is_float:
        return None
    (least, most), low, high = dtype.limits, min(low, 0), max(high, 0)
    if dtype is DType.INT16:
        return Quantization.of(max(-low, high) / most)
    scale = (high - low) / (most - least)
    return Quantization.of(scale, least - round(low / scale))


def _amplified(tensor):
    if tensor is None or not tensor.is_constant:
        return tensor
    if tensor.dtype.is_float:
        return replace(tensor, data=tensor.data * _GAIN)
    if tensor.quantization is None:
        return tensor
    scales = tuple(scale * _GAIN for scale in tensor.quantization.scales)
    return replace(tensor, quantization=replace(tensor.quantization, scales=scales))


def _window(m, image, keep_size, dilated=True):
    """Taps and options. Strides are rare, so that images stay high for several layers."""
    padding = Padding.SAME if keep_size or min(image.shape[1:3]) < 5 else m.choice(*Padding)
    taps = m.choice((1, 1), (3, 3), (3, 3), (m.integer(1, 5), m.integer(1, 5)))
    strides = (1, 1) if keep_size else m.choice((1, 1), (1, 1), (1, 1), (2, 2), (2, 1), (1, 3))
    options = {"padding": padding, "stride_h": strides[0], "stride_w": strides[1]}
    if dilated and padding is Padding.SAME and not m.integer(0, 4):
        options |= {"dilation_h_factor": 2, "dilation_w_factor": m.integer(1, 3)}
    return taps, options


def _conv(m, image, channels=None, keep_size=False):
    taps, options = _window(m, image, keep_size)
    shape = channels or m.choice(*_CHANNELS), *taps, image.shape[3]
    options = Conv2DOptions(activation=m.activation(), **options)
    return layers.weighted(m, "CONV_2D", image, shape, options)


def _depthwise(m, image, keep_size=False):
    taps, options = _window(m, image, keep_size)
    multiplier = 1 if keep_size or image.shape[3] > 8 else m.choice(1, 1, 2)
    shape = 1, *taps, image.shape[3] * multiplier
    options = DepthwiseConv2DOptions(
        depth_multiplier=multiplier, activation=m.activation(), **options
    )
    return layers.weighted(m, "DEPTHWISE_CONV_2D", image, shape, options, channel_axis=3)


def _pool(m, image, keep_size=False):
    (height, width), options = _window(m, image, keep_size, dilated=False)
    options = Pool2DOptions(filter_height=height, filter_width=width, **options)
    return m.layer(m.choice("AVERAGE_POOL_2D", "MAX_POOL_2D"), [image], options)


def _padded(m, image):
    margins = [[0, 0], *m.random.integers(0, 3, (2, 2)), [0, m.choice(0, 0, 0, 1)]]
    return m.choice(_conv, _conv, _depthwise, _pool)(m, m.layer("PAD", [image, m.ints(margins)]))


def _upsampled(m, image):
    batch, height, width, depth = image.shape
    strides = [2 if extent <= 10 else 1 for extent in (height, width)]
    channels, taps = m.choice(*_CHANNELS), m.integer(2, 4)
    size = m.ints([batch, height * strides[0], width * strides[1], channels])
    options = TransposeConvOptions(stride_h=strides[0], stride_w=strides[1])
    weights, bias = layers.parameters(m, image, (channels, taps, taps, depth))
    return _rescaled(m, "TRANSPOSE_CONV", [size, weights, image, bias], options, image.dtype)


def _rescaled(m, operator, inputs, options=None, dtype=None):
    dtype = dtype or inputs[0].dtype
    return m.layer(operator, inputs, options, dtype=dtype, quantization=m.quantization(dtype))


def _activation(m, tensor):
    kind = m.choice("RELU", "RELU", "RELU6", "rescaling RELU", "LEAKY_RELU")
    if kind == "LEAKY_RELU":
        return _rescaled(m, kind, [tensor], LeakyReluOptions(alpha=0.2))
    return m.layer(kind, [tensor]) if kind.isupper() else _rescaled(m, "RELU", [tensor])


def _activated(m, image):
    return _activation(m, m.choice(_conv, _depthwise)(m, image))


def _same_shape(m, image):
    if m.flip():
        return _depthwise(m, image, keep_size=True)
    inner = _conv(m, image, keep_size=True) if m.flip() else image
    return _conv(m, inner, image.shape[3], keep_size=True)


def _residual(m, image):
    return layers.add(m, image, _same_shape(m, image))


def _joined(m, tensors, axis):
    """Their scales are first made the same, which the reference requires."""
    first, *others = tensors
    if first.quantization:
        others = [m.exactly("QUANTIZE", [t], None, t.dtype, first.quantization) for t in others]
    return m.layer("CONCATENATION", [first, *others], ConcatenationOptions(axis=axis))


def _branches(m, image):
    count = m.integer(1, 2)
    branches = [m.choice(_conv, _pool)(m, image, keep_size=True) for _ in range(count)]
    return _joined(m, [image, *branches], m.choice(3, -1))


def _gated(m, image):
    """Squeeze and excitation: a broadcast product with a summary of the same image."""
    summary = _rescaled(m, "MEAN", [image, m.ints([1, 2])], ReducerOptions(keep_dims=True))
    return _rescaled(m, "MUL", [image, _conv(m, summary, image.shape[3])], MulOptions())


def transpose(m, tensor, order):
    return m.layer("TRANSPOSE", [tensor, m.ints(order)])


def _as_pytorch_exports(m, image):
    """A convolution, then BatchNorm and perhaps a residual or a concatenation, in NCHW."""
    result = transpose(m, _same_shape(m, image), TO_NCHW)
    for operator, options in (("MUL", MulOptions()), ("ADD", AddOptions())):
        bounds = (-1.5, 1.5) if image.dtype.is_float else ()
        values = m.values((1, image.shape[3], 1, 1), image.dtype, *bounds)
        constant = m.constant(values, image.dtype, m.quantization(image.dtype, 1.5))
        result = _rescaled(m, operator, [result, constant], options)
    if m.flip():
        skip = transpose(m, image, TO_NCHW)
        result = layers.add(m, skip, result) if m.flip() else _joined(m, [skip, result], 1)
    return transpose(m, _activation(m, result), TO_NHWC)


def _mirrored(m, image):
    return transpose(m, image, (0, 2, 1, 3))


def _dense(m, tensor):
    flat = m.layer("RESHAPE", [tensor, m.ints([tensor.shape[0], -1])])
    shape = m.integer(2, 11), flat.shape[1]
    return layers.weighted(m, "FULLY_CONNECTED", flat, shape, FullyConnectedOptions())


def _dense_in_nchw(m, image):
    return _dense(m, transpose(m, image, TO_NCHW))


def _pooled_dense(m, image):
    tensor, axes = (transpose(m, image, TO_NCHW), [2, 3]) if m.flip() else (image, [1, 2])
    options = ReducerOptions(keep_dims=m.flip())
    return _dense(m, _rescaled(m, "MEAN", [tensor, m.ints(axes)], options))


_BLOCKS = (
    *(_conv, _depthwise, _pool, _padded, _upsampled, _activated, _mirrored),
    *(_residual, _branches, _gated, _as_pytorch_exports),
)
_HEADS = (_dense, _dense_in_nchw, _pooled_dense, _conv, lambda m, image: image)
