"""Comparisons and the logical operators, whose results are bool."""

import enum

import numpy as np

from mcutool.ir.graph import Array, DType, Layer, Tensor
from mcutool.ir.program.struct import Fixed, Input, Typed
from mcutool.ops.binary.arithmetic import require_unscaled
from mcutool.ops.binary.base import Binary, are_quantized, broadcast_shapes, share_quantization
from mcutool.ops.binary.plain import Arithmetic, CombineInteger
from mcutool.ops.binary.quantized import Term
from mcutool.ops.binary.real import QuantParams, Reals
from mcutool.ops.emitter import Emitter
from mcutool.ops.forms import STORABLE, Form, Reference, uniform
from mcutool.ops.quantization import quantization_of
from mcutool.ops.registry import operator

_HEADROOM_BITS = 8


class Relation(enum.Enum):
    """Named as the operators are."""

    EQUAL = np.equal
    NOT_EQUAL = np.not_equal
    LESS = np.less
    LESS_EQUAL = np.less_equal
    GREATER = np.greater
    GREATER_EQUAL = np.greater_equal

    def holds(self, left: Array, right: Array) -> Array:
        return np.asarray(self.value(left, right))


class Compare(Binary):
    """Compares values as they are stored."""

    source = "kernels/binary/compare.h"

    left: Typed[Input]
    relation: Fixed[Relation]

    def combine(self, left: Array, right: Array) -> Array:
        return self.relation.holds(left, right)


class CompareFixed(Compare):
    """Compares 8-bit values as the reference does: each rounded to a multiple of 1/256."""

    left_term: Term
    right_term: Term

    def combine(self, left: Array, right: Array) -> Array:
        return self.relation.holds(self.left_term.apply(left), self.right_term.apply(right))


class CompareReal(Compare):
    """Compares the floats that values stand for."""

    right: Typed[Input]
    left_quant: QuantParams
    right_quant: QuantParams

    def combine(self, left: Array, right: Array) -> Array:
        return self.relation.holds(self.left_quant.reals(left), self.right_quant.reals(right))


def _has_reference(tensor: Tensor) -> bool:
    quantization = quantization_of(tensor)
    is_narrow = tensor.dtype.nbytes() == 1
    return is_narrow and not quantization.per_channel and quantization.scales[0] < 1


def lower_comparison(layer: Layer, emit: Emitter) -> None:
    (left, right), relation = layer.operands, Relation[layer.operator]
    views = emit.view(left), emit.view(right), emit.view(layer.output)
    is_quantized = are_quantized(left, right)
    if is_quantized and _has_reference(left) and _has_reference(right):
        left_term, right_term = (Term.of(each, _HEADROOM_BITS) for each in (left, right))
        emit(
            CompareFixed.over(*views, relation=relation, left_term=left_term, right_term=right_term)
        )
    elif left.dtype.is_float or share_quantization(left, right):
        emit(Compare.over(*views, relation=relation))
    elif is_quantized:
        first, second = Reals.of(left, emit), Reals.of(right, emit)
        quants = {"left_quant": first.quant, "right_quant": second.quant}
        emit(CompareReal.over(first.view, second.view, views[2], relation=relation, **quants))
    else:
        require_unscaled(left, right)
        emit(Compare.over(*views, relation=relation))


def _forms(relation: Relation) -> list[Form]:
    is_equality = relation in (Relation.EQUAL, Relation.NOT_EQUAL)
    references = {DType.UINT8: Reference.LITERT, DType.INT16: Reference.FORMULA}
    return [
        Form((dtype, dtype), DType.BOOL, references.get(dtype, Reference.TFLM))
        for dtype in STORABLE
        if is_equality or dtype is not DType.BOOL
    ]


for _relation in Relation:
    operator(
        _relation.name,
        forms=_forms(_relation),
        shapes=broadcast_shapes,
        elementwise=True,
        note="As in the reference, 8-bit values are first rounded to multiples of 1/256.",
    )(lower_comparison)

_LOGICAL = uniform(DType.BOOL, inputs=2)


@operator("LOGICAL_AND", forms=_LOGICAL, shapes=broadcast_shapes, elementwise=True)
@operator("LOGICAL_OR", forms=_LOGICAL, shapes=broadcast_shapes, elementwise=True)
def lower_logical(layer: Layer, emit: Emitter) -> None:
    operation = Arithmetic.MINIMUM if layer.operator == "LOGICAL_AND" else Arithmetic.MAXIMUM
    emit(CombineInteger.over(*map(emit.view, (*layer.operands, layer.output)), operation=operation))
