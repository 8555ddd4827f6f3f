"""Operators that only rename memory. They make no kernel call."""

import math

from mcutool.ir.graph import DType, Layer, Shape
from mcutool.ir.graph.options import ReshapeOptions, SqueezeOptions
from mcutool.ops.arguments import constant_ints, positive_axis
from mcutool.ops.emitter import Emitter
from mcutool.ops.forms import INDEX, STORABLE, Form, Reference, Slot, maybe
from mcutool.ops.movement.rules import (
    DATA,
    UP_TO_INT16,
    any_type,
    first_input,
    movement_operator,
    one_int,
    produce,
)
from mcutool.ops.refusal import require


def _requested_shape(layer: Layer) -> Shape:
    operand, option = layer.optional_input(1), layer.options_as(ReshapeOptions).new_shape
    if operand is not None:
        given = constant_ints(layer, 1, "new shape")
        if operand.rank == 1 or option is None:
            return given
    if option == (0,) and layer.input(0).size == 1:
        return ()  # how old converters wrote a scalar
    if option is None:
        require(len(layer.outputs) == 1, "it has no new shape")
        return layer.output.shape
    return option


def _reshape_shapes(layer: Layer) -> list[Shape]:
    size, wanted = layer.input(0).size, _requested_shape(layer)
    known = math.prod(extent for extent in wanted if extent != -1)
    shape = tuple(size // max(known, 1) if extent == -1 else extent for extent in wanted)
    require(
        wanted.count(-1) <= 1 and min(shape, default=0) >= 0 and math.prod(shape) == size,
        f"{layer.input(0).describe()} cannot take the shape {list(wanted)}",
    )
    return [shape]


def _squeeze_shapes(layer: Layer) -> list[Shape]:
    shape, named = layer.input(0).shape, layer.options_as(SqueezeOptions).squeeze_dims
    if not named:
        return [tuple(extent for extent in shape if extent != 1)]
    axes = {positive_axis(axis, len(shape)) for axis in named}
    require(all(shape[axis] == 1 for axis in axes), f"{list(shape)} cannot lose axes {list(named)}")
    return [tuple(extent for axis, extent in enumerate(shape) if axis not in axes)]


def _expand_shapes(layer: Layer) -> list[Shape]:
    shape = layer.input(0).shape
    axis = positive_axis(one_int(layer, 1, "axis"), len(shape) + 1)
    return [(*shape[:axis], 1, *shape[axis:])]


def _complex(*others: Slot) -> Form:
    return Form((DType.COMPLEX64, *others), DType.COMPLEX64, Reference.LITERT)


@movement_operator(
    "RESHAPE",
    forms=[*any_type(DATA, maybe(INDEX), micro=STORABLE), _complex(maybe(INDEX))],
    shapes=_reshape_shapes,
)
@movement_operator(
    "SQUEEZE", forms=[*any_type(DATA, micro=STORABLE), _complex()], shapes=_squeeze_shapes
)
@movement_operator(
    "EXPAND_DIMS", forms=any_type(DATA, INDEX, micro=UP_TO_INT16), shapes=_expand_shapes
)
def lower_view(layer: Layer, emit: Emitter) -> None:
    produce(emit, first_input(layer, emit), layer.output)
