"""Seeded random models of a window in time.

python -m tests.transforms.hop.random_series FIRST LAST checks more of them than the suite does.
"""

import sys
from dataclasses import replace

import numpy as np

import mcutool
from mcutool import Quantized


class Drawer:
    """Values are [1, time, width, channels] or, lying the other way, [1, width, time, channels]."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.b = mcutool.ModelBuilder("series")
        self.kind, self.axis = self.pick(["int8", "int8", "int16", "float32"]), self.pick([1, 1, 2])
        self.hop = self.pick([1, 1, 2, 2, 3, 4, 6, 12])
        time, width = self.pick([13, 24, 37, 60]), self.pick([1, 1, 3])
        self.x = self.b.input(
            (1, *self.pair(time, width), self.pick([1, 3, 4])), dtype=self.dtype()
        )

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def pair(self, time, other):
        return (time, other) if self.axis == 1 else (other, time)

    def dtype(self):
        scale = self.random.uniform(0.02, 0.04)
        if self.kind == "int8":
            return Quantized(scale, int(self.random.integers(-20, 20)))
        return Quantized(scale / 100, dtype="int16") if self.kind == "int16" else "float32"

    def convolution(self, x, keeps_shape=False):
        taps, width, depth = self.pick([1, 2, 3, 4]), self.pick([1, 1, 2]), x.shape[3]
        groups, dilation = self.pick([1, depth]), self.pick([1, 1, 2])
        causal = self.pair(((taps - 1) * dilation, 0), (0, width - 1))
        padding = self.pick(["same", causal, "same" if keeps_shape else "valid"])
        channels = depth if keeps_shape or groups > 1 else self.pick([2, 5, 8])
        weights = self.random.standard_normal((channels, *self.pair(taps, width), depth // groups))
        return self.b.conv2d(
            x,
            weights / np.sqrt(weights[0].size),
            filter_layout="OHWI",
            bias=self.random.standard_normal(channels) / 3,
            stride=self.pair(1 if keeps_shape else self.pick([1, 1, 2]), 1),
            dilation=self.pair(dilation, 1),
            padding=padding,
            groups=groups,
            activation=self.pick([None, "relu"]),
            dtype=self.dtype(),
        )

    def residual(self, x):
        combine = self.pick([self.b.add, self.b.multiply])
        return combine(x, self.convolution(x, keeps_shape=True), dtype=self.dtype())

    def pool(self, x):
        pool, size = self.pick([self.b.max_pool2d, self.b.average_pool2d]), self.pick([2, 3, 4])
        stride, padding = self.pair(self.pick([1, 2, 3]), 1), self.pick(["same", "valid"])
        return pool(x, self.pair(size, self.pick([1, 2])), stride=stride, padding=padding)

    def frame_by_frame(self, x):
        b, weights = self.b, self.random.standard_normal((3, x.shape[3])) / 2
        return self.pick(
            [
                lambda: b.activation(x, "tanh"),
                lambda: b.dense(x, weights, weight_layout="OI", dtype=self.dtype()),
                lambda: b.mean(x, 3 - self.axis, keep_dims=True),
                lambda: b.concatenate([x, b.activation(x, "relu")], 3),
                lambda: b.transpose(
                    b.activation(b.transpose(x, (0, 3, 1, 2)), "sigmoid"), (0, 2, 3, 1)
                ),
            ]
        )()

    def by_position(self, x):
        """What cannot be reused."""
        shape = (1, *self.pair(x.shape[self.axis], 1), 1)
        other = self.pick(
            [self.random.standard_normal(shape), self.b.mean(x, self.axis, keep_dims=True)]
        )
        return self.b.subtract(x, other, dtype=self.dtype())

    def moved(self, x):
        margins = [[0, 0], *self.pair(self.random.integers(0, 6, 2).tolist(), [0, 0]), [0, 0]]
        sizes = [1, *self.pair(x.shape[self.axis] - 3, -1), -1]
        inputs = self.pick(
            [("PAD", margins), ("SLICE", [0, *self.pair(self.pick([0, 2]), 0), 0], sizes)]
        )
        return self.b.operator(inputs[0], [x, *inputs[1:]])[0]

    def draw(self):
        layers = [self.convolution] * 4 + [self.residual, self.pool, self.frame_by_frame] * 2
        values = [self.x]
        for _ in range(self.pick([2, 4, 7])):
            try:
                value = self.pick([*layers, self.moved, self.by_position])(values[-1])
            except mcutool.UsageError:  # The window has become too short for it.
                continue
            values += [value] * (value.shape[self.axis] > 3)
        x, b = values[-1], self.b
        endings = [b.mean(x, (1, 2)), b.average_pool2d(x, x.shape[1:3]), b.activation(x, "relu")]
        return b.finish([self.pick(endings), *values[1:-1][: self.pick([0, 0, 1])]])


def check(seed, **place):
    drawer = Drawer(seed)
    model, axis, hop = drawer.draw(), drawer.axis, drawer.hop
    (port,), count = model.inputs, model.inputs[0].shape[axis]
    calls, zero = count // hop + 3, port.zero_points[0] if port.scales else 0
    shape = (*port.shape[:axis], count + calls * hop, *port.shape[axis + 1 :])
    signal = drawer.random.uniform(-2, 2, shape) / (port.scales[0] if port.scales else 1)
    np.moveaxis(signal, axis, 0)[:count] = 0
    signal = (signal + zero).clip(-128 if port.dtype == "int8" else None).astype(port.dtype)
    ends = count + hop * np.arange(1, calls + 1)
    windows, frames = (
        np.stack([signal.take(range(end - size, end), axis) for end in ends])
        for size in (count, hop)
    )
    settings = mcutool.Settings(optimize=drawer.pick(["speed", "balanced", "balanced", "ram"]))
    expected = mcutool.run(model, windows, settings=settings, on="sim")
    actual = mcutool.run(
        model, frames, settings=replace(settings, hop=hop, time_axis=axis), **place
    )
    for have, want in zip(actual, expected, strict=True):
        np.testing.assert_allclose(have, want, atol=1e-4 * (drawer.kind == "float32"))


if __name__ == "__main__":
    failed = 0
    for number in range(*map(int, sys.argv[1:])):
        try:
            check(number, on="sim")
        except Exception as error:
            failed += 1
            print(number, " ".join(repr(error).split())[:300])
    print(failed, "failed")
    sys.exit(failed > 0)
