"""The gradients of activations."""

import math
from collections.abc import Callable

import numpy as np

from mcutool.ir.graph import Array, DType, Layer
from mcutool.ir.graph.options import Options
from mcutool.ir.program import Context, Kernel, View
from mcutool.ir.program.struct import Fixed, Input, Output
from mcutool.ops.arguments import same_shape
from mcutool.ops.emitter import Emitter
from mcutool.ops.forms import uniform
from mcutool.ops.registry import operator
from mcutool.ops.unary.floats import GELU_CUBIC, Curve, erfc


def _gelu(x: Array) -> Array:
    return np.asarray(erfc(-x / math.sqrt(2)) / 2 + x * np.exp(-x * x / 2) / math.sqrt(2 * math.pi))


def _gelu_tanh(x: Array) -> Array:
    scale = math.sqrt(2 / math.pi)
    tanh = np.tanh(scale * (x + GELU_CUBIC * x**3))
    return np.asarray((1 + tanh + x * (1 - tanh**2) * scale * (1 + 3 * GELU_CUBIC * x**2)) / 2)


_Derivative = Callable[[Array], Array]

BY_OUTPUT: dict[Curve, _Derivative] = {
    Curve.ELU: lambda y: np.minimum(y + 1, 1),
    Curve.LOGISTIC: lambda y: y * (1 - y),
    Curve.RELU: lambda y: y > 0,
    Curve.RELU6: lambda y: (y > 0) & (y < 6),
    Curve.RELU_N1_TO_1: lambda y: np.abs(y) < 1,
    Curve.TANH: lambda y: 1 - y * y,
}
"""Derivatives in terms of the output. The next layer's gradient often keeps that alive anyway."""

_BY_INPUT: dict[Curve, _Derivative] = {
    Curve.GELU: _gelu,
    Curve.GELU_TANH: _gelu_tanh,
    Curve.HARD_SWISH: lambda x: np.where(np.abs(x) < 3, x / 3 + 0.5, x > 0),
}


class CurveGradient(Kernel):
    source = "kernels/gradient/curves.h"

    gradient: Input
    point: Input
    """The activation's output if the curve is in `BY_OUTPUT`, and otherwise its input."""
    output: Output
    count: int
    curve: Fixed[Curve]
    slope: float

    def in_place(self) -> tuple[View, ...]:
        return self.gradient, self.point

    def simulate(self, context: Context) -> None:
        point = context.read(self.point).astype(np.float64)
        if self.curve is Curve.LEAKY_RELU:
            derivative = np.where(point > 0, 1, self.slope)
        else:
            derivative = (BY_OUTPUT | _BY_INPUT)[self.curve](point)
        context.write(self.output, context.read(self.gradient) * derivative)


class CurveGradientOptions(Options):
    curve: Curve = Curve.RELU
    slope: float = 0.0
    """LEAKY_RELU's."""


@operator(
    "CURVE_GRADIENT", forms=uniform(DType.FLOAT32, inputs=2), shapes=same_shape, internal=True
)
def lower_curve_gradient(layer: Layer, emit: Emitter) -> None:
    options, (gradient, point) = layer.options_as(CurveGradientOptions), layer.operands
    emit(
        CurveGradient(
            gradient=emit.view(gradient),
            point=emit.view(point),
            output=emit.view(layer.output),
            count=gradient.size,
            curve=options.curve,
            slope=options.slope,
        )
    )
