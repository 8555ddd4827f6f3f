"""Derives the parameters of the fixed-point kernels, and knows where those would overflow."""

from mcutool.ir.graph import DType, Layer, Tensor
from mcutool.ops.binary.plain import Arithmetic
from mcutool.ops.binary.quantized import Add, Div, Mul, Prelu, QuantizedBinary, Term
from mcutool.ops.emitter import Emitter
from mcutool.ops.fixedpoint import INT32_MAX
from mcutool.ops.quantization import Range, Scale, quantization_of, scale_and_zero

_LARGEST_FACTOR = 2**29

_Choice = tuple[type[QuantizedBinary], float, dict[str, object]]
"""A kernel, the factor that gives its output, and the parameters that are its own."""


def fixed_point_kernel(layer: Layer, limits: Range, emit: Emitter) -> QuantizedBinary | None:
    """The reference's way of computing a quantised layer, if it has one that holds the values."""
    (left, right), output, operation = layer.operands, layer.output, Arithmetic[layer.operator]
    if quantization_of(left).per_channel or quantization_of(right).per_channel:
        return None
    match operation:
        case Arithmetic.ADD | Arithmetic.SUB | Arithmetic.SQUARED_DIFFERENCE:
            choice = _add(operation, left, right, output)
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


def _add(operation: Arithmetic, left: Tensor, right: Tensor, output: Tensor) -> _Choice | None:
    is_wide, common = output.dtype is DType.INT16, 2 * max(_scale(left), _scale(right))
    if operation is Arithmetic.SQUARED_DIFFERENCE:
        bits = 0 if is_wide else 7
        factor = common**2 / (_scale(output) * 4**bits)
        fits = (((reach(left) + reach(right)) << bits) // 2) ** 2 <= INT32_MAX
    else:
        bits = 15 if is_wide else 20
        factor = common / (_scale(output) * 2**bits)
        fits = factor < 1
    terms = {"left_term": Term.of(left, bits, common), "right_term": Term.of(right, bits, common)}
    return (Add, factor, {"operation": operation, **terms}) if fits else None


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
    factor = _scale(left) / (_scale(right) * _scale(output))
    return (Div, factor, _zero_points(left, right)) if factor < _LARGEST_FACTOR else None
