"""The rules of activations, fused or separate, and of softmax."""

from mcutool.ir.graph import Layer, Tensor
from mcutool.ir.graph.options import (
    ActivatedOptions,
    Activation,
    GeluOptions,
    LeakyReluOptions,
    ReducerOptions,
    SoftmaxOptions,
)
from mcutool.ir.graph.tensor import constant
from mcutool.ops.gradient.curves import BY_OUTPUT, CurveGradientOptions
from mcutool.ops.refusal import UnsupportedLayerError
from mcutool.ops.unary.floats import Curve
from mcutool.transforms.training.gradients.tape import Rule, Tape


def before_activation(layer: Layer, tape: Tape) -> Tensor:
    """The gradient of what a layer makes before its fused activation."""
    gradient, fused = tape.gradients[layer.output], layer.options_as(ActivatedOptions).activation
    if fused is Activation.NONE:
        return gradient
    if fused is Activation.SIGN_BIT:
        raise UnsupportedLayerError(f"the activation {fused.name} has no gradient")
    options = CurveGradientOptions(curve=Curve[fused.name])
    return tape.layer("CURVE_GRADIENT", [gradient, layer.output], options)


def activation(layer: Layer, tape: Tape) -> None:
    is_approximate = layer.options_as(GeluOptions).approximate
    curve = Curve.GELU_TANH if is_approximate else Curve[layer.operator]
    point = layer.output if curve in BY_OUTPUT else layer.input(0)
    options = CurveGradientOptions(curve=curve, slope=layer.options_as(LeakyReluOptions).alpha)
    gradient = tape.layer("CURVE_GRADIENT", [tape.gradients[layer.output], point], options)
    tape.give(layer.input(0), gradient)


def parametric_relu(layer: Layer, tape: Tape) -> None:
    gradient, (source, slopes) = tape.gradients[layer.output], layer.operands
    if source.size != gradient.size:
        raise UnsupportedLayerError("it has no gradient where its slopes enlarge its input")
    point = tape.reshaped(source, gradient.shape)
    above = tape.layer("CURVE_GRADIENT", [gradient, point], CurveGradientOptions(curve=Curve.RELU))
    below = tape.layer("SUB", [gradient, above])
    if tape.wants(slopes):
        tape.give(slopes, tape.layer("MUL", [below, source]))
    if tape.wants(source):
        tape.give(source, tape.layer("ADD", [above, tape.layer("MUL", [below, slopes])]))


def _row_sums(tape: Tape, rows: Tensor) -> Tensor:
    return tape.layer("SUM", [rows, constant([-1])], ReducerOptions(keep_dims=True))


def softmax(layer: Layer, tape: Tape) -> None:
    """beta * y * (g - sum(g * y))"""
    gradient, shares = tape.gradients[layer.output], layer.output
    expected = _row_sums(tape, tape.layer("MUL", [gradient, shares]))
    centred = tape.layer("SUB", [gradient, expected])
    beta = layer.options_as(SoftmaxOptions).beta
    tape.give(layer.input(0), tape.layer("MUL", [centred, shares]), beta)


def log_softmax(layer: Layer, tape: Tape) -> None:
    """g - exp(y) * sum(g)"""
    gradient, shares = tape.gradients[layer.output], tape.layer("EXP", [layer.output])
    shared = tape.layer("MUL", [shares, _row_sums(tape, gradient)])
    tape.give(layer.input(0), tape.layer("SUB", [gradient, shared]))


RULES: dict[str, Rule] = {
    "ELU": activation,
    "GELU": activation,
    "HARD_SWISH": activation,
    "LEAKY_RELU": activation,
    "LOGISTIC": activation,
    "LOG_SOFTMAX": log_softmax,
    "PRELU": parametric_relu,
    "RELU": activation,
    "RELU6": activation,
    "RELU_N1_TO_1": activation,
    "SOFTMAX": softmax,
    "TANH": activation,
}
