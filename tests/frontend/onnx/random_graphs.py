"""Seeded random ONNX graphs, whose layers meet in every order of axes.

python -m tests.frontend.onnx.random_graphs FIRST LAST checks more of them than the suite does.
"""

import sys

import numpy as np
from onnx import shape_inference

from tests.frontend.onnx.models import Writer, check

_MOST_ELEMENTS = 3000
_UNARY = "Relu Sigmoid Tanh Abs Neg Elu LeakyRelu Softplus HardSigmoid Erf Selu Softsign".split()  # noqa: SIM905


class Drawer:
    """Each method named `add_...` gives a new tensor, or None if `x` does not suit it."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.w = Writer(self.pick([11, 13, 17, 18, 20, 22]))
        shape = [self.pick([1, 1, 2]), *(self.size() for _ in range(self.pick([1, 2, 2, 3, 3, 3])))]
        self.shapes = {self.w.input(shape): tuple(shape)}

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def size(self):
        return self.pick([1, 2, 3, 4, 6, 7, 8])

    def ints(self, low, high, count):
        return self.random.integers(low, high + 1, count).tolist()

    def weights(self, *shape):
        return self.random.standard_normal(shape) / np.sqrt(np.prod(shape[1:]))

    def with_axes(self, operator, x, axes, since, **attributes):
        if self.w.opset >= since:
            return self.w(operator, x, np.array(axes), **attributes)
        return self.w(operator, x, axes=axes, **attributes)

    def padding(self, taps):
        mode = self.pick(["NOTSET"] * 3 + ["SAME_UPPER", "SAME_LOWER", "VALID"])
        pads = [self.ints(0, each - 1, 1)[0] for each in taps * 2]
        return {"pads": pads} if mode == "NOTSET" else {"auto_pad": mode}

    def add_convolution(self, x, shape):
        if len(shape) not in (3, 4):
            return None
        axes = len(shape) - 2
        groups = self.pick([g for g in (1, 1, 2, shape[1]) if shape[1] % g == 0])
        taps, channels = [min(self.ints(1, 3, 1)[0], n) for n in shape[2:]], self.pick([1, 2, 3])
        options = {"strides": self.ints(1, 2, axes), "group": groups, **self.padding(taps)}
        if "pads" in options and min(shape[2:]) > 4:
            options["dilations"] = self.ints(1, 2, axes)
        bias = [self.weights(channels * groups)] * self.pick([0, 1])
        if self.pick([0, 0, 1]):
            options["output_padding"] = [self.ints(0, s - 1, 1)[0] for s in options["strides"]]
            if "SAME" in options.get("auto_pad", "") or min(shape[2:]) < 3:
                options = {"strides": [1] * axes, "group": groups, "auto_pad": "SAME_LOWER"}
            return self.w(
                "ConvTranspose", x, self.weights(shape[1], channels, *taps), *bias, **options
            )
        weights = self.weights(channels * groups, shape[1] // groups, *taps)
        return self.w("Conv", x, weights, *bias, **options)

    add_another_convolution = add_convolution

    def add_pool(self, x, shape):
        if len(shape) not in (3, 4):
            return None
        if self.pick([0, 0, 0, 1]):
            return self.w(self.pick(["GlobalAveragePool", "GlobalMaxPool"]), x)
        taps = [min(self.ints(1, 3, 1)[0], n) for n in shape[2:]]
        strides = [self.ints(1, each, 1)[0] for each in taps]
        options = {"kernel_shape": taps, "strides": strides, **self.padding(taps)}
        if "pads" in options and self.w.opset >= 22:
            options["ceil_mode"] = self.pick([0, 1])
        if self.pick([0, 1]):
            return self.w("MaxPool", x, **options)
        return self.w("AveragePool", x, count_include_pad=self.pick([0, 1]), **options)

    def add_unary(self, x, shape):
        return self.w(self.pick(_UNARY), x)

    def add_binary(self, x, shape):
        alike = [name for name, each in self.shapes.items() if each == shape]
        sizes = [self.pick([1, n]) for n in shape][self.pick(range(len(shape))) :]
        other = self.pick([self.pick(alike), self.random.standard_normal(sizes)])
        operands = [x, other][:: self.pick([1, -1])]
        return self.w(self.pick(["Add", "Sub", "Mul", "Max", "Min"]), *operands)

    def add_broadcast(self, x, shape):
        axes = sorted(set(self.ints(0, len(shape) - 1, 2)))
        return self.w(self.pick(["Sub", "Mul"]), x, self.with_axes("ReduceMean", x, axes, 18))

    def add_transpose(self, x, shape):
        return self.w("Transpose", x, perm=self.random.permutation(len(shape)).tolist())

    def add_reshape(self, x, shape):
        axis = self.pick(range(len(shape)))
        before, size, after = shape[:axis], shape[axis], shape[axis + 1 :]
        factor = self.pick([n for n in range(1, size + 1) if size % n == 0])
        choices = [(*before, -1, *after[1:])] * (len(shape) > 2)
        choices += [(*before, factor, -1, *after)] * (len(shape) < 5)
        return self.w("Reshape", x, np.array(self.pick(choices)))

    def add_reduction(self, x, shape):
        operator = self.pick(
            ["ReduceMean", "ReduceSum", "ReduceMax", "ReduceL2", "ReduceLogSumExp"]
        )
        since, keep = (
            13 if operator == "ReduceSum" else 18,
            int(len(shape) < 3 or self.pick([0, 1])),
        )
        return self.with_axes(operator, x, self.ints(-len(shape), -1, 1), since, keepdims=keep)

    def add_softmax(self, x, shape):
        return self.w(self.pick(["Softmax", "LogSoftmax"]), x, axis=self.pick(range(len(shape))))

    def add_concatenation(self, x, shape):
        other = self.pick([name for name, each in self.shapes.items() if each == shape])
        return self.w("Concat", x, other, axis=self.pick(range(-len(shape), len(shape))))

    def add_slice(self, x, shape):
        axis = self.pick(range(len(shape)))
        start, step = self.pick(range(-shape[axis], shape[axis])), self.pick([1, 1, 2, -1, -2])
        return self.w("Slice", x, [start], [step * 2**40], [axis], [step])

    def add_gather(self, x, shape):
        axis = self.pick(range(len(shape)))
        chosen = self.random.integers(-shape[axis], shape[axis], self.pick([(3,), (1,), ()]))
        return self.w("Gather", x, chosen, axis=axis) if len(shape) > 2 else None

    def add_pad(self, x, shape):
        pads = [self.ints(0, min(n - 1, 2), 1)[0] for n in shape * 2]
        mode = self.pick(["constant", "constant", "reflect", "edge"])
        return self.w("Pad", x, pads, self.pick([0.0, 0.5]), mode=mode)

    def add_product(self, x, shape):
        if self.pick([0, 1]):
            return self.w("MatMul", x, self.weights(self.size(), shape[-1]).T)
        swapped = [*range(len(shape) - 2), len(shape) - 1, len(shape) - 2]
        bounded = self.w("Tanh", x)
        return self.w("MatMul", bounded, self.w("Transpose", bounded, perm=swapped))

    def add_norm(self, x, shape):
        gain, bias = self.weights(shape[1]), self.weights(shape[1])
        kind = self.pick(["batch", "instance", "layer"])
        if kind == "instance" and len(shape) > 2:
            return self.w("InstanceNormalization", x, gain, bias, epsilon=0.1)
        if kind == "layer" and self.w.opset >= 17:
            return self.w("LayerNormalization", x, self.weights(shape[-1]), epsilon=0.1)
        return self.w("BatchNormalization", x, gain, bias, bias, gain**2 + 0.5)

    def add_resize(self, x, shape):
        if len(shape) != 4 or self.w.opset < 13:
            return None
        conventions = ["half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel"]
        sizes = [*shape[:2], *(self.pick([n, 2 * n, 4 * n, max(n // 2, 1)]) for n in shape[2:])]
        options = {
            "mode": self.pick(["nearest", "linear", "cubic"]),
            "coordinate_transformation_mode": self.pick(conventions),
        }
        if options["coordinate_transformation_mode"] != "align_corners":
            options["nearest_mode"] = self.pick(["floor", "round_prefer_floor", "ceil"])
        elif options["mode"] == "nearest":
            return None  # Its ties fall either way.
        return self.w("Resize", x, "", "", sizes, **options)

    def add_recurrence(self, x, shape):
        if len(shape) != 3:
            return None
        operator, gates = self.pick([("RNN", 1), ("GRU", 3), ("LSTM", 4)])
        direction, units = self.pick(["forward", "reverse", "bidirectional"]), self.pick([1, 3])
        count, rows = 1 + (direction == "bidirectional"), gates * units
        arrays = [self.weights(count, rows, n) * np.sqrt(rows) for n in (shape[2], units)]
        states = [self.weights(count, shape[1], units)] * (1 + (gates == 4)) * self.pick([0, 1])
        options = {"linear_before_reset": self.pick([0, 1, 1])} if gates == 3 else {}
        inputs = x, *arrays, self.weights(count, 2 * rows), "", *states
        options |= {"direction": direction, "hidden_size": units, "outputs": 2 + (gates == 4)}
        return self.pick(self.w(operator, *inputs, **options))

    def draw(self, nodes):
        methods = [getattr(self, name) for name in dir(self) if name.startswith("add_")]
        for _ in range(nodes or self.pick([4, 8, 14])):
            x = self.pick(list(self.shapes)[-2:])
            if result := self.pick(methods)(x, self.shapes[x]):
                inferred = shape_inference.infer_shapes(self.w.model(result), strict_mode=True)
                axes = inferred.graph.output[0].type.tensor_type.shape.dim
                shape = tuple(axis.dim_value for axis in axes)
                if 0 < np.prod(shape) <= _MOST_ELEMENTS:
                    self.shapes[result] = shape
        return self.w.bytes(*list(self.shapes)[-2:])


def random_model(seed, nodes=None):
    return Drawer(seed).draw(nodes)


if __name__ == "__main__":
    failed = 0
    for number in range(*map(int, sys.argv[1:])):
        try:
            check(random_model(number))
        except Exception as error:
            failed += 1
            print(number, " ".join(repr(error).split())[:300])
    print(failed, "failed")
    sys.exit(failed > 0)
