"""Choosing between two tensors by a third. No other kernel has three operands that broadcast."""

import numpy as np

from mcutool.ir.graph import DType, Layer, Shape, Tensor
from mcutool.ir.program import Context, Kernel, RowForm, View
from mcutool.ir.program.struct import Input, Output, Typed
from mcutool.ops.binary.arithmetic import require_unscaled
from mcutool.ops.binary.base import (
    are_quantized,
    broadcast_shapes,
    elementwise_by_rows,
    replaceable,
    share_quantization,
)
from mcutool.ops.binary.plain import Arithmetic
from mcutool.ops.binary.real import Reals, combine_reals
from mcutool.ops.emitter import Emitter
from mcutool.ops.forms import STORABLE, Form, Reference
from mcutool.ops.refusal import require
from mcutool.ops.registry import operator
from mcutool.ops.scale_rules import SAME_AS_INPUT
from mcutool.ops.walk import Walk

_NOTE = "Operands on other scales than the output's are rescaled."


class Select(Kernel):
    source = "kernels/binary/select.h"

    condition: Input
    if_true: Input
    if_false: Input
    output: Typed[Output]
    walk: Walk

    def simulate(self, context: Context) -> None:
        condition, if_true, if_false = (
            context.read(view).ravel()[self.walk.indices(number)]
            for number, view in enumerate((self.condition, self.if_true, self.if_false))
        )
        chosen = np.where(condition, if_true, if_false)
        context.write(self.output, chosen.reshape(self.output.shape))

    def in_place(self) -> tuple[View, ...]:
        return replaceable(self.output, self.condition, self.if_true, self.if_false)

    def by_rows(self, most: int) -> RowForm | None:
        inputs = "condition", "if_true", "if_false"
        return elementwise_by_rows(self, self.walk, self.output, inputs, most)


def _on_scale_of(output: Tensor, tensor: Tensor, emit: Emitter) -> View:
    if tensor.dtype.is_float or share_quantization(tensor, output):
        return emit.view(tensor)
    if not are_quantized(tensor, output):
        require_unscaled(tensor, output)
        return emit.view(tensor)
    memory = emit.temporary("rescaled", tensor.dtype, tensor.shape)
    one = Reals(View.constant("one", np.ones(1, np.float32)))
    rescaled = Reals(memory, Reals.of(output, emit).quant)
    emit(combine_reals(Arithmetic.MUL, Reals.of(tensor, emit), one, rescaled))
    return memory


def _emit_select(layer: Layer, emit: Emitter, condition: View) -> None:
    if_true, if_false = (_on_scale_of(layer.output, each, emit) for each in layer.operands[1:])
    emit(
        Select(
            condition=condition,
            if_true=if_true,
            if_false=if_false,
            output=emit.view(layer.output),
            walk=Walk.broadcasting(condition.shape, if_true.shape, if_false.shape),
        )
    )


def _forms(*in_tflite_micro: DType) -> list[Form]:
    return [
        Form((DType.BOOL, d, d), d, Reference.TFLM if d in in_tflite_micro else Reference.LITERT)
        for d in STORABLE
    ]


@operator(
    "SELECT_V2",
    forms=_forms(DType.FLOAT32, DType.INT8, DType.INT16),
    shapes=broadcast_shapes,
    scales=SAME_AS_INPUT,
    elementwise=True,
    note=_NOTE,
)
def lower_select_v2(layer: Layer, emit: Emitter) -> None:
    _emit_select(layer, emit, emit.view(layer.input(0)))


def _select_shapes(layer: Layer) -> list[Shape]:
    condition, if_true, if_false = layer.operands
    # Converters mix scalars with tensors of one element, and declare the output as either.
    if all(tensor.size == 1 for tensor in (*layer.operands, *layer.outputs)):
        return [tensor.shape for tensor in layer.outputs or [if_true]]
    require(if_true.shape == if_false.shape, "its two choices must have one shape")
    require(
        condition.shape in ((), if_true.shape[:1], if_true.shape),
        "its condition must be a scalar, or match the choices' shape or first axis",
    )
    return [if_true.shape]


@operator(
    "SELECT",
    forms=_forms(),
    shapes=_select_shapes,
    scales=SAME_AS_INPUT,
    note=f"A condition of rank 1 chooses along the first axis. {_NOTE}",
)
def lower_select(layer: Layer, emit: Emitter) -> None:
    condition = emit.view(layer.input(0))
    trailing = (1,) * (layer.output.rank - len(condition.shape))
    _emit_select(layer, emit, condition.reshape(condition.shape + trailing))
