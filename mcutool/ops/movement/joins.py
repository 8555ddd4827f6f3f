"""Operators that join tensors along an axis, or part one."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

import numpy as np

from mcutool.ir.graph import DType, Layer, Shape, Tensor
from mcutool.ir.graph.options import (
    Activation,
    ConcatenationOptions,
    PackOptions,
    SplitOptions,
    UnpackOptions,
)
from mcutool.ir.graph.rounding import round_away
from mcutool.ir.program import View
from mcutool.ops.arguments import constant_ints, positive_axis
from mcutool.ops.copy import copy
from mcutool.ops.emitter import Emitter
from mcutool.ops.forms import INDEX
from mcutool.ops.movement.gather import Gather
from mcutool.ops.movement.rules import (
    DATA,
    UP_TO_INT32,
    any_type,
    movement_operator,
    one_int,
    produce,
    unscaled,
    with_extents,
)
from mcutool.ops.quantization import scale_and_zero
from mcutool.ops.refusal import UnsupportedLayerError, require
from mcutool.ops.strided import Strided
from mcutool.support import limits


def _parts(whole: View, axis: int, sizes: Sequence[int]) -> Iterator[Strided]:
    for start, end in pairwise(accumulate(sizes, initial=0)):
        yield Strided.of(whole).select(axis, range(start, end))


def _join(emit: Emitter, pieces: list[View], axis: int, sizes: list[int], result: Tensor) -> None:
    filled = [piece for piece in pieces if piece.size]
    if len(filled) == 1:
        produce(emit, Strided.of(filled[0]), result)
        return
    for piece, part in zip(pieces, _parts(emit.view(result), axis, sizes), strict=True):
        copy(emit, Strided.of(piece, part.shape), part)


def _separate(layer: Layer, emit: Emitter, source: Tensor, axis: int, sizes: list[int]) -> None:
    for result, part in zip(layer.outputs, _parts(emit.view(source), axis, sizes), strict=True):
        unscaled(emit, source, result)
        produce(emit, part, result)


def _concatenation_axis(layer: Layer) -> int:
    return positive_axis(layer.options_as(ConcatenationOptions).axis, layer.input(0).rank)


def _concatenation_shapes(layer: Layer) -> list[Shape]:
    axis, first = _concatenation_axis(layer), layer.input(0)
    for other in layer.operands:
        require(
            other.rank == first.rank
            and with_extents(other.shape, axis) == with_extents(first.shape, axis),
            f"{first.describe()} and {other.describe()} do not join along axis {axis}",
        )
    return [with_extents(first.shape, axis, sum(each.shape[axis] for each in layer.operands))]


def _rescaled(emit: Emitter, source: Tensor, result: Tensor) -> View:
    """Takes uint8 to the result's scale through a table, worked out in float32 as LiteRT does."""
    scales = {source.quantization, result.quantization}
    if source.dtype is not DType.UINT8 or len(scales - {None}) < 2 or not source.size:
        return unscaled(emit, source, result)
    (scale, zero), (result_scale, result_zero) = scale_and_zero(source), scale_and_zero(result)
    with np.errstate(all="ignore"):
        factor = np.float32(scale) * (np.float32(1) / np.float32(result_scale))
        reals = np.arange(256, dtype=np.float32) * factor + np.float32(-zero) * factor
    require(np.isfinite(reals).all(), "its output scale is too small beside its input scales")
    table = np.clip(round_away(reals) + result_zero, 0, 255).astype(np.uint8)
    rescaled = emit.temporary("rescaled", DType.UINT8, source.shape)
    emit(Gather.along(0, View.constant("rescaling", table), emit.view(source), rescaled))
    return rescaled


@movement_operator(
    "CONCATENATION",
    forms=any_type(DATA, micro=(*UP_TO_INT32, DType.INT64, DType.BOOL), variadic=True),
    shapes=_concatenation_shapes,
    note="Only uint8 inputs may differ in scale from the output. No fused activation.",
)
def lower_concatenation(layer: Layer, emit: Emitter) -> None:
    activation, axis = layer.options_as(ConcatenationOptions).activation, _concatenation_axis(layer)
    if activation is not Activation.NONE:
        raise UnsupportedLayerError(f"the fused activation {activation.name} is not supported")
    pieces = [_rescaled(emit, source, layer.output) for source in layer.operands]
    _join(emit, pieces, axis, [piece.shape[axis] for piece in pieces], layer.output)


def _pack_axis(layer: Layer) -> int:
    return positive_axis(layer.options_as(PackOptions).axis, layer.input(0).rank + 1)


def _pack_shapes(layer: Layer) -> list[Shape]:
    axis, shape = _pack_axis(layer), layer.input(0).shape
    require(all(each.shape == shape for each in layer.operands), "its inputs differ in shape")
    return [(*shape[:axis], len(layer.operands), *shape[axis:])]


@movement_operator(
    "PACK",
    forms=any_type(DATA, micro=(*UP_TO_INT32, DType.INT64), neither=[DType.BOOL], variadic=True),
    shapes=_pack_shapes,
)
def lower_pack(layer: Layer, emit: Emitter) -> None:
    pieces = [unscaled(emit, source, layer.output) for source in layer.operands]
    _join(emit, pieces, _pack_axis(layer), [1] * len(pieces), layer.output)


def _checked_outputs(count: int) -> int:
    require(count <= limits.TENSORS.most, f"it would have {count:,} outputs")
    return count


def _unpack_axis(layer: Layer) -> int:
    return positive_axis(layer.options_as(UnpackOptions).axis, layer.input(0).rank)


def _unpack_shapes(layer: Layer) -> list[Shape]:
    axis, shape = _unpack_axis(layer), layer.input(0).shape
    return [with_extents(shape, axis)] * _checked_outputs(shape[axis])


@movement_operator(
    "UNPACK", forms=any_type(DATA, micro=UP_TO_INT32, neither=[DType.INT64]), shapes=_unpack_shapes
)
def lower_unpack(layer: Layer, emit: Emitter) -> None:
    _separate(layer, emit, layer.input(0), _unpack_axis(layer), [1] * len(layer.outputs))


def _even_split(layer: Layer) -> tuple[Tensor, int, list[int]]:
    source, count = layer.input(1), layer.options_as(SplitOptions).num_splits
    axis = positive_axis(one_int(layer, 0, "axis"), source.rank)
    extent = source.shape[axis]
    require(count > 0 and extent % count == 0, f"{extent} does not split into {count} equal parts")
    return source, axis, [extent // count] * _checked_outputs(count)


def _uneven_split(layer: Layer) -> tuple[Tensor, int, list[int]]:
    source, wanted = layer.input(0), constant_ints(layer, 1, "list of sizes")
    axis = positive_axis(one_int(layer, 2, "axis"), source.rank)
    extent = source.shape[axis]
    rest = extent - sum(size for size in wanted if size != -1)
    sizes = [rest if size == -1 else size for size in wanted]
    require(
        wanted.count(-1) <= 1 and min(sizes, default=0) >= 0 and sum(sizes) == extent,
        f"{extent} does not split into {list(wanted)}",
    )
    return source, axis, sizes


def _split_shapes(source: Tensor, axis: int, sizes: list[int]) -> list[Shape]:
    return [with_extents(source.shape, axis, size) for size in sizes]


@movement_operator(
    "SPLIT",
    forms=any_type(INDEX, DATA, micro=UP_TO_INT32, neither=[DType.BOOL]),
    shapes=lambda layer: _split_shapes(*_even_split(layer)),
)
def lower_split(layer: Layer, emit: Emitter) -> None:
    _separate(layer, emit, *_even_split(layer))


@movement_operator(
    "SPLIT_V",
    forms=any_type(DATA, INDEX, INDEX, micro=UP_TO_INT32, neither=[DType.BOOL]),
    shapes=lambda layer: _split_shapes(*_uneven_split(layer)),
)
def lower_split_v(layer: Layer, emit: Emitter) -> None:
    _separate(layer, emit, *_uneven_split(layer))
