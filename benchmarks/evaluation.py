"""1,000 samples of a small MobileNetV3, beside TFLite Micro: python -m benchmarks.evaluation

The run fails if an output differs, or if mcutool takes over twice as long as the peer's inferences.
"""

import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from tflite_micro.python.tflite_micro import runtime

import mcutool
from benchmarks.page import DOCS, rewrite
from mcutool.frontend.model import Model
from mcutool.ir.graph import Array, DType, Graph, Quantization, Tensor, constant
from mcutool.ir.graph.graph import number_layers
from mcutool.ir.graph.options import Conv2DOptions, DepthwiseConv2DOptions, ReducerOptions
from mcutool.ops.graph_builder import GraphBuilder, default_options

SAMPLES = 1000
ALLOWANCE = 2
_ROUNDS = 5
_SCALE = 1 / 32
_PEER = "TFLite Micro's Python runtime, the inferences alone"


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


def _by_peer(model: Path, samples: Array) -> tuple[float, Array]:
    interpreter = runtime.Interpreter.from_file(str(model), arena_size=1 << 20)
    outputs, start = [], time.perf_counter()
    for sample in samples:
        interpreter.set_input(sample, 0)
        interpreter.invoke()
        outputs.append(interpreter.get_output(0))
    return time.perf_counter() - start, np.stack(outputs)


def _by_call(model: Path, samples: Array) -> tuple[float, Array]:
    start = time.perf_counter()
    (outputs,) = mcutool.run(model, samples)
    return time.perf_counter() - start, outputs


def _by_command(model: Path, samples: Array) -> tuple[float, Array]:
    source, result = model.with_suffix(".npy"), model.with_suffix(".npz")
    np.save(source, samples)
    command = [sys.executable, "-m", "mcutool", "run", model, "--input", source, "-o", result]
    start = time.perf_counter()
    subprocess.run(list(map(os.fspath, command)), check=True, capture_output=True)
    return time.perf_counter() - start, np.load(result)["out0"]


_WAYS: dict[str, Callable[[Path, Array], tuple[float, Array]]] = {
    _PEER: _by_peer,
    "`mcutool.run`, with loading, planning and compiling": _by_call,
    "`mcutool run`, with Python's start too": _by_command,
}


def measure() -> dict[str, float]:
    """The median seconds of each way. They take turns, so that a busy computer slows all alike."""
    model = mobilenet_v3()
    shape = (SAMPLES, *model.inputs[0].shape)
    samples = np.random.default_rng(1).integers(-128, 128, shape, np.int8)
    seconds: dict[str, list[float]] = {name: [] for name in _WAYS}
    with tempfile.TemporaryDirectory() as folder:
        mcutool.save(model, path := Path(folder, "model.tflite"))
        for _ in range(_ROUNDS):
            results = {name: way(path, samples) for name, way in _WAYS.items()}
            for name, (taken, outputs) in results.items():
                np.testing.assert_array_equal(outputs, results[_PEER][1])
                seconds[name].append(taken)
    return {name: statistics.median(each) for name, each in seconds.items()}


def main() -> int:
    seconds = measure()
    ratios = {name: each / seconds[_PEER] for name, each in seconds.items()}
    macs = sum(layer.macs for layer in mcutool.inspect(mobilenet_v3()).layers)
    table = f"| {SAMPLES:,} samples of {macs:,} MACs | Seconds | Ratio |\n|---|--:|--:|\n" + "".join(
        f"| {name} | {seconds[name]:.2f} | {ratio:.2f} |\n" for name, ratio in ratios.items()
    )
    rewrite(DOCS / "inputs.md", "python -m benchmarks.evaluation", lambda: table)
    return int(max(ratios.values()) > ALLOWANCE)


if __name__ == "__main__":
    sys.exit(main())
