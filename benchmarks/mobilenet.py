"""A made-up int8 MobileNetV3."""

import math
from dataclasses import replace

import numpy as np

from mcutool.frontend.model import Model
from mcutool.ir.graph import DType, Graph, Quantization, Tensor
from mcutool.ir.graph.graph import number_layers
from mcutool.ir.graph.options import Conv2DOptions, DepthwiseConv2DOptions, ReducerOptions
from mcutool.ir.graph.tensor import constant
from mcutool.ops.graph_builder import GraphBuilder, default_options

_SCALE = 1 / 32


class _MobileNet(GraphBuilder):
    """Seeded int8 layers, whose weights keep the values from fading or saturating."""

    def __init__(self) -> None:
        super().__init__()
        self._random = np.random.default_rng(0)

    def activation(self, scale: float = _SCALE, zero_point: int = 0) -> Tensor:
        return Tensor(f"t{len(self.layers)}", DType.INT8, (), Quantization.of(scale, zero_point))

    def plain(self, operator: str, *inputs: Tensor) -> Tensor:
        like = self.activation(1 / 256, -128) if operator == "LOGISTIC" else self.activation()
        return self.apply(operator, *inputs, options=default_options(operator), like=like)

    def _constants(self, shape: tuple[int, ...], channels: int) -> tuple[Tensor, Tensor]:
        values = self._random.integers(-127, 128, shape, np.int8)
        scale, name = 1.5 / values.std() / math.sqrt(values.size / channels), len(self.layers)
        bias = self._random.integers(-500, 500, channels, np.int32)
        return (
            Tensor(f"w{name}", DType.INT8, shape, Quantization.of(scale), values),
            Tensor(f"b{name}", DType.INT32, bias.shape, Quantization.of(scale * _SCALE), bias),
        )

    def conv(self, x: Tensor, channels: int, taps: int = 1, stride: int = 1) -> Tensor:
        constants = self._constants((channels, taps, taps, x.shape[3]), channels)
        options = Conv2DOptions(stride_h=stride, stride_w=stride)
        return self.apply("CONV_2D", x, *constants, options=options, like=self.activation())

    def depthwise(self, x: Tensor, taps: int, stride: int) -> Tensor:
        constants = self._constants((1, taps, taps, x.shape[3]), x.shape[3])
        options = DepthwiseConv2DOptions(stride_h=stride, stride_w=stride, depth_multiplier=1)
        like = self.activation()
        return self.apply("DEPTHWISE_CONV_2D", x, *constants, options=options, like=like)

    def mean(self, x: Tensor) -> Tensor:
        options = ReducerOptions(keep_dims=True)
        return self.apply("MEAN", x, constant([1, 2]), options=options, like=self.activation())

    def block(self, x: Tensor, inner: int, channels: int, taps: int, stride: int) -> Tensor:
        """An inverted residual, with squeeze and excitation."""
        y = self.plain("HARD_SWISH", self.conv(x, inner))
        y = self.plain("HARD_SWISH", self.depthwise(y, taps, stride))
        gate = self.plain("LOGISTIC", self.conv(self.conv(self.mean(y), inner // 4), inner))
        y = self.conv(self.plain("MUL", y, gate), channels)
        return self.plain("ADD", x, y) if x.shape == y.shape else y


def mobilenet_v3() -> Model:
    network = _MobileNet()
    image = replace(network.activation(), name="image", shape=(1, 32, 32, 3))
    x = network.conv(image, 8, taps=3, stride=2)
    for block in ((16, 8, 3, 1), (24, 12, 5, 2), (36, 12, 3, 1)):
        x = network.block(x, *block)
    scores = network.conv(network.mean(x), 10)
    graph = Graph("main", (image,), (scores,), number_layers(network.layers))
    return Model("mobilenet_v3", "tflite", graph)
