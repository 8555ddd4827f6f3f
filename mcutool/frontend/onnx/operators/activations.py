"""Activation functions."""

import itertools
import math
from collections.abc import Sequence

from mcutool.frontend.onnx.builder import OnnxBuilder
from mcutool.frontend.onnx.folding import fold
from mcutool.frontend.onnx.node import Node, converts
from mcutool.frontend.onnx.values import OnnxValue
from mcutool.ir.graph import DType
from mcutool.ir.graph.options import (
    Activation,
    AddOptions,
    GeluOptions,
    LeakyReluOptions,
    SoftmaxOptions,
)
from mcutool.ops.refusal import UnsupportedLayerError

_DIRECT = {"Sigmoid": "LOGISTIC", "Tanh": "TANH", "HardSwish": "HARD_SWISH", "PRelu": "PRELU"}
_ERF = (1.12837263, 0.102823541, -3.01220431e-4, -5.38272957e-4, 6.1987455e-5, -2.32218816e-6)
"""erf(x) is tanh(x * (c0 + c1 * x**2 + ...)) to within 1e-6, by a minimax fit from -4 to 4."""


@converts(*_DIRECT)
def _direct(node: Node, b: OnnxBuilder) -> OnnxValue:
    return b.elementwise(_DIRECT[node.proto.op_type], *node.operands)


@converts("Relu")
def _relu(node: Node, b: OnnxBuilder) -> OnnxValue:
    return clip(b, node.x, 0, math.inf)


@converts("Clip")
def _clip(node: Node, b: OnnxBuilder) -> OnnxValue:
    x, low, high = node.x, node.optional(1), node.optional(2)
    if all(each.is_constant for each in node.operands[1:]):
        least = low.array.item() if low else -math.inf
        return clip(b, x, least, high.array.item() if high else math.inf)
    x = b.elementwise("MAXIMUM", x, low) if low else x
    return b.elementwise("MINIMUM", x, high) if high else x


def clip(b: OnnxBuilder, x: OnnxValue, low: float, high: float) -> OnnxValue:
    if x.dtype.is_float and low == 0 and high >= 0:
        x, low = b.elementwise("RELU6" if high == 6 else "RELU", x), -math.inf
        high = math.inf if high == 6 else high
    x = b.elementwise("MAXIMUM", x, low) if low > -math.inf else x
    return b.elementwise("MINIMUM", x, high) if high < math.inf else x


@converts("LeakyRelu")
def _leaky_relu(node: Node, b: OnnxBuilder) -> OnnxValue:
    return b.elementwise("LEAKY_RELU", node.x, options=LeakyReluOptions(alpha=node.get("alpha")))


def scaled(b: OnnxBuilder, x: OnnxValue, factor: float) -> OnnxValue:
    return x if math.isclose(factor, 1, rel_tol=1e-7) else b.elementwise("MUL", x, factor)


@converts("Elu", "Selu")
def _elu(node: Node, b: OnnxBuilder) -> OnnxValue:
    result, alpha = b.elementwise("ELU", node.x), node.get("alpha")
    if alpha != 1:
        result = b.elementwise("LEAKY_RELU", result, options=LeakyReluOptions(alpha=alpha))
    return scaled(b, result, node.get("gamma", 1))


@converts("Celu")
def _celu(node: Node, b: OnnxBuilder) -> OnnxValue:
    if (alpha := node.get("alpha")) <= 0:
        raise UnsupportedLayerError("its alpha must be positive")
    return scaled(b, b.elementwise("ELU", scaled(b, node.x, 1 / alpha)), alpha)


@converts("HardSigmoid")
def _hard_sigmoid(node: Node, b: OnnxBuilder) -> OnnxValue:
    x, options = scaled(b, node.x, 6 * node.get("alpha")), AddOptions(activation=Activation.RELU6)
    return scaled(b, b.elementwise("ADD", x, 6 * node.get("beta"), options=options), 1 / 6)


@converts("Swish")
def _swish(node: Node, b: OnnxBuilder) -> OnnxValue:
    gate = b.elementwise("LOGISTIC", scaled(b, node.x, node.get("alpha")))
    return b.elementwise("MUL", node.x, gate)


@converts("Softplus", "Mish")
def _softplus(node: Node, b: OnnxBuilder) -> OnnxValue:
    # log(1 + exp(x)) would overflow.
    tail = b.elementwise("LOG", b.elementwise("LOGISTIC", b.elementwise("ABS", node.x)))
    result = b.elementwise("SUB", b.elementwise("RELU", node.x), tail)
    if node.proto.op_type == "Mish":
        return b.elementwise("MUL", node.x, b.elementwise("TANH", result))
    return result


@converts("Softsign")
def _softsign(node: Node, b: OnnxBuilder) -> OnnxValue:
    return b.elementwise("DIV", node.x, b.elementwise("ADD", b.elementwise("ABS", node.x), 1))


@converts("ThresholdedRelu")
def _thresholded_relu(node: Node, b: OnnxBuilder) -> OnnxValue:
    is_kept = b.elementwise("GREATER", node.x, node.get("alpha"), dtype=DType.BOOL)
    return b.elementwise("SELECT_V2", is_kept, node.x, 0)


@converts("Shrink")
def _shrink(node: Node, b: OnnxBuilder) -> OnnxValue:
    x, bound, bias = node.x, node.get("lambd"), node.get("bias")
    is_above = b.elementwise("GREATER", x, bound, dtype=DType.BOOL)
    rest = b.elementwise("SELECT_V2", is_above, b.elementwise("SUB", x, bias), 0)
    is_below = b.elementwise("LESS", x, -bound, dtype=DType.BOOL)
    return b.elementwise("SELECT_V2", is_below, b.elementwise("ADD", x, bias), rest)


@converts("Gelu", "com.microsoft.Gelu", folds=False)
def _gelu(node: Node, b: OnnxBuilder) -> OnnxValue:
    options = GeluOptions(approximate=node.get("approximate") == "tanh")
    return b.elementwise("GELU", node.x, options=options)


@converts("Erf")
def _erf(node: Node, b: OnnxBuilder) -> OnnxValue:
    x = clip(b, node.x, -4, 4)
    square = b.elementwise("SQUARE", x)
    total = b.elementwise("ADD", b.elementwise("MUL", square, _ERF[-1]), _ERF[-2])
    for coefficient in _ERF[-3::-1]:
        total = b.elementwise("ADD", b.elementwise("MUL", total, square), coefficient)
    return b.elementwise("TANH", b.elementwise("MUL", total, x))


def match_gelu(node: Node, b: OnnxBuilder) -> OnnxValue | None:
    """Before opset 20, GELU is a product of x, 0.5 and 1 + erf(x / sqrt(2)), in any order."""
    graph = node.environment

    def inputs(name: str, operator: str) -> list[str]:
        producer = graph.producer(name)
        return list(producer.input) if producer and producer.op_type == operator else []

    def besides(names: Sequence[str], number: float) -> list[str]:
        """The other names, if one is that number."""
        for place, value in enumerate(map(graph.lookup, names)):
            is_number = value.is_constant and value.shape in ((), (1,))
            if is_number and math.isclose(value.array.item(), number, rel_tol=1e-6):
                return [*names[:place], *names[place + 1 :]]
        return []

    def argument(name: str) -> list[str]:
        for erf in besides(inputs(name, "Add"), 1):
            for inner in inputs(erf, "Erf"):
                quotient = inputs(inner, "Div")
                if quotient and besides(quotient, math.sqrt(2)) == quotient[:1]:
                    return quotient[:1]
                return besides(inputs(inner, "Mul"), math.sqrt(0.5))
        return []

    for product, other in itertools.permutations(node.proto.input):
        factors = besides([*inputs(product, "Mul"), other], 0.5)
        for x, gate in itertools.permutations(factors) if len(factors) == 2 else ():
            if argument(gate) == [x] and graph.lookup(x).shape == node.shapes[0]:
                return b.elementwise("GELU", graph.lookup(x))
    return None


@converts("Softmax", "LogSoftmax", folds=False)
def _softmax(node: Node, b: OnnxBuilder) -> OnnxValue:
    x, axis = node.x, node.axis()
    if node.opset < 13:  # It took all the axes from that one on, which the reference does not know.
        x = b.reshape(x, (*x.shape[:axis], math.prod(x.shape[axis:])))
        return b.reshape(node.environment.call(node.proto.op_type, [x], {}), node.x.shape)
    if x.is_constant:
        return fold(node)[0]
    is_plain = node.proto.op_type == "Softmax"
    operator, options = ("SOFTMAX", SoftmaxOptions()) if is_plain else ("LOG_SOFTMAX", None)
    return b.reshape(b.along(operator, x, axis, options), x.shape)
