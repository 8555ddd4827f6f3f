"""Operators that put margins round a tensor."""

from collections.abc import Sequence

import numpy as np

from mcutool.ir.graph import Array, Layer, Shape, Tensor
from mcutool.ir.graph.options import MirrorPadMode, MirrorPadOptions
from mcutool.ir.program import View
from mcutool.ops.copy import copy, fill, scalar
from mcutool.ops.emitter import Emitter
from mcutool.ops.forms import INDEX, QUANTIZED
from mcutool.ops.movement.gather import resample
from mcutool.ops.movement.rules import (
    DATA,
    FLOAT_AND_INT8,
    UP_TO_INT32,
    any_type,
    extents,
    first_input,
    movement_operator,
    produce,
    unscaled,
)
from mcutool.ops.quantization import scale_and_zero
from mcutool.ops.refusal import require
from mcutool.ops.strided import Strided

Margins = Sequence[tuple[int, int]]
"""The number of indices before and after, for each axis."""


def read_margins(layer: Layer, index: int, what: str, rank: int) -> Margins:
    sizes = extents(layer, index, what)
    require(len(sizes) == 2 * rank, f"its {what} has {len(sizes)} entries, not {2 * rank}")
    return list(zip(sizes[::2], sizes[1::2], strict=True))


def padded_shape(shape: Shape, margins: Margins) -> Shape:
    return tuple(extent + sum(margin) for extent, margin in zip(shape, margins, strict=True))


def zero_of(tensor: Tensor) -> View:
    """The element that stands for zero."""
    is_quantized = tensor.dtype in QUANTIZED and tensor.quantization
    return scalar(scale_and_zero(tensor)[1] if is_quantized else 0, tensor.dtype)


def pad(emit: Emitter, source: Strided, margins: Margins, value: View, result: View) -> None:
    """Peels the margins off one axis after another, so that each element is written once."""
    inside, borders = Strided.of(result), []
    for axis, (before, after) in enumerate(margins):
        indices = range(result.shape[axis])
        end = len(indices) - after
        borders += [inside.select(axis, indices[:before]), inside.select(axis, indices[end:])]
        inside = inside.select(axis, indices[before:end])
    # The copy comes first, so that a stream which makes the source can go on through the padding.
    copy(emit, source, inside)
    for border in borders:
        fill(emit, value, border)


def _margins(layer: Layer) -> Margins:
    return read_margins(layer, 1, "padding", layer.input(0).rank)


def _shapes(layer: Layer) -> list[Shape]:
    return [padded_shape(layer.input(0).shape, _margins(layer))]


@movement_operator("PAD", forms=any_type(DATA, INDEX, micro=UP_TO_INT32), shapes=_shapes)
@movement_operator("PADV2", forms=any_type(DATA, INDEX, DATA, micro=UP_TO_INT32), shapes=_shapes)
def lower_pad(layer: Layer, emit: Emitter) -> None:
    source, given, result = first_input(layer, emit), layer.optional_input(2), layer.output
    value = unscaled(emit, given, result) if given else zero_of(result)
    require(value.size == 1, "it must have one value to pad with")
    if source.shape == result.shape:
        produce(emit, source, result)
    else:
        pad(emit, source, _margins(layer), value, emit.view(result))


def _mirrors(layer: Layer) -> list[Array]:
    """For each axis, the input index of each output index."""
    skips_edge = layer.options_as(MirrorPadOptions).mode is MirrorPadMode.REFLECT
    indices = []
    for extent, margin in zip(layer.input(0).shape, _margins(layer), strict=True):
        require(
            max(margin) <= max(extent - skips_edge, 0),
            f"it cannot mirror {max(margin)} of {extent} elements",
        )
        indices.append(np.pad(np.arange(extent), margin, "reflect" if skips_edge else "symmetric"))
    return indices


@movement_operator(
    "MIRROR_PAD",
    forms=any_type(DATA, INDEX, micro=FLOAT_AND_INT8),
    shapes=lambda layer: [tuple(map(len, _mirrors(layer)))],
)
def lower_mirror_pad(layer: Layer, emit: Emitter) -> None:
    resample(emit, first_input(layer, emit).view, _mirrors(layer), layer.output)
