"""The sum of any number of tensors, as a chain of additions."""

from collections.abc import Sequence

import numpy as np

from mcutool.ir.graph import DType, Layer
from mcutool.ir.program import View
from mcutool.ops.binary.arithmetic import require_unscaled
from mcutool.ops.binary.base import are_quantized, broadcast_shapes, share_quantization
from mcutool.ops.binary.plain import Arithmetic, CombineInteger
from mcutool.ops.binary.quantized import Mul
from mcutool.ops.binary.real import Reals, combine_reals
from mcutool.ops.binary.scaling import reach
from mcutool.ops.emitter import Emitter
from mcutool.ops.fixedpoint import INT32_MAX
from mcutool.ops.forms import Reference, uniform
from mcutool.ops.quantization import Range, Scale, scale_and_zero
from mcutool.ops.registry import operator
from mcutool.ops.walk import broadcast_shape

_HEADROOM = 2**19
"""What the reference multiplies a quantised sum by before it rescales it."""


@operator(
    "ADD_N",
    forms=[
        *uniform(DType.FLOAT32, DType.INT8, inputs=2, variadic=True),
        *uniform(DType.INT32, inputs=2, variadic=True, reference=Reference.LITERT),
        *uniform(DType.INT64, inputs=2, variadic=True, reference=Reference.FORMULA),
        *uniform(
            DType.UINT8, DType.INT16, inputs=2, variadic=True, reference=Reference.FORMULA, steps=1
        ),
    ],
    shapes=broadcast_shapes,
    elementwise=True,
    note="uint8 rounds as int8 does. int16, and inputs on several scales, are summed in float32. "
    "TFLite Micro subtracts the inputs' zero point once too often; mcutool does not.",
)
def lower_add_n(layer: Layer, emit: Emitter) -> None:
    tensors = (*layer.operands, layer.output)
    if not layer.output.dtype.is_float and not are_quantized(*tensors):
        require_unscaled(*tensors)
        _sum_integers([emit.view(each) for each in layer.operands], emit.view(layer.output), emit)
    elif _fits_fixed_point(layer):
        _sum_fixed_point(layer, emit)
    else:
        _sum_reals(layer, emit)


def _fits_fixed_point(layer: Layer) -> bool:
    first = layer.input(0)
    return (
        not first.dtype.is_float
        and share_quantization(*layer.operands)
        and len(layer.operands) * reach(first) * _HEADROOM <= INT32_MAX
        and scale_and_zero(first)[0] < scale_and_zero(layer.output)[0] * _HEADROOM
    )


def _sum_integers(terms: Sequence[View], output: View, emit: Emitter) -> None:
    total, *middle, last = terms
    for term in middle:
        partial = emit.temporary("sum", output.dtype, broadcast_shape(total.shape, term.shape))
        emit(CombineInteger.over(total, term, partial, operation=Arithmetic.ADD))
        total = partial
    emit(CombineInteger.over(total, last, output, operation=Arithmetic.ADD))


def _sum_fixed_point(layer: Layer, emit: Emitter) -> None:
    """Integers on one scale add exactly, so only their total needs rescaling."""
    scale, zero_point = scale_and_zero(layer.input(0))
    output_scale, output_zero_point = scale_and_zero(layer.output)
    total = emit.temporary("sum", DType.INT16, layer.output.shape)
    wide_zero = View.constant("zero", np.zeros(1, np.int16))
    _sum_integers([wide_zero, *map(emit.view, layer.operands)], total, emit)
    emit(
        Mul.over(
            total,
            View.constant("headroom", np.array([_HEADROOM], np.int32)),
            emit.view(layer.output),
            left_zero_point=zero_point * len(layer.operands),
            right_zero_point=0,
            output_scale=Scale.of(scale / (output_scale * _HEADROOM)),
            output_zero_point=output_zero_point,
            range=Range.whole(layer.output.dtype),
        )
    )


def _sum_reals(layer: Layer, emit: Emitter) -> None:
    total, *middle, last = (Reals.of(tensor, emit) for tensor in layer.operands)
    for term in middle:
        partial = Reals.temporary("sum", broadcast_shape(total.view.shape, term.view.shape), emit)
        emit(combine_reals(Arithmetic.ADD, total, term, partial))
        total = partial
    emit(combine_reals(Arithmetic.ADD, total, last, Reals.of(layer.output, emit)))
