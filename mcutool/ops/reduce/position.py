"""ARG_MAX and ARG_MIN. Their kernel keeps a position where a reduction keeps a value."""

import numpy as np

from mcutool.ir.graph import DType, Layer, Shape
from mcutool.ir.program import Context
from mcutool.ir.program.struct import Fixed, Output, Typed
from mcutool.ops.emitter import Emitter
from mcutool.ops.forms import INDEX, QUANTIZED, Form, Reference
from mcutool.ops.quantization import scale_and_zero
from mcutool.ops.reduce.groups import GroupKernel, Groups, constant_axis
from mcutool.ops.refusal import require
from mcutool.ops.registry import operator

_IN_TFLM = (DType.FLOAT32, DType.INT8)
_IN_LITERT = (DType.UINT8, DType.INT32, DType.BOOL)
_FORMS = (
    Form((_IN_TFLM, INDEX), DType.INT32),
    Form((_IN_TFLM, INDEX), DType.INT64, Reference.LITERT),
    Form((_IN_LITERT, INDEX), INDEX, Reference.LITERT),
    Form(((DType.INT16, DType.INT64), INDEX), INDEX, Reference.FORMULA),
)
_NOTE = "The first of equal elements wins. NaN wins only if it comes first."


class FindExtreme(GroupKernel):
    """Groups lie along one axis."""

    source = "kernels/reduce.h"

    output: Typed[Output]
    largest: Fixed[bool]

    def simulate(self, context: Context) -> None:
        rows = self.rows(context)
        extremes = (np.fmax if self.largest else np.fmin).reduce(rows, axis=1, keepdims=True)
        self.write(context, np.where(np.isnan(rows[:, 0]), 0, np.argmax(rows == extremes, axis=1)))


def _shapes(layer: Layer) -> list[Shape]:
    axis, shape = constant_axis(layer), layer.input(0).shape
    require(shape[axis], f"axis {axis} has no elements to choose from")
    return [shape[:axis] + shape[axis + 1 :]]


@operator("ARG_MAX", forms=_FORMS, shapes=_shapes, note=_NOTE)
@operator("ARG_MIN", forms=_FORMS, shapes=_shapes, note=_NOTE)
def lower_position(layer: Layer, emit: Emitter) -> None:
    source, result = emit.view(layer.input(0)), emit.view(layer.output)
    if layer.input(0).quantization and source.dtype in QUANTIZED:
        scale_and_zero(layer.input(0))  # Integers are in order only under a single scale.
    groups, largest = Groups.of(source.shape, [constant_axis(layer)]), layer.operator == "ARG_MAX"
    emit(FindExtreme(input=source, output=result, groups=groups, largest=largest))
