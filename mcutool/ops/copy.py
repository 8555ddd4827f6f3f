"""The kernel that moves elements without changing them."""

import numpy as np

from mcutool.ir.graph import DType
from mcutool.ir.program import Context, Kernel, RowForm, View
from mcutool.ir.program.struct import Fixed, Input, Output
from mcutool.ops.chunks import cut_into_rows
from mcutool.ops.emitter import Emitter
from mcutool.ops.strided import Strided
from mcutool.ops.walk import Walk


class Copy(Kernel):
    """A strided copy. Array 0 of the walk is the input, and array 1 the output."""

    source = "kernels/copy.h"

    input: Input
    output: Output
    element_bytes: Fixed[int]
    walk: Walk
    input_start: int = 0
    output_start: int = 0

    @classmethod
    def whole(cls, source: View, result: View) -> "Copy":
        return cls.between(Strided.of(source), Strided.of(result, source.shape))

    @classmethod
    def between(cls, source: Strided, result: Strided) -> "Copy":
        assert source.shape == result.shape
        return cls(
            input=source.view,
            output=result.view,
            element_bytes=source.view.dtype.nbytes(),
            walk=Walk.of(source.shape, [source.strides, result.strides]),
            input_start=source.start,
            output_start=result.start,
        )

    def by_rows(self, most: int) -> RowForm | None:
        source = Strided.along(self.walk, 0, self.input, self.input_start)
        result = Strided.along(self.walk, 1, self.output, self.output_start)
        chunks = cut_into_rows([source, result], most)
        return RowForm(Copy.between(*chunks.arrays), chunks.count) if chunks else None

    def simulate(self, context: Context) -> None:
        values = context.read(self.input).ravel()[self.input_start + self.walk.indices(0)]
        where = self.output_start + self.walk.indices(1)
        context.write(self.output.reshape((self.output.size,)), values, where)


def copy(emit: Emitter, source: Strided, result: Strided | View) -> None:
    """A view takes the elements in order, whatever its shape."""
    if source.size:
        target = Strided.of(result, source.shape) if isinstance(result, View) else result
        emit(Copy.between(source, target))


def scalar(value: float, dtype: DType) -> View:
    return View.constant(str(value), np.array(value, dtype.numpy))


def fill(emit: Emitter, value: View, result: Strided | View) -> None:
    """Sets every element of `result` to the only one of `value`."""
    copy(emit, Strided.of(value, ()).broadcast(result.shape), result)


def densified(emit: Emitter, source: Strided, role: str) -> View:
    """A view that has the elements of `source`: a temporary, if any of them must move."""
    if source.is_whole:
        return source.view.reshape(source.shape)
    result = emit.temporary(role, source.view.dtype, source.shape)
    copy(emit, source, result)
    return result
