"""Operators that pick slices by index, which no strided copy can: an index may be anything."""

import math
from collections.abc import Sequence

import numpy as np

from mcutool.ir.graph import Array, DType, Layer, Shape, Tensor
from mcutool.ir.graph.options import GatherOptions
from mcutool.ir.program import Context, Kernel, View
from mcutool.ir.program.status import KernelError, Status
from mcutool.ir.program.struct import FloatTable, Input, Int32Table, Learned, Levels, Output, Typed
from mcutool.ops.arguments import positive_axis
from mcutool.ops.emitter import Emitter
from mcutool.ops.forms import INDEX, Form, Reference
from mcutool.ops.movement.rules import (
    DATA,
    FLOAT_AND_INT8,
    any_type,
    first_input,
    movement_operator,
    produce,
    unscaled,
    with_extents,
)
from mcutool.ops.quantization import channel_quantization, zero_points_of
from mcutool.ops.refusal import require
from mcutool.ops.registry import operator
from mcutool.ops.scale_rules import SAME_AS_INPUT
from mcutool.ops.strided import Strided

_POSITION = (DType.INT16, DType.INT32, DType.INT64)


def _within(indices: Array, limits: Array | int) -> bool:
    return bool(np.all((indices >= 0) & (indices < limits)))


def _checked(indices: Array, limits: Array | int) -> Array:
    if not _within(indices, limits):
        raise KernelError(Status.BAD_INDEX)
    return indices


def _require_within(indices: View, limits: Shape) -> None:
    if indices.is_constant and limits:
        require(
            _within(indices.values().reshape(-1, len(limits)), np.array(limits)),
            f"one of its indices lies outside {list(limits)}",
        )


class Gather(Kernel):
    """Takes [batches, groups, *limits, slice] at the indices [batches, count, depth]."""

    source = "kernels/gather.h"

    input: Input
    indices: Typed[Input]
    output: Output
    batches: int
    groups: int
    count: int
    depth: int
    limits: Int32Table
    slice_bytes: int

    @classmethod
    def along(
        cls,
        axis: int,
        source: View,
        indices: View,
        result: View,
        *,
        depth: int = 1,
        batch_rank: int = 0,
    ) -> "Gather":
        """Each `depth` indices pick from that many axes, of which `axis` is the first."""
        shape = source.shape
        limits, batches = shape[axis : axis + depth], math.prod(shape[:batch_rank])
        groups, inner = math.prod(shape[batch_rank:axis]), math.prod(shape[axis + depth :])
        _require_within(indices, limits)
        return cls(
            input=source,
            indices=indices,
            output=result,
            batches=batches,
            groups=groups,
            count=result.size // (batches * groups * inner),
            depth=depth,
            limits=np.array(limits, np.int32),
            slice_bytes=source.dtype.nbytes(inner),
        )

    def simulate(self, context: Context) -> None:
        indices = context.read(self.indices).reshape(self.batches, self.count, self.depth)
        inner = self.slice_bytes // self.input.dtype.nbytes()
        source = context.read(self.input).reshape(self.batches, self.groups, *self.limits, inner)
        result = np.empty((self.batches, self.groups, self.count, inner), source.dtype)
        for batch, coordinates in enumerate(_checked(indices, self.limits)):
            picked = source[batch][:, *coordinates.T]
            result[batch] = picked.reshape(self.groups, -1, inner)
        context.write(self.output, result.reshape(self.output.shape))


class GatherScaled(Kernel):
    """Takes rows of integers to float. Unlike a gather and a cast, it knows each row's scale."""

    source = "kernels/gather.h"

    table: Typed[Input]
    indices: Typed[Input]
    output: Output
    rows: int
    columns: int
    count: int
    scales: Learned[FloatTable]
    zero_points: Levels[Int32Table]
    scale_per_row: bool
    zero_point_per_row: bool

    def simulate(self, context: Context) -> None:
        rows = _checked(context.read(self.indices).ravel(), self.rows)
        scales, zero_points = (
            np.broadcast_to(each, self.rows)[rows, None] for each in (self.scales, self.zero_points)
        )
        integers = context.read(self.table).reshape(self.rows, self.columns)[rows]
        context.write(self.output, ((integers - zero_points) * scales).reshape(self.output.shape))


def resample(emit: Emitter, source: View, indices: Sequence[Array], result: Tensor) -> None:
    """Takes the given indices of every axis: in one copy if they only repeat, or axis by axis."""
    shape = source.shape
    counts = [len(picks) // extent for picks, extent in zip(indices, shape, strict=True)]
    repeated = [np.arange(extent).repeat(n) for extent, n in zip(shape, counts, strict=True)]
    if all(map(np.array_equal, indices, repeated)):
        produce(emit, Strided.of(source).repeat(counts, each=True), result)
        return
    # Inner axes first, while the tensor is small, because their slices are short and slow.
    for axis, picks in reversed(list(enumerate(indices))):
        if not np.array_equal(picks, np.arange(shape[axis])):
            taken = with_extents(source.shape, axis, len(picks))
            step = emit.temporary(f"axis {axis}", source.dtype, taken)
            emit(Gather.along(axis, source, View.constant("indices", picks.astype(np.int32)), step))
            source = step
    emit.bind(result, source)


def _gather_axes(layer: Layer) -> tuple[int, int]:
    """The axis to pick from, and the number of batch axes."""
    options, source, indices = layer.options_as(GatherOptions), layer.input(0), layer.input(1)
    axis = positive_axis(options.axis, source.rank)
    batch_rank = options.batch_dims + (indices.rank if options.batch_dims < 0 else 0)
    require(
        0 <= batch_rank <= min(axis, indices.rank)
        and source.shape[:batch_rank] == indices.shape[:batch_rank],
        f"{source.describe()} and {indices.describe()} "
        f"cannot share {options.batch_dims} batch axes before axis {axis}",
    )
    return axis, batch_rank


def _gather_shapes(layer: Layer) -> list[Shape]:
    axis, batch_rank = _gather_axes(layer)
    return [with_extents(layer.input(0).shape, axis, *layer.input(1).shape[batch_rank:])]


@movement_operator(
    "GATHER", forms=any_type(DATA, _POSITION, micro=FLOAT_AND_INT8), shapes=_gather_shapes
)
def lower_gather(layer: Layer, emit: Emitter) -> None:
    (axis, batch_rank), source = _gather_axes(layer), first_input(layer, emit).view
    indices, result = emit.view(layer.input(1)), emit.view(layer.output)
    emit(Gather.along(axis, source, indices, result, batch_rank=batch_rank))


def _gather_nd_shapes(layer: Layer) -> list[Shape]:
    source, indices = layer.input(0), layer.input(1)
    require(
        indices.rank > 0 and indices.shape[-1] <= source.rank,
        f"{indices.describe()} does not hold positions in {source.describe()}",
    )
    return [indices.shape[:-1] + source.shape[indices.shape[-1] :]]


@movement_operator(
    "GATHER_ND", forms=any_type(DATA, _POSITION, micro=FLOAT_AND_INT8), shapes=_gather_nd_shapes
)
def lower_gather_nd(layer: Layer, emit: Emitter) -> None:
    source, indices = first_input(layer, emit).view, emit.view(layer.input(1))
    emit(Gather.along(0, source, indices, emit.view(layer.output), depth=indices.shape[-1]))


def _lookup_shapes(layer: Layer) -> list[Shape]:
    indices, table = layer.input(0), layer.input(1)
    require(table.rank > 0, "its table has no rows")
    return [indices.shape + table.shape[1:]]


@operator(
    "EMBEDDING_LOOKUP",
    forms=[
        *any_type(INDEX, DATA, micro=FLOAT_AND_INT8),
        Form((INDEX, DType.INT8), DType.FLOAT32),
        Form((INDEX, (DType.INT4, DType.UINT8, DType.INT16)), DType.FLOAT32, Reference.FORMULA),
    ],
    shapes=_lookup_shapes,
    scales=SAME_AS_INPUT,
    note="A table that gives floats may have a scale for each row.",
)
def lower_embedding_lookup(layer: Layer, emit: Emitter) -> None:
    indices, table, result = emit.view(layer.input(0)), layer.input(1), emit.view(layer.output)
    if table.dtype is result.dtype:
        emit(Gather.along(0, unscaled(emit, table, layer.output), indices, result))
        return
    require(table.is_constant or table.dtype is not DType.INT4, "an int4 table must be a constant")
    _require_within(indices, table.shape[:1])
    scales, zero_points = channel_quantization(table, 0).scales, zero_points_of(table)
    zeros_differ = len(set(zero_points)) > 1
    emit(
        GatherScaled(
            table=emit.view(table),
            indices=indices,
            output=result,
            rows=table.shape[0],
            columns=math.prod(table.shape[1:]),
            count=indices.size,
            scales=np.array(scales, np.float32),
            zero_points=np.array(zero_points if zeros_differ else zero_points[:1], np.int32),
            scale_per_row=len(scales) > 1,
            zero_point_per_row=zeros_differ,
        )
    )
