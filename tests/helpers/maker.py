"""A graph builder that draws shapes, weights, scales and samples from a seed."""

import zlib

import numpy as np

from mcutool.formats.writer import write_bytes
from mcutool.ir.graph import DType, Quantization
from mcutool.ir.graph.options import Activation
from mcutool.ops.forms import QUANTIZED
from tests.helpers.builder import NamingBuilder

SAMPLES = 3
ACTIVATIONS = (Activation.NONE, Activation.RELU, Activation.RELU6, Activation.RELU_N1_TO_1)


class Maker(NamingBuilder):
    def __init__(self, *seed):
        super().__init__()
        self.random = np.random.default_rng(zlib.crc32(repr(seed).encode()))
        self.samples = {}
        """For each input, an array with a first axis of SAMPLES."""

    def integer(self, low, high):
        """From `low` to `high`, both included."""
        return int(self.random.integers(low, high + 1))

    def choice(self, *options):
        return options[self.integer(0, len(options) - 1)]

    def flip(self):
        return self.choice(False, True)

    def shape(self, least_rank=1, most_rank=4, largest=4):
        return tuple(self.integer(1, largest) for _ in range(self.integer(least_rank, most_rank)))

    def activation(self):
        return self.choice(*ACTIVATIONS)

    def quantization(self, dtype, reach=4.0):
        """One under which the type spans about -reach to reach. None unless it is quantised."""
        if dtype not in QUANTIZED:
            return None
        low, high = dtype.limits
        scale = 2 * reach / (high - low) * self.random.uniform(0.5, 2)
        middle = (low + high + 1) // 2
        zero_point = self.choice(low, self.integer(middle - 60, middle + 60), middle)
        return Quantization.of(scale, 0 if dtype is DType.INT16 else zero_point)

    def values(self, shape, dtype, low=None, high=None):
        """Uniform over a quantised type's whole range, and modest for other types."""
        if dtype is DType.BOOL:
            return self.random.integers(0, 2, shape).astype(bool)
        bounds = (-4, 4) if dtype.is_float else dtype.limits if dtype.nbytes() <= 2 else (-99, 99)
        low, high = bounds[0] if low is None else low, bounds[1] if high is None else high
        if dtype.is_float:
            return np.asarray(self.random.uniform(low, high, shape), dtype.numpy)
        return np.asarray(self.random.integers(low, high + 1, shape), dtype.numpy)

    def source(self, shape, dtype, quantization=None, low=None, high=None):
        """A new input of the model, with samples from `low` to `high`."""
        tensor = self.input(shape, dtype, quantization or self.quantization(dtype))
        self.samples[tensor] = self.values((SAMPLES, *shape), dtype, low, high)
        return tensor

    def operand(self, shape, dtype, quantization=None, low=None, high=None):
        """Usually an input, and sometimes a constant."""
        if self.integer(0, 3):
            return self.source(shape, dtype, quantization, low, high)
        values = self.values(shape, dtype, low, high)
        return self.constant(values, dtype, quantization or self.quantization(dtype))

    def ints(self, values, dtype=DType.INT32):
        return self.constant(values, dtype)

    def inputs_for(self, graph):
        """The samples of `graph`, each as a list of arrays."""
        return [[self.samples[t][index] for t in graph.inputs] for index in range(SAMPLES)]


def save(graph, path):
    path.write_bytes(write_bytes(graph))
    return path
