"""Rewrites layers whose geometry depends on data into ordinary layers of fixed, bounded size.

The shape arithmetic becomes int32 layers, so the device needs no notion of a dynamic tensor.
Each rule takes a layer of the user's model and its resolved inputs, and may decline with None.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from mcutool.ir.graph import DType, Layer, Shape, Tensor
from mcutool.ir.graph.options import (
    Activation,
    ConcatenationOptions,
    ReducerOptions,
    StridedSliceOptions,
)
from mcutool.ir.graph.tensor import constant
from mcutool.ops.arguments import positive_axis
from mcutool.ops.quantization import require_same_quantization
from mcutool.ops.refusal import UnsupportedLayerError, require
from mcutool.ops.region import RegionMode
from mcutool.ops.registry import operator_for
from mcutool.support import limits
from mcutool.transforms.shapes.folding import FoldingBuilder, Known
from mcutool.transforms.shapes.sized import PastedBox, Sized, flat_room, paste

Rule = Callable[[FoldingBuilder, Layer, Sequence[Sized]], Sized | None]

_FAR = 2**30
"""Beyond any axis, and yet a size can be added to it in int32."""


def rewrite(builder: FoldingBuilder, layer: Layer, inputs: Sequence[Sized]) -> Sized | None:
    """The layer's output, or None if it has nothing that depends on data, or no rule."""
    has_arguments = layer.operator in ("SLICE", "STRIDED_SLICE", "RESHAPE")
    is_computed = has_arguments and not all(each.data.is_constant for each in inputs[1:])
    if len(layer.outputs) != 1 or (not is_computed and all(each.is_static for each in inputs)):
        return None
    rule = _elementwise if operator_for(layer).elementwise else _RULES.get(layer.operator)
    return rule(builder, layer, inputs) if rule else None


def _argument(builder: FoldingBuilder, value: Sized, length: int) -> tuple[Tensor, Known]:
    """A vector of sizes or positions as int32, and what is known of it."""
    if not value.is_static:
        raise UnsupportedLayerError(f"the length of {value.data.name!r} depends on data")
    vector = value.data
    require(vector.shape == (length,), f"{vector.name!r} must have the shape [{length}]")
    if length > limits.RANK.most:
        raise UnsupportedLayerError(
            f"{vector.name!r} stands for {length:,} axes; the limit is {limits.RANK.most}"
        )
    known = builder.known(vector)
    if vector.dtype is DType.INT64:
        for operator, limit in (("MINIMUM", _FAR), ("MAXIMUM", -_FAR)):
            vector = builder.apply(operator, vector, constant(limit, DType.INT64), like=DType.INT64)
        vector = builder.apply("CAST", vector)
    return vector, known


def _where(
    builder: FoldingBuilder, condition: Tensor | Sequence[bool], *values: Tensor | int
) -> Tensor:
    chooser = condition if isinstance(condition, Tensor) else constant(condition, DType.BOOL)
    return builder.apply("SELECT_V2", chooser, *values)


def _equals(builder: FoldingBuilder, left: Tensor, right: Tensor | int) -> Tensor:
    return builder.apply("EQUAL", left, right, like=DType.BOOL)


def _product(builder: FoldingBuilder, vector: Tensor) -> Tensor:
    return builder.apply("REDUCE_PROD", vector, [0])


def _bounded(known: Known, bounds: Sequence[int]) -> Shape:
    return tuple(bound if size is None else size for size, bound in zip(known, bounds, strict=True))


def _keep_axes(builder: FoldingBuilder, value: Sized, axes: Sequence[int]) -> Sized:
    """Drops the other axes, which must have size 1."""
    extents = builder.apply("GATHER", value.extents, axes)
    known, bounds = tuple(value.known[a] for a in axes), tuple(value.bounds[a] for a in axes)
    return Sized(value.data, extents, known, bounds)


def _cut(
    builder: FoldingBuilder, source: Sized, corner: Tensor, extents: Tensor, known: Known
) -> Sized:
    bounds = _bounded(known, source.bounds)
    require(
        all(0 <= size <= limit for size, limit in zip(bounds, source.bounds, strict=True)),
        "it takes more than its input has",
    )
    extents = extents if None in known else constant(bounds)
    room = flat_room(bounds, source.data.size)
    data = paste(builder, [PastedBox(source, extents, corner)], extents, room)
    return Sized(data, extents, known, bounds)


def _slice(builder: FoldingBuilder, layer: Layer, inputs: Sequence[Sized]) -> Sized:
    source = inputs[0]
    require_same_quantization(source.data, layer.output)
    (begin, starts), (size, sizes) = (_argument(builder, each, source.rank) for each in inputs[1:])
    rest = builder.apply("SUB", source.extents, begin)

    def known_size(start: int | None, size: int | None, whole: int | None) -> int | None:
        if size != -1:
            return size
        return None if start is None or whole is None else whole - start

    known = tuple(map(known_size, starts, sizes, source.known))
    return _cut(
        builder, source, begin, _where(builder, _equals(builder, size, -1), rest, size), known
    )


def _strided_slice(builder: FoldingBuilder, layer: Layer, inputs: Sequence[Sized]) -> Sized:
    source, options = inputs[0], layer.options_as(StridedSliceOptions)
    require_same_quantization(source.data, layer.output)
    (begin, starts), (end, ends), (_, strides) = (
        _argument(builder, each, source.rank) for each in inputs[1:]
    )
    if options.ellipsis_mask or options.new_axis_mask or options.offset or set(strides) != {1}:
        raise UnsupportedLayerError(
            "its bounds are computed, so it needs strides of 1 and no ellipsis, new axis or offset"
        )
    from_start, to_end, shrinks = (
        [bool(mask >> axis & 1) for axis in range(source.rank)]
        for mask in (options.begin_mask, options.end_mask, options.shrink_axis_mask)
    )

    def position(index: Tensor) -> Tensor:
        is_negative = builder.apply("LESS", index, 0, like=DType.BOOL)
        return _where(builder, is_negative, builder.apply("ADD", index, source.extents), index)

    def clamped(index: Tensor) -> Tensor:
        return builder.apply("MAXIMUM", builder.apply("MINIMUM", index, source.extents), 0)

    # A range is cut to fit, but a single index that is out of range is an error.
    first = _where(builder, from_start, 0, position(begin))
    first = _where(builder, shrinks, first, clamped(first))
    last = _where(builder, to_end, source.extents, clamped(position(end)))
    length = builder.apply("MAXIMUM", builder.apply("SUB", last, first), 0)

    def known_length(axis: int) -> int | None:
        whole = source.known[axis]
        start, stop = 0 if from_start[axis] else starts[axis], _FAR if to_end[axis] else ends[axis]
        if whole is None or start is None or stop is None:
            return None
        return len(range(whole)[start:stop])

    known = tuple(1 if shrinks[axis] else known_length(axis) for axis in range(source.rank))
    result = _cut(builder, source, first, _where(builder, shrinks, 1, length), known)
    return _keep_axes(builder, result, [axis for axis in range(source.rank) if not shrinks[axis]])


def _reshape(builder: FoldingBuilder, layer: Layer, inputs: Sequence[Sized]) -> Sized | None:
    if len(inputs) < 2 or inputs[1].rank != 1:
        return None
    source = inputs[0]
    wanted, sizes = _argument(builder, inputs[1], inputs[1].data.size)
    total, is_free = _product(builder, source.extents), _equals(builder, wanted, -1)
    others = builder.apply("MAXIMUM", _product(builder, _where(builder, is_free, 1, wanted)), 1)
    extents = _where(builder, is_free, builder.apply("DIV", total, others), wanted)
    agrees = _equals(builder, _product(builder, extents), total)
    room = source.data.size
    data = builder.apply("CHECKED", source.data, extents, agrees, like=layer.output, shape=(room,))

    known = tuple(None if size is None or size < 0 else size for size in sizes)
    bounds = _bounded(known, [room // math.prod(size or 1 for size in known)] * len(known))
    is_determined = source.is_static and known.count(None) == 1 and 0 not in known
    return Sized(data, extents, bounds if is_determined else known, bounds)


def _shape(builder: FoldingBuilder, layer: Layer, inputs: Sequence[Sized]) -> Sized:
    return Sized.of(builder.apply("CAST", inputs[0].extents, like=layer.output))


def _concatenation(builder: FoldingBuilder, layer: Layer, inputs: Sequence[Sized]) -> Sized | None:
    options, rank = layer.options_as(ConcatenationOptions), inputs[0].rank
    require(all(each.rank == rank for each in inputs), "its inputs differ in rank")
    if options.activation is not Activation.NONE:
        return None
    axis = positive_axis(options.axis, rank)
    is_joined = [each == axis for each in range(rank)]
    pieces, end = [], constant([0] * rank)
    for each in inputs:
        require_same_quantization(each.data, layer.output)
        # Along the other axes every input must be as large as the first.
        extents = _where(builder, is_joined, each.extents, inputs[0].extents)
        agrees = _equals(builder, extents, each.extents)
        checked = builder.apply("CHECKED", extents, [0], agrees, shape=extents.shape)
        pieces.append(PastedBox(each, checked, destination=end))
        end = builder.apply("ADD", end, _where(builder, is_joined, extents, 0))
    extents = _where(builder, is_joined, end, inputs[0].extents)

    known = [
        next((i.known[a] for i in inputs if i.known[a] is not None), None) for a in range(rank)
    ]
    bounds = [min(each.bounds[a] for each in inputs) for a in range(rank)]
    bounds[axis] = sum(each.bounds[axis] for each in inputs)
    known[axis] = None if any(each.known[axis] is None for each in inputs) else bounds[axis]
    declared = layer.output
    if declared.rank == rank and declared.size > 1 and axis not in declared.open_axes:
        # The exporter proved the total, as for the rows that a loop gathers one at a time.
        known[axis] = min(declared.shape[axis], bounds[axis])
    shape = _bounded(tuple(known), bounds)
    room = flat_room(shape, sum(each.data.size for each in inputs))
    return Sized(paste(builder, pieces, extents, room), extents, tuple(known), shape)


def _with_rank(builder: FoldingBuilder, value: Sized, rank: int) -> Sized:
    ones = (1,) * (rank - value.rank)
    extents = builder.apply("CONCATENATION", ones, value.extents) if ones else value.extents
    return Sized(value.data, extents, ones + value.known, ones + value.bounds)


def _elementwise(builder: FoldingBuilder, layer: Layer, inputs: Sequence[Sized]) -> Sized:
    """Broadcasts the operands to one actual shape, and then runs over all the room."""
    rank = max(each.rank for each in inputs)
    ranked = [_with_rank(builder, each, rank) for each in inputs]
    arrays = [each for each in ranked if not (each.is_static and each.data.size == 1)]
    arrays = list({each.extents: each for each in arrays}.values())
    extents = arrays[0].extents
    for each in arrays[1:]:
        extents = _where(builder, _equals(builder, extents, 1), each.extents, extents)

    def known_size(sizes: Sequence[int | None]) -> int | None:
        fixed = [size for size in sizes if size not in (1, None)]
        return fixed[0] if fixed else None if None in sizes else 1

    known = tuple(known_size([each.known[axis] for each in arrays]) for axis in range(rank))
    bounds = _bounded(known, np.max([each.bounds for each in arrays], axis=0).tolist())
    room = flat_room(bounds, math.prod(each.data.size for each in arrays))

    def spread(each: Sized) -> Tensor:
        if each.is_static and each.data.size == 1:
            return builder.apply("RESHAPE", each.data, [1], like=each.data)
        # Integers are pasted anew even so, because what an earlier layer left spare may be zero.
        if each.extents is extents and each.data.shape == room and each.data.dtype.is_float:
            return each.data
        return paste(builder, [PastedBox(each, extents)], extents, room, mode=RegionMode.BROADCAST)

    (data,) = builder.add(replace(layer, inputs=tuple(map(spread, ranked))), [room])
    return Sized(data, extents, known, bounds)


def _neutral(operator: str, tensor: Tensor) -> float | None:
    """The element that leaves a reduction's result as it is."""
    if tensor.dtype is DType.BOOL:
        return operator == "REDUCE_ALL"
    low, high = (-math.inf, math.inf) if tensor.dtype.is_float else tensor.dtype.limits
    if operator in ("REDUCE_MAX", "ARG_MAX", "REDUCE_MIN", "ARG_MIN"):
        return low if operator.endswith("MAX") else high
    if operator == "SUM":
        return tensor.quantization.zero_points[0] if tensor.quantization else 0
    # The rounding of a quantised mean or product depends on the count.
    if operator == "MEAN":
        return 0 if tensor.dtype.is_float else None
    return None if tensor.quantization else 1


def _reduction(builder: FoldingBuilder, layer: Layer, inputs: Sequence[Sized]) -> Sized | None:
    """Spreads the input over its bounds, among neutral elements, and packs the result again."""
    source, listed = inputs
    neutral = _neutral(layer.operator, source.data)
    if neutral is None or listed.data.data is None:
        return None
    axes = {positive_axis(axis, source.rank) for axis in listed.data.data.ravel().tolist()}
    is_reduced = [axis in axes for axis in range(source.rank)]
    whole = constant(source.bounds)
    spread = paste(builder, [PastedBox(source, source.extents)], whole, source.bounds, neutral)
    operator = "SUM" if layer.operator == "MEAN" else layer.operator
    reduced = builder.apply(operator, spread, listed.data, options=layer.options, like=layer.output)
    if layer.operator == "MEAN":
        count = _product(builder, _where(builder, is_reduced, source.extents, 1))
        divisor = builder.apply("CAST", count, like=DType.FLOAT32)
        reduced = builder.apply("DIV", reduced, divisor, like=reduced)

    bounds = tuple(1 if axis in axes else size for axis, size in enumerate(source.bounds))
    known = tuple(1 if axis in axes else size for axis, size in enumerate(source.known))
    result = Sized(reduced, constant(bounds), bounds, bounds)
    if None in known:
        extents = _where(builder, is_reduced, 1, source.extents)
        result = _cut(builder, result, constant([0] * source.rank), extents, known)
    if layer.options_as(ReducerOptions).keep_dims:
        return result
    return _keep_axes(builder, result, [axis for axis in range(source.rank) if axis not in axes])


_RULES: dict[str, Rule] = {
    "SLICE": _slice,
    "STRIDED_SLICE": _strided_slice,
    "RESHAPE": _reshape,
    "SHAPE": _shape,
    "CONCATENATION": _concatenation,
    **dict.fromkeys(("SUM", "MEAN", "ARG_MAX", "ARG_MIN"), _reduction),
    **{f"REDUCE_{kind}": _reduction for kind in ("MAX", "MIN", "PROD", "ALL", "ANY")},
}
