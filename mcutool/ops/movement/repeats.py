"""Operators that repeat elements: copies that read with a stride of zero."""

from mcutool.ir.graph import DType, Layer, Shape
from mcutool.ops.arguments import same_shape
from mcutool.ops.copy import fill, scalar
from mcutool.ops.emitter import Emitter
from mcutool.ops.forms import INDEX, STORABLE
from mcutool.ops.movement.rules import (
    DATA,
    FLOAT_AND_INT8,
    any_type,
    extents,
    first_input,
    movement_operator,
    produce,
    unscaled,
)
from mcutool.ops.refusal import require
from mcutool.ops.walk import broadcast_shape


def _tile_shapes(layer: Layer) -> list[Shape]:
    shape, counts = layer.input(0).shape, extents(layer, 1, "list of multiples")
    require(len(counts) == len(shape), f"it has {len(counts)} multiples for {len(shape)} axes")
    return [tuple(extent * count for extent, count in zip(shape, counts, strict=True))]


@movement_operator("TILE", forms=any_type(DATA, INDEX), shapes=_tile_shapes)
def lower_tile(layer: Layer, emit: Emitter) -> None:
    counts = extents(layer, 1, "list of multiples")
    produce(emit, first_input(layer, emit).repeat(counts, each=False), layer.output)


def _broadcast_shapes(layer: Layer) -> list[Shape]:
    source, shape = layer.input(0), extents(layer, 1, "shape")
    require(
        broadcast_shape(source.shape, shape) == shape,
        f"{source.describe()} does not broadcast to {list(shape)}",
    )
    return [shape]


@movement_operator(
    "BROADCAST_TO", forms=any_type(DATA, INDEX, micro=STORABLE), shapes=_broadcast_shapes
)
@movement_operator(
    "BroadcastTo",
    forms=any_type(DATA, INDEX, neither=STORABLE),
    shapes=_broadcast_shapes,
    custom=True,
)
def lower_broadcast(layer: Layer, emit: Emitter) -> None:
    produce(emit, first_input(layer, emit).broadcast(layer.output.shape), layer.output)


def _fill_shapes(layer: Layer) -> list[Shape]:
    require(layer.input(1).size == 1, "it must have one value to fill with")
    return [extents(layer, 0, "shape")]


@movement_operator(
    "FILL",
    forms=any_type(INDEX, DATA, micro=(*FLOAT_AND_INT8, DType.INT32)),
    shapes=_fill_shapes,
)
def lower_fill(layer: Layer, emit: Emitter) -> None:
    fill(emit, unscaled(emit, layer.input(1), layer.output), emit.view(layer.output))


@movement_operator(
    "ZEROS_LIKE",
    forms=any_type(
        DATA,
        micro=(*FLOAT_AND_INT8, DType.INT32, DType.INT64),
        neither=(DType.UINT8, DType.INT16, DType.BOOL),
    ),
    shapes=same_shape,
    note="Stores 0 whatever the zero point, as TFLite Micro does.",
)
def lower_zeros_like(layer: Layer, emit: Emitter) -> None:
    fill(emit, scalar(0, layer.output.dtype), emit.view(layer.output))
