"""The same networks as ONNX and as tflite: python -m benchmarks.formats

Each is written twice with the same weights: as PyTorch's exporter writes it, and as TensorFlow's
converter does. The run fails if their answers differ, or if ONNX costs over 5% more.
"""

import itertools
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

import mcutool
from benchmarks.page import DOCS, rewrite
from benchmarks.results import ram_of
from mcutool.ir.graph import Array

ALLOWANCE = 1.05
_BOARD = "nrf52840"
_CLASSES = 10


class _Twins:
    """Adds each layer to both models."""

    def __init__(self, shape: Sequence[int], is_channels_first: bool = True) -> None:
        self._random = np.random.default_rng(0)
        self._nodes: list[Any] = []
        self._constants: list[TensorProto] = []
        self._names = (f"t{number}" for number in itertools.count())
        self._last = "x"
        first = (shape[0], shape[-1], *shape[1:-1]) if is_channels_first else shape
        self._input = helper.make_tensor_value_info("x", TensorProto.FLOAT, first)
        self.b = mcutool.ModelBuilder("twin")
        self.x = self.b.input(shape)

    def weights(self, *shape: int) -> Array:
        values = self._random.standard_normal(shape) / np.sqrt(np.prod(shape[1:]))
        return np.asarray(values, np.float32)

    def node(self, operator: str, *constants: Array, **attributes: Any) -> None:
        given = [numpy_helper.from_array(each, next(self._names)) for each in constants]
        self._constants += given
        inputs, self._last = [self._last, *(each.name for each in given)], next(self._names)
        self._nodes.append(helper.make_node(operator, inputs, [self._last], **attributes))

    def convolve(self, channels: int, taps: int) -> None:
        b, axes = self.b, len(self.x.shape) - 2
        weights, bias = (
            self.weights(channels, self.x.shape[-1], *[taps] * axes),
            self.weights(channels),
        )
        self.node("Conv", weights, bias, pads=[taps // 2] * 2 * axes)
        self.node("Relu")
        self.node("MaxPool", kernel_shape=[2] * axes, strides=[2] * axes)
        # Keras makes a series an image of one row for each layer.
        image = self.x if axes == 2 else b.reshape(self.x, (1, 1, *self.x.shape[1:]))
        filters = weights.reshape(*weights.shape[:2], -1, taps)
        image = b.conv2d(
            image, filters, filter_layout="OIHW", bias=bias, padding="same", activation="relu"
        )
        image = b.max_pool2d(image, (axes, 2))
        self.x = image if axes == 2 else b.reshape(image, (1, *image.shape[2:]))

    def finish(
        self, columns: Callable[[Array], Array] = lambda weights: weights
    ) -> tuple[bytes, mcutool.Model]:
        flat = self.b.flatten(self.x)
        weights, bias = self.weights(_CLASSES, flat.shape[1]), self.weights(_CLASSES)
        self.node("Flatten")
        self.node("Gemm", weights, bias, transB=1)
        result = self.b.dense(flat, columns(weights), weight_layout="OI", bias=bias)
        output = helper.make_tensor_value_info(self._last, TensorProto.FLOAT, result.shape)
        graph = helper.make_graph(self._nodes, "twin", [self._input], [output], self._constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)])
        return model.SerializeToString(), self.b.finish(result)


def _convolutional(shape: Sequence[int], taps: int) -> tuple[bytes, mcutool.Model]:
    twins = _Twins(shape)
    for channels in (8, 16, 16):
        twins.convolve(channels, taps)
    by_channel = (_CLASSES, twins.x.shape[-1], -1)
    return twins.finish(lambda w: w.reshape(by_channel).swapaxes(1, 2).reshape(_CLASSES, -1))


def _gru(steps: int = 20, features: int = 6, units: int = 16) -> tuple[bytes, mcutool.Model]:
    """The converter unrolls it here, which spares the tflite form the cost of a loop."""
    twins = _Twins((1, steps, features), is_channels_first=False)
    new, old = twins.weights(3 * units, features), twins.weights(3 * units, units)
    bias, b = twins.weights(6 * units), twins.b
    twins.node("Transpose", perm=[1, 0, 2])
    twins.node("GRU", new[None], old[None], bias[None], hidden_size=units, linear_before_reset=1)
    twins.node("Squeeze", np.array([1]))
    twins.node("Transpose", perm=[1, 0, 2])
    twins.node("Gather", np.array(-1), axis=1)
    hidden = b.constant(np.zeros((1, units)))
    for step in range(steps):
        (row,) = b.operator("SLICE", [twins.x, [0, step, 0], [1, 1, features]])
        halves = zip((b.flatten(row), hidden), (new, old), np.split(bias, 2), strict=True)
        sums = (b.dense(x, w, weight_layout="OI", bias=c) for x, w, c in halves)
        x, h = (b.operator("SPLIT", [1, each], options={"num_splits": 3}) for each in sums)
        update, reset = (b.activation(b.add(x[n], h[n]), "sigmoid") for n in (0, 1))
        candidate = b.activation(b.add(x[2], b.multiply(reset, h[2])), "tanh")
        hidden = b.add(candidate, b.multiply(update, b.subtract(hidden, candidate)))
    twins.x = hidden
    return twins.finish()


NETWORKS: dict[str, Callable[[], tuple[bytes, mcutool.Model]]] = {
    "CNN": lambda: _convolutional((1, 32, 32, 3), 3),
    "Conv1d": lambda: _convolutional((1, 128, 6), 5),
    "GRU": _gru,
}


@dataclass(frozen=True)
class Cost:
    cycles: int
    ram_bytes: int


def costs(name: str) -> tuple[Cost, Cost]:
    """Of the ONNX form, and of the tflite one."""
    content, twin = NETWORKS[name]()
    with tempfile.TemporaryDirectory() as folder:
        mcutool.save(twin, Path(folder, "twin.tflite"))
        models = (
            mcutool.load(content, settings=mcutool.Settings(channels_last=True)),
            mcutool.load(Path(folder, "twin.tflite").read_bytes()),
        )
        sample = np.random.default_rng(1).standard_normal(twin.inputs[0].shape, np.float32)
        ours, theirs = (mcutool.run(each, sample)[0] for each in models)
        np.testing.assert_allclose(ours, theirs, atol=1e-5)
        first, second = (
            Cost(
                mcutool.profile(each, board=_BOARD, on="emulator").cycles or 0,
                ram_of(mcutool.build(each, Path(folder, "out"), board=_BOARD)),
            )
            for each in models
        )
    return first, second


def _table(results: dict[str, tuple[Cost, Cost]]) -> Iterator[str]:
    yield "| Network | Cycles as ONNX | As tflite | RAM as ONNX | As tflite |\n"
    yield "|---|--:|--:|--:|--:|\n"
    for name, (a, b) in results.items():
        yield f"| {name} | {a.cycles:,} | {b.cycles:,} | {a.ram_bytes:,} | {b.ram_bytes:,} |\n"


def main() -> int:
    results = {name: costs(name) for name in NETWORKS}
    rewrite(DOCS / "pytorch.md", "python -m benchmarks.formats", lambda: "".join(_table(results)))
    ratios = (max(a.cycles / b.cycles, a.ram_bytes / b.ram_bytes) for a, b in results.values())
    return int(max(ratios) > ALLOWANCE)


if __name__ == "__main__":
    sys.exit(main())
