"""Derives the parameters of the fixed-point kernels, and knows where those would overflow."""

import numpy as np

from mcutool.graph import DType, Layer, Tensor
from mcutool.ops.binary.plain import Arithmetic
from mcutool.ops.binary.quantized import Add, Div, Mul, Prelu, Quantized, Term
from mcutool.ops.emitter import Emitter
from mcutool.ops.fixedpoint import INT32_MAX
from mcutool.ops.quantization import Range, Scale, quantization_of, scale_and_zero

_Choice = tuple[type[Quantized], float, dict[str, object]]
"""A kernel, the factor that gives its output, and the parameters that are its own."""


def fixed_point_kernel(layer: Layer, limits: Range, emit: Emitter) -> Quantized | None:
    """The reference's way of computing a quantised layer, if it has one that holds the values."""
    (left, right), output, operation = layer.operands, layer.output, Arithmetic[layer.operator]
    if quantization_of(left).per_channel or quantization_of(right).per_channel:
        return None
    match operation:
        case Arithmetic.ADD | Arithmetic.SUB:
            choice = _sum(operation, left, right, output)
        case Arithmetic.SQUARED_DIFFERENCE:
            choice = _squared_difference(left, right, output)
        case Arithmetic.MUL | Arithmetic.PRELU:
            choice = _product(operation, left, right, output)
        case Arithmetic.DIV:
            choice = _quotient(left, right, output)
        case _:
            choice = None
    if choice is None:
        return None
    kernel, factor, parameters = choice
    return kernel.over(
        emit.view(left),
        emit.view(right),
        emit.view(output),
        output_scale=Scale.of(factor),
        output_zero_point=scale_and_zero(output)[1],
        range=limits,
        **parameters,
    )


def reach(tensor: Tensor) -> int:
    """The most steps that a value can be from zero."""
    return max(abs(limit - scale_and_zero(tensor)[1]) for limit in tensor.dtype.limits)


def _scale(tensor: Tensor) -> float:
    return scale_and_zero(tensor)[0]


def _single(real: float) -> float:
    """Some of the reference's factors pass through float32, which shows in the last bit."""
    with np.errstate(over="ignore"):
        return float(np.float32(real))


def _term(tensor: Tensor, headroom_bits: int, factor: float) -> Term:
    zero_point = scale_and_zero(tensor)[1]
    return Term(zero_point=zero_point, headroom_bits=headroom_bits, scale=Scale.of(factor))


def _sum(operation: Arithmetic, left: Tensor, right: Tensor, output: Tensor) -> _Choice | None:
    bits = 15 if output.dtype is DType.INT16 else 20
    common = 2 * max(_scale(left), _scale(right))
    factors = [_scale(left) / common, _scale(right) / common, common / (_scale(output) * 2**bits)]
    # LiteRT, which is the reference for uint8, keeps these in float64.
    if operation is Arithmetic.SUB and output.dtype is not DType.UINT8:
        factors = [_single(factor) for factor in factors]
    if factors[2] >= 1:
        return None
    terms = {
        "left_term": _term(left, bits, factors[0]),
        "right_term": _term(right, bits, factors[1]),
    }
    return Add, factors[2], {"operation": operation, **terms}


def _squared_difference(left: Tensor, right: Tensor, output: Tensor) -> _Choice | None:
    bits = 0 if output.dtype is DType.INT16 else 7
    if ((reach(left) + reach(right) << bits) // 2) ** 2 > INT32_MAX:
        return None
    common = 2 * max(_scale(left), _scale(right))
    parameters: dict[str, object] = {
        "operation": Arithmetic.SQUARED_DIFFERENCE,
        "left_term": _term(left, bits, _scale(left) / common),
        "right_term": _term(right, bits, _scale(right) / common),
    }
    return Add, common**2 / (_scale(output) * 4**bits), parameters


def _zero_points(left: Tensor, right: Tensor) -> dict[str, object]:
    return {
        "left_zero_point": scale_and_zero(left)[1],
        "right_zero_point": scale_and_zero(right)[1],
    }


def _product(operation: Arithmetic, left: Tensor, right: Tensor, output: Tensor) -> _Choice | None:
    if reach(left) * reach(right) > INT32_MAX:
        return None
    factor, zero_points = _scale(left) * _scale(right) / _scale(output), _zero_points(left, right)
    if operation is Arithmetic.MUL:
        return Mul, factor, zero_points
    return Prelu, factor, {"positive_scale": Scale.of(_scale(left) / _scale(output)), **zero_points}


def _quotient(left: Tensor, right: Tensor, output: Tensor) -> _Choice | None:
    below = _single(_scale(right) * _scale(output))
    # The kernel only shifts right, so the factor must be less than the dividend's headroom.
    if _scale(left) * reach(left) >= below * 2**29:
        return None
    return Div, _single(_scale(left) / below), _zero_points(left, right)
