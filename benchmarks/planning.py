"""How the time to compile grows with a model's size. Run it as `python -m benchmarks.planning`."""

import time
from collections.abc import Callable

import cyclopts
import numpy as np

from mcutool.builder import GraphBuilder
from mcutool.compiler import compile_graph
from mcutool.cpu import find_cpu
from mcutool.graph import DType, Graph, Quantization, Tensor
from mcutool.graph.options import AddOptions, Conv2DOptions
from mcutool.settings import Optimize, Settings

_CHANNELS = 8


class _Network(GraphBuilder):
    """Int8 layers on 16 by 16 pixels, each with weights and a scale of its own."""

    def __init__(self) -> None:
        super().__init__()
        self._random = np.random.default_rng(0)
        self.image = self.input((1, 16, 16, _CHANNELS), DType.INT8, self._scale())

    def _scale(self) -> Quantization:
        return Quantization.of(self._random.uniform(0.02, 0.08))

    def conv(self, image: Tensor, channels: int = _CHANNELS) -> Tensor:
        values = self._random.integers(-127, 128, (channels, 3, 3, image.shape[3]))
        weights = self.constant(values, DType.INT8, Quantization.of(0.002))
        return self.layer("CONV_2D", [image, weights], Conv2DOptions(), quantization=self._scale())

    def add(self, left: Tensor, right: Tensor) -> Tensor:
        return self.layer("ADD", [left, right], AddOptions(), quantization=self._scale())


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
        image = network.add(image, network.conv(inner))
    return network.finish(image)


def wide(layers: int) -> Graph:
    """Branches of four layers, each of which ends in an output of the model."""
    network = _Network()
    branches = [network.image] * (layers // 4)
    for _ in range(4):
        branches = [network.conv(branch) for branch in branches]
    return network.finish(*branches)


def seconds(make: Callable[[int], Graph], layers: int, settings: Settings) -> float:
    graph, start = make(layers), time.process_time()
    compile_graph(graph, find_cpu("cortex-m4"), settings)
    return time.process_time() - start


def main(few: int = 200, many: int = 2000, optimize: Optimize = "balanced") -> None:
    """Print the CPU time from a graph to a checked plan, for networks of two sizes."""
    settings = Settings(optimize=optimize)
    print(f"| Network | {few:,} layers | {many:,} layers | Ratio |\n|---|--:|--:|--:|")
    seconds(residual, 4, settings)  # Imports the operators and variants.
    for make in (chain, residual, wide):
        small, large = (seconds(make, layers, settings) for layers in (few, many))
        print(f"| {make.__name__} | {small:.1f} s | {large:.1f} s | {large / small:.1f} |")


if __name__ == "__main__":
    cyclopts.run(main)
