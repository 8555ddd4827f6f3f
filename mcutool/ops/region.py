"""Operators whose geometry is data. All but one are made by shape resolution, not read.

`Copy` cannot serve them, because its strides are constants and it checks nothing.
"""

import enum
import math
from itertools import pairwise

import numpy as np

from mcutool.ir.graph import DType, Layer, Shape
from mcutool.ir.graph.options import Options
from mcutool.ir.program import Context, Kernel, View
from mcutool.ir.program.status import KernelError, Status
from mcutool.ir.program.struct import Fixed, Input, Typed, Updated
from mcutool.ops.arguments import declared_shape, same_shape
from mcutool.ops.copy import Copy
from mcutool.ops.emitter import Emitter
from mcutool.ops.forms import INDEX, STORABLE, Form, Reference, uniform
from mcutool.ops.quantization import require_same_quantization
from mcutool.ops.refusal import require
from mcutool.ops.registry import operator
from mcutool.ops.scale_rules import SAME_AS_INPUT
from mcutool.ops.walk import Walk

PIECE_INPUTS = 5
"""PASTE takes for each piece: its data, shape and corner, the extents, and where they go."""


class RegionMode(enum.Enum):
    EXACT = enum.auto()
    BROADCAST = enum.auto()
    """The region is the whole input, repeated along its axes of size 1."""
    CLAMP = enum.auto()
    """A region that would stick out of the output is moved back in."""


def _require_room(shape: Shape, room: int) -> None:
    if min(shape, default=0) < 0 or math.prod(shape) > room:
        raise KernelError(Status.BAD_SHAPE)


def _box(shape: Shape, corner: Shape, extents: Shape) -> tuple[slice, ...]:
    ranges = list(zip(corner, extents, shape, strict=True))
    if not all(0 <= start <= start + extent <= size for start, extent, size in ranges):
        raise KernelError(Status.BAD_INDEX)
    return tuple(slice(start, start + extent) for start, extent, _ in ranges)


class CopyRegion(Kernel):
    """Copies a box between dense arrays, each of which fills the start of its view."""

    source = "kernels/region.h"

    input: Input
    input_shape: Input
    input_corner: Input
    extents: Input
    output: Updated
    output_shape: Input
    output_corner: Typed[Input]
    rank: int
    input_room: int
    output_room: int
    element_bytes: Fixed[int]
    mode: Fixed[RegionMode]

    def simulate(self, context: Context) -> None:
        def ints(view: View) -> Shape:
            return tuple(context.read(view).ravel().tolist())

        shape, extents = ints(self.input_shape), ints(self.extents)
        output_shape, corner = ints(self.output_shape), ints(self.output_corner)
        _require_room(shape, self.input_room)
        values = context.read(self.input).ravel()[: math.prod(shape)].reshape(shape)
        if self.mode is not RegionMode.BROADCAST:
            values = values[_box(shape, ints(self.input_corner), extents)]
        elif any(size not in (1, extent) for size, extent in zip(shape, extents, strict=True)):
            raise KernelError(Status.BAD_SHAPE)
        _require_room(output_shape, self.output_room)
        if self.mode is RegionMode.CLAMP:
            corner = tuple(np.clip(corner, 0, np.subtract(output_shape, extents)).tolist())
        places = np.arange(math.prod(output_shape)).reshape(output_shape)
        where = np.asarray(places[_box(output_shape, corner, extents)])
        context.write(self.output.reshape((self.output.size,)), values, where)


class CopyRows(Kernel):
    """Copies all of its input into the output, from the row that the first of `index` names."""

    source = "kernels/region.h"

    input: Input
    index: Typed[Input]
    output: Updated
    row_bytes: int
    last_start: int
    bytes: int
    mode: Fixed[RegionMode]

    @classmethod
    def of(cls, rows: View, index: View, output: View, mode: RegionMode) -> "CopyRows":
        return cls(
            input=rows,
            index=index,
            output=output,
            row_bytes=output.nbytes // output.shape[0],
            last_start=output.shape[0] - rows.shape[0],
            bytes=rows.nbytes,
            mode=mode,
        )

    def simulate(self, context: Context) -> None:
        wanted = int(context.read(self.index).ravel()[0])
        start = min(max(wanted, 0), self.last_start)
        if start != wanted and self.mode is not RegionMode.CLAMP:
            raise KernelError(Status.BAD_INDEX)
        context.write(self.output, context.read(self.input), start + np.arange(self.input.shape[0]))


class CheckShape(Kernel):
    source = "kernels/region.h"

    shape: Input
    rank: int
    room: int
    conditions: Input
    condition_count: int

    def simulate(self, context: Context) -> None:
        _require_room(tuple(context.read(self.shape).tolist()), self.room)
        if not context.read(self.conditions).all():
            raise KernelError(Status.BAD_SHAPE)


class PasteOptions(Options):
    mode: RegionMode = RegionMode.EXACT


def _copy_region(
    piece: list[View], output: View, output_shape: View, mode: RegionMode
) -> CopyRegion:
    source, shape, corner, extents, output_corner = piece
    return CopyRegion(
        input=source,
        input_shape=shape,
        input_corner=corner,
        extents=extents,
        output=output,
        output_shape=output_shape,
        output_corner=output_corner,
        rank=extents.size,
        input_room=source.size,
        output_room=output.size,
        element_bytes=output.dtype.nbytes(),
        mode=mode,
    )


_ANYTHING = [Form((STORABLE,), STORABLE, variadic=True)]


@operator("PASTE", forms=_ANYTHING, shapes=declared_shape, internal=True)
def lower_paste(layer: Layer, emit: Emitter) -> None:
    """Inputs: a value to fill the output with, the output's actual shape, and then the pieces."""
    filler, shape, *pieces = map(emit.view, layer.operands)
    output, mode = emit.view(layer.output), layer.options_as(PasteOptions).mode
    walk = Walk.of((output.size,), [(0,), (1,)])
    emit(Copy(input=filler, output=output, element_bytes=output.dtype.nbytes(), walk=walk))
    for start, end in pairwise(range(0, len(pieces) + 1, PIECE_INPUTS)):
        emit(_copy_region(pieces[start:end], output, shape, mode))


@operator("CHECKED", forms=_ANYTHING, shapes=declared_shape, internal=True)
def lower_checked(layer: Layer, emit: Emitter) -> None:
    """The first elements of its input, once a shape fits in that and some conditions hold."""
    data, shape, conditions = map(emit.view, layer.operands)
    emit(
        CheckShape(
            shape=shape,
            rank=shape.size,
            room=data.size,
            conditions=conditions,
            condition_count=conditions.size,
        )
    )
    emit.bind(layer.output, data.part(0, layer.output.shape))


@operator("SIZED", forms=_ANYTHING, shapes=same_shape, internal=True)
def lower_sized(layer: Layer, emit: Emitter) -> None:
    """Ties an output of the model to its actual shape, for the caller to read."""
    emit.bind(layer.output, emit.view(layer.input(0)))
    emit.extents[layer.output] = emit.view(layer.input(1))


UPDATES = ("DYNAMIC_UPDATE_SLICE", "REPLACE_ROW")
"""The operators that change part of their first input, and whose output may be bound to it."""


def _copy_unless_in_place(emit: Emitter, whole: View, output: View) -> None:
    if whole != output:
        emit(Copy.whole(whole, output))


@operator("REPLACE_ROW", forms=_ANYTHING, shapes=same_shape, internal=True)
def lower_replace_row(layer: Layer, emit: Emitter) -> None:
    """Inputs: an array, a new row for it, and that row's index, which must be in range."""
    whole, row, index = map(emit.view, layer.operands)
    output = emit.view(layer.output)
    _copy_unless_in_place(emit, whole, output)
    emit(CopyRows.of(row, index, output, RegionMode.EXACT))


_TFLM_UPDATES = (DType.FLOAT32, DType.INT8, DType.INT16, DType.INT32)


def _update_shapes(layer: Layer) -> list[Shape]:
    whole, update, corner = layer.operands
    require(
        update.rank == whole.rank == corner.size and all(np.less_equal(update.shape, whole.shape)),
        f"{update.describe()} cannot go into {whole.describe()} at {corner.size} indices",
    )
    return [whole.shape]


@operator(
    "DYNAMIC_UPDATE_SLICE",
    forms=[
        *uniform(*_TFLM_UPDATES, inputs=2, then=(INDEX,)),
        *uniform(
            *(dtype for dtype in STORABLE if dtype not in _TFLM_UPDATES),
            inputs=2,
            then=(INDEX,),
            reference=Reference.FORMULA,
        ),
    ],
    scales=SAME_AS_INPUT,
    shapes=_update_shapes,
    note="As the operator is defined, a start that is out of range is moved into range.",
)
def lower_update(layer: Layer, emit: Emitter) -> None:
    for tensor in layer.operands[:2]:
        require_same_quantization(tensor, layer.output)
    whole, update, corner = map(emit.view, layer.operands)
    output = emit.view(layer.output)
    _copy_unless_in_place(emit, whole, output)
    if update.size and corner.size and update.shape[1:] == whole.shape[1:]:
        emit(CopyRows.of(update, corner, output, RegionMode.CLAMP))
        return
    shape, extents, origin = (
        View.constant("shape", np.array(values, np.int32))
        for values in (whole.shape, update.shape, [0] * corner.size)
    )
    emit(_copy_region([update, extents, origin, extents, corner], output, shape, RegionMode.CLAMP))
