"""The fused activations of float recurrent layers, which unlike others include tanh."""

import numpy as np

from mcutool.ir.graph import Array
from mcutool.ir.graph.options import Activation
from mcutool.ir.program import Struct
from mcutool.ops.quantization import UNBOUNDED, FloatRange


def clip_range(limit: float) -> FloatRange:
    """A limit that is not positive means none."""
    return FloatRange(low=-limit, high=limit) if limit > 0 else UNBOUNDED


class Nonlinearity(Struct):
    is_tanh: bool
    range: FloatRange
    """The clamp that applies where the activation is not tanh."""

    @classmethod
    def of(cls, activation: Activation) -> "Nonlinearity":
        is_tanh = activation is Activation.TANH
        clamps = not is_tanh and activation is not Activation.NONE
        return cls(is_tanh=is_tanh, range=FloatRange.of(activation) if clamps else UNBOUNDED)

    def apply(self, values: Array) -> Array:
        return np.tanh(values) if self.is_tanh else self.range.apply(values)
