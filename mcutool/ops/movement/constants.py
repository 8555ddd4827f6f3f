"""Operators whose result is known at build time. They make no kernel call."""

import numpy as np
from numpy.typing import ArrayLike

from mcutool.ir.graph import DType, Layer, Shape
from mcutool.ir.program import View
from mcutool.ops.emitter import Emitter
from mcutool.ops.forms import STORABLE, Form, Reference, uniform
from mcutool.ops.movement.rules import extents, one_int
from mcutool.ops.refusal import UnsupportedLayerError, require
from mcutool.ops.registry import operator
from mcutool.ops.walk import broadcast_shape

_LONGEST_RANGE = 2**24


def _bind(layer: Layer, emit: Emitter, values: ArrayLike) -> None:
    result = layer.output
    emit.bind(result, View.constant(result.name, np.array(values, result.dtype.numpy)))


@operator(
    "SHAPE",
    forms=[Form((STORABLE,), DType.INT32), Form((STORABLE,), DType.INT64, Reference.LITERT)],
    shapes=lambda layer: [(layer.input(0).rank,)],
)
def lower_shape(layer: Layer, emit: Emitter) -> None:
    _bind(layer, emit, layer.input(0).shape)


def _broadcast(layer: Layer) -> Shape:
    return broadcast_shape(extents(layer, 0, "first shape"), extents(layer, 1, "second shape"))


@operator(
    "BROADCAST_ARGS",
    forms=uniform(DType.INT32, DType.INT64, inputs=2),
    shapes=lambda layer: [(len(_broadcast(layer)),)],
    note="Its inputs must be known at build time.",
)
def lower_broadcast_args(layer: Layer, emit: Emitter) -> None:
    _bind(layer, emit, _broadcast(layer))


def _range(layer: Layer) -> tuple[float, float, int]:
    """The start, the step and the length."""
    start, limit, step = (one_int(layer, *each) for each in enumerate(("start", "limit", "step")))
    require(
        (step > 0 and start <= limit) or (step < 0 and start >= limit),
        f"steps of {step} do not lead from {start} to {limit}",
    )
    if layer.input(0).dtype.is_float:
        with np.errstate(all="ignore"):
            length = float(np.ceil((np.float32(limit) - np.float32(start)) / np.float32(step)))
    else:
        length = -((start - limit) // step)
    if not length <= _LONGEST_RANGE:
        raise UnsupportedLayerError(f"its result has more than {_LONGEST_RANGE} elements")
    return start, step, int(length)


@operator(
    "RANGE",
    forms=uniform(DType.FLOAT32, DType.INT32, DType.INT64, inputs=3, reference=Reference.LITERT),
    shapes=lambda layer: [(_range(layer)[2],)],
    note="Its inputs must be known at build time.",
)
def lower_range(layer: Layer, emit: Emitter) -> None:
    start, step, length = _range(layer)
    # A running sum, because that is how the reference's floats round.
    terms = np.full(length, step, layer.output.dtype.numpy)
    terms[0] = start
    _bind(layer, emit, np.cumsum(terms, dtype=terms.dtype))
