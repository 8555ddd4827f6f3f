"""The arithmetic operators of two operands: which types each takes, and which kernel runs it."""

import numpy as np

from mcutool.ir.graph import DType, Layer, Tensor
from mcutool.ir.graph.options import ActivatedOptions, Activation
from mcutool.ir.program import View
from mcutool.ops.binary.base import are_quantized, broadcast_shapes, share_quantization
from mcutool.ops.binary.plain import Arithmetic, CombineFloat, CombineInteger
from mcutool.ops.binary.real import Reals, combine_reals
from mcutool.ops.binary.scaling import fixed_point_kernel
from mcutool.ops.emitter import Emitter
from mcutool.ops.forms import QUANTIZED, Form, Reference, uniform
from mcutool.ops.quantization import UNBOUNDED, FloatRange, Range
from mcutool.ops.refusal import UnsupportedLayerError, require
from mcutool.ops.registry import operator
from mcutool.ops.scale_rules import FREE, SAME_AS_INPUT

_ACTIVATED = (Arithmetic.ADD, Arithmetic.SUB, Arithmetic.MUL, Arithmetic.DIV)
_EXTREMES = (Arithmetic.MAXIMUM, Arithmetic.MINIMUM)


def lower_arithmetic(layer: Layer, emit: Emitter) -> None:
    operation, tensors = Arithmetic[layer.operator], (*layer.operands, layer.output)
    activation = layer.options_as(ActivatedOptions).activation
    if layer.output.dtype.is_float:
        bounds = FloatRange.of(activation) if operation in _ACTIVATED else UNBOUNDED
        emit(CombineFloat.over(*map(emit.view, tensors), operation=operation, range=bounds))
        return
    if operation.divides:
        _require_no_zero(layer.input(1))
    if operation in _EXTREMES and share_quantization(*tensors):
        emit(CombineInteger.over(*map(emit.view, tensors), operation=operation))
    elif are_quantized(*tensors):
        limits = Range.of(activation, layer.output)
        left, right, output = (Reals.of(tensor, emit) for tensor in tensors)
        kernel = fixed_point_kernel(layer, limits, emit)
        emit(kernel or combine_reals(operation, left, right, output, limits))
    else:
        _lower_integers(layer, emit, operation, activation)


@operator(
    "POW",
    forms=uniform(DType.FLOAT32, DType.INT32, inputs=2, reference=Reference.LITERT),
    shapes=broadcast_shapes,
    elementwise=True,
    note="Negative bases, zeros, infinities and NaN are as in C's `powf`. Whole exponents from -2 "
    "to 15 take only multiplications, and ±0.5 a square root. Integers wrap, and a negative "
    "integer exponent is an error.",
)
def lower_power(layer: Layer, emit: Emitter) -> None:
    base, exponent = layer.operands
    known = exponent.data if exponent.is_constant else None
    if known is not None and not exponent.dtype.is_float:
        require(np.all(known >= 0), f"its exponent {exponent.name!r} holds a negative integer")
    is_square = known is not None and np.all(known == 2) and base.shape == layer.output.shape
    if is_square and base.dtype.is_float:
        views = map(emit.view, (base, base, layer.output))
        emit(CombineFloat.over(*views, operation=Arithmetic.MUL))
    else:
        lower_arithmetic(layer, emit)


def _require_no_zero(divisor: Tensor) -> None:
    if divisor.is_constant:
        zeros = divisor.quantization.zero_points if divisor.quantization else (0,)
        has_zero = len(set(zeros)) == 1 and np.any(divisor.data == zeros[0])
        require(not has_zero, f"it divides by {divisor.name!r}, which holds a zero")


def require_unscaled(*tensors: Tensor) -> None:
    """Refuses wide integers that stand for anything but themselves."""
    for tensor in tensors:
        scaling = tensor.quantization
        if scaling and (set(scaling.scales) - {0.0, 1.0} or any(scaling.zero_points)):
            raise UnsupportedLayerError(f"{tensor.label} is {tensor.dtype} with a scale")


def _lower_integers(
    layer: Layer, emit: Emitter, operation: Arithmetic, activation: Activation
) -> None:
    """An activation is rare here, so it takes further calls and not a clamp in every kernel."""
    require_unscaled(*layer.operands, layer.output)
    left, right, output = map(emit.view, (*layer.operands, layer.output))
    bounds, (least, most) = FloatRange.of(activation), output.dtype.limits
    for clamp, bound in ((Arithmetic.MAXIMUM, bounds.low), (Arithmetic.MINIMUM, bounds.high)):
        if least < bound < most:
            unclamped = emit.temporary("unclamped", output.dtype, output.shape)
            emit(CombineInteger.over(left, right, unclamped, operation=operation))
            limit = View.constant("limit", np.array([bound], output.dtype.numpy))
            left, right, operation = unclamped, limit, clamp
    emit(CombineInteger.over(left, right, output, operation=operation))


def _declare(name: str, *forms: Form, note: str = "") -> None:
    scales = SAME_AS_INPUT if Arithmetic[name] in _EXTREMES else FREE
    declare = operator(
        name, forms=forms, shapes=broadcast_shapes, scales=scales, elementwise=True, note=note
    )
    declare(lower_arithmetic)


def _tflm(*dtypes: DType) -> tuple[Form, ...]:
    return uniform(*dtypes, inputs=2)


def _litert(*dtypes: DType) -> tuple[Form, ...]:
    return uniform(*dtypes, inputs=2, reference=Reference.LITERT)


def _formula(*dtypes: DType, steps: int = 0) -> tuple[Form, ...]:
    return uniform(*dtypes, inputs=2, reference=Reference.FORMULA, steps=steps)


_F32, _I8, _U8, _I16 = DType.FLOAT32, DType.INT8, DType.UINT8, DType.INT16
_I32, _I64 = DType.INT32, DType.INT64
_BY_ZERO = "An integer or quantised divisor of zero is an error."
_IN_FLOAT = "Forms that may be a step off are computed in float32."

# TFLite Micro ignores the activation of an int32 ADD.
_declare("ADD", *_tflm(_F32, _I8, _I16), *_litert(_U8, _I32, _I64))
for _name in ("SUB", "MUL"):
    _declare(_name, *_tflm(_F32, _I8, _I16, _I32), *_litert(_U8, _I64))
_declare(
    "DIV",
    *_tflm(_F32, _I8, _I32),
    *_litert(_U8, _I16),
    *_formula(_I64),
    note=f"Integers round toward zero. {_BY_ZERO} "
    "The references are wrong where a quantised quotient rounds to zero; mcutool gives zero.",
)
_declare(
    "FLOOR_DIV",
    *_tflm(_F32),
    *_litert(_I32),
    *_formula(_I64),
    *_formula(*QUANTIZED, steps=1),
    note=f"{_BY_ZERO} {_IN_FLOAT}",
)
_declare(
    "FLOOR_MOD",
    *_tflm(_F32),
    *_litert(_I32, _I64),
    *_formula(*QUANTIZED, steps=1),
    note=f"{_BY_ZERO} {_IN_FLOAT}",
)
_declare(
    "SQUARED_DIFFERENCE",
    *_tflm(_F32, _I8, _I16, _I32),
    *_formula(_I64),
    *_formula(_U8, steps=1),
    note="uint8 has no reference, and rounds as int8 does.",
)
for _name in ("MAXIMUM", "MINIMUM"):
    _declare(
        _name,
        *_tflm(_F32, _I8, _I16, _I32, _I64),
        *_litert(_U8),
        note="Operands on other scales than the output's are rescaled.",
    )
_declare(
    "PRELU",
    *_tflm(_F32, _I8),
    Form((_I16, _I8), _I16),
    *_litert(_U8),
    *_formula(_I16, steps=1),
    note="Constant slopes may have a scale per channel. int16 slopes round as int8 slopes do.",
)
