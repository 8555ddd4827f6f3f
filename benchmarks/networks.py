"""Made-up networks of any size."""

import math
from dataclasses import replace

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from mcutool.ir.graph import DType, Graph, Quantization, Tensor
from mcutool.ir.graph.graph import number_layers
from mcutool.ir.graph.options import AddOptions, Conv2DOptions
from mcutool.ir.graph.squash import squashed_layer
from mcutool.ops.graph_builder import GraphBuilder

_CHANNELS = 8
_HEAVY_LAYERS = 10


class _Network(GraphBuilder):
    """Int8 layers on 16 by 16 pixels, each with weights and a scale of its own."""

    def __init__(self, channels: int = _CHANNELS) -> None:
        super().__init__()
        self._random = np.random.default_rng(0)
        self.image = replace(self._activation(), name="image", shape=(1, 16, 16, channels))

    def _activation(self) -> Tensor:
        scale = Quantization.of(self._random.uniform(0.02, 0.08))
        return Tensor(f"layer_{len(self.layers)}", DType.INT8, (), scale)

    def conv(self, image: Tensor, channels: int = _CHANNELS) -> Tensor:
        values = self._random.integers(-127, 128, (channels, 3, 3, image.shape[3]), np.int8)
        name = f"weights_{len(self.layers)}"
        weights = Tensor(name, DType.INT8, values.shape, Quantization.of(0.002), values)
        like = self._activation()
        return self.apply("CONV_2D", image, weights, options=Conv2DOptions(), like=like)

    def sum(self, left: Tensor, right: Tensor) -> Tensor:
        return self.apply("ADD", left, right, options=AddOptions(), like=self._activation())

    def finish(self, *outputs: Tensor) -> Graph:
        return Graph("main", (self.image,), outputs, number_layers(self.layers))


def chain(layers: int) -> Graph:
    network = _Network()
    image = network.image
    for number in range(layers):
        image = network.conv(image, _CHANNELS * (1 + number % 3))
    return network.finish(image)


def residual(layers: int) -> Graph:
    network = _Network()
    image = network.image
    for _ in range(layers // 4):
        inner = network.conv(network.conv(image, 2 * _CHANNELS))
        image = network.sum(image, network.conv(inner))
    return network.finish(image)


def wide(layers: int) -> Graph:
    """Branches of four layers, each of which ends in an output of the model."""
    network = _Network()
    branches = [network.image] * (layers // 4)
    for _ in range(4):
        branches = [network.conv(branch) for branch in branches]
    return network.finish(*branches)


def heavy(megabytes: int) -> Graph:
    """Ten convolutions, whose weights come to just over so many millions of bytes."""
    channels = math.isqrt(megabytes * 10**6 // (9 * _HEAVY_LAYERS)) + 1
    network = _Network(channels)
    image = network.image
    for _ in range(_HEAVY_LAYERS):
        image = network.conv(image, channels)
    return network.finish(image)


def squashed(megabytes: int) -> Graph:
    graph = heavy(megabytes)
    return replace(graph, layers=(squashed_layer(graph),))


def series(layers: int) -> bytes:
    """A float ONNX file: residual blocks of causal convolutions, over 64 readings of 8 axes."""
    random, nodes, constants = np.random.default_rng(0), [], []
    for block in range(layers // 3):
        x, y, w, *inner = f"x{block}", f"x{block + 1}", f"w{block}", f"c{block}", f"r{block}"
        weights = random.normal(0, 1 / layers, (_CHANNELS, _CHANNELS, 3)).astype(np.float32)
        constants.append(numpy_helper.from_array(weights, w))
        nodes += [
            helper.make_node("Conv", [x, w], inner[:1], pads=[2, 0]),
            helper.make_node("Relu", inner[:1], inner[1:]),
            helper.make_node("Add", [x, inner[1]], [y]),
        ]
    ends = "x0", nodes[-1].output[0]
    ports = ([helper.make_tensor_value_info(n, TensorProto.FLOAT, (1, 8, 64))] for n in ends)
    graph = helper.make_graph(nodes, "series", next(ports), next(ports), constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)]).SerializeToString()
