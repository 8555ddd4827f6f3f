"""Operators that only rename memory. They make no kernel call."""

import math

from mcutool.graph import DType, Layer, Shape
from mcutool.graph.options import ReshapeOptions
from mcutool.ops.emitter import Emitter
from mcutool.ops.forms import maybe, uniform
from mcutool.ops.refusal import UnsupportedLayerError, require
from mcutool.ops.registry import operator


def _requested_shape(layer: Layer) -> Shape:
    operand, option = layer.optional_input(1), layer.options_as(ReshapeOptions).new_shape
    if operand is not None and operand.data is None:
        raise UnsupportedLayerError("its new shape is computed at run time")
    if operand is not None and operand.data is not None and operand.rank == 1:
        return tuple(operand.data.tolist())
    if option == (0,) and layer.input(0).size == 1:
        return ()  # how old converters wrote a scalar
    return layer.output.shape if option is None else option


def _reshape_shapes(layer: Layer) -> list[Shape]:
    size, wanted = layer.input(0).size, _requested_shape(layer)
    known = math.prod(extent for extent in wanted if extent != -1)
    shape = tuple(size // max(known, 1) if extent == -1 else extent for extent in wanted)
    require(
        wanted.count(-1) <= 1 and min(shape, default=0) >= 0 and math.prod(shape) == size,
        f"{layer.input(0).describe()} cannot take the shape {list(wanted)}",
    )
    return [shape]


@operator(
    "RESHAPE",
    forms=uniform(DType.FLOAT32, DType.INT8, then=(maybe(DType.INT32),)),
    shapes=_reshape_shapes,
)
def lower_view(layer: Layer, emit: Emitter) -> None:
    emit.bind(layer.output, emit.view(layer.input(0)))
