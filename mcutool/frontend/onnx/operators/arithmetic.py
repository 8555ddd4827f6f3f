"""Arithmetic, comparisons and casts."""

import functools
import math

from mcutool.frontend.onnx.builder import OnnxBuilder
from mcutool.frontend.onnx.node import Node, converts
from mcutool.frontend.onnx.operators.activations import match_gelu
from mcutool.frontend.onnx.protos import dtype_of
from mcutool.frontend.onnx.values import OnnxValue
from mcutool.ir.graph import DType
from mcutool.ops.refusal import UnsupportedLayerError

_DIRECT = {
    "Abs": "ABS",
    "Add": "ADD",
    "And": "LOGICAL_AND",
    "Ceil": "CEIL",
    "Cos": "COS",
    "Div": "DIV",
    "Exp": "EXP",
    "Floor": "FLOOR",
    "Log": "LOG",
    "Neg": "NEG",
    "Not": "LOGICAL_NOT",
    "Or": "LOGICAL_OR",
    "Round": "ROUND",
    "Sin": "SIN",
    "Sqrt": "SQRT",
    "Sub": "SUB",
    "Where": "SELECT_V2",
}
_COMPARISONS = {
    "Equal": "EQUAL",
    "Greater": "GREATER",
    "GreaterOrEqual": "GREATER_EQUAL",
    "Less": "LESS",
    "LessOrEqual": "LESS_EQUAL",
    "Xor": "NOT_EQUAL",
}
_VARIADIC = {"Max": "MAXIMUM", "Min": "MINIMUM", "Sum": "ADD", "Mean": "ADD"}
_POWERS = {2.0: "SQUARE", 0.5: "SQRT", -0.5: "RSQRT"}


@converts(*_DIRECT)
def _direct(node: Node, b: OnnxBuilder) -> OnnxValue:
    return b.elementwise(_DIRECT[node.proto.op_type], *node.operands)


@converts("Mul")
def _multiply(node: Node, b: OnnxBuilder) -> OnnxValue:
    return match_gelu(node, b) or b.elementwise("MUL", *node.operands)


@converts(*_COMPARISONS)
def _compare(node: Node, b: OnnxBuilder) -> OnnxValue:
    # The kernels for small integers want scales.
    narrow = (DType.INT8, DType.UINT8, DType.INT16)
    operands = (b.retyped(v, DType.INT32) if v.dtype in narrow else v for v in node.operands)
    return b.elementwise(_COMPARISONS[node.proto.op_type], *operands, dtype=DType.BOOL)


@converts(*_VARIADIC)
def _variadic(node: Node, b: OnnxBuilder) -> OnnxValue:
    combine = functools.partial(b.elementwise, _VARIADIC[node.proto.op_type])
    result = functools.reduce(combine, node.operands)
    is_mean = node.proto.op_type == "Mean"
    return b.elementwise("MUL", result, 1 / len(node.operands)) if is_mean else result


@converts("Pow")
def _power(node: Node, b: OnnxBuilder) -> OnnxValue:
    base, exponent = node.operands
    if exponent.dtype.is_float and not base.dtype.is_float:
        raise UnsupportedLayerError("an integer base needs an integer exponent")
    is_one_number = exponent.is_constant and exponent.size == 1 and exponent.rank <= base.rank
    if is_one_number and (operator := _POWERS.get(exponent.array.item())):
        return b.elementwise(operator, base)
    return b.elementwise("POW", base, b.retyped(exponent, base.dtype))


@converts("Mod")
def _remainder(node: Node, b: OnnxBuilder) -> OnnxValue:
    if not node.get("fmod"):
        return b.elementwise("FLOOR_MOD", *node.operands)
    size = b.elementwise("FLOOR_MOD", *(b.elementwise("ABS", each) for each in node.operands))
    is_negative = b.elementwise("LESS", node.x, 0, dtype=DType.BOOL)
    return b.elementwise("SELECT_V2", is_negative, b.elementwise("NEG", size), size)


@converts("Reciprocal")
def _reciprocal(node: Node, b: OnnxBuilder) -> OnnxValue:
    return b.elementwise("DIV", 1, node.x)


@converts("Sign")
def _sign(node: Node, b: OnnxBuilder) -> OnnxValue:
    sides = (b.elementwise(side, node.x, 0, dtype=DType.BOOL) for side in ("GREATER", "LESS"))
    return b.elementwise("SUB", *(b.retyped(side, node.x.dtype) for side in sides))


@converts("Tan")
def _tangent(node: Node, b: OnnxBuilder) -> OnnxValue:
    return b.elementwise("DIV", b.elementwise("SIN", node.x), b.elementwise("COS", node.x))


@converts("Sinh", "Cosh")
def _hyperbolic(node: Node, b: OnnxBuilder) -> OnnxValue:
    rising, falling = (b.elementwise("EXP", x) for x in (node.x, b.elementwise("NEG", node.x)))
    total = b.elementwise("SUB" if node.proto.op_type == "Sinh" else "ADD", rising, falling)
    return b.elementwise("MUL", total, 0.5)


@converts("IsNaN")
def _is_nan(node: Node, b: OnnxBuilder) -> OnnxValue:
    return b.elementwise("NOT_EQUAL", node.x, node.x, dtype=DType.BOOL)


@converts("IsInf")
def _is_infinite(node: Node, b: OnnxBuilder) -> OnnxValue:
    above, below = node.get("detect_positive"), node.get("detect_negative")
    x = b.elementwise("ABS", node.x) if above and below else node.x
    wanted = math.inf if above else -math.inf if below else math.nan
    return b.elementwise("EQUAL", x, wanted, dtype=DType.BOOL)


@converts("Cast", "CastLike", folds=False)
def _cast(node: Node, b: OnnxBuilder) -> OnnxValue:
    node.ignore("saturate", "round_mode")  # They are for 8-bit floats.
    dtype = node.input(1).dtype if node.optional(1) else dtype_of(node.get("to"))
    if node.x.is_constant and dtype is not node.x.dtype:
        return OnnxValue.constant(node.x.array.astype(dtype.numpy), dtype)
    return node.x if dtype is node.x.dtype else b.retyped(node.x, dtype)
