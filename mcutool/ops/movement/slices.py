"""Operators that keep a range of indices along each axis."""

from mcutool.ir.graph import DType, Layer, Shape
from mcutool.ir.graph.options import StridedSliceOptions
from mcutool.ops.arguments import constant_ints, positive_axis
from mcutool.ops.emitter import Emitter
from mcutool.ops.forms import INDEX, STORABLE
from mcutool.ops.movement.rules import (
    DATA,
    UP_TO_INT32,
    any_type,
    first_input,
    movement_operator,
    per_axis,
    produce,
)
from mcutool.ops.refusal import require

_MICRO_SLICES = (*UP_TO_INT32, DType.BOOL)


def sliced(layer: Layer) -> list[range]:
    shape, kept = layer.input(0).shape, []
    begins, sizes = per_axis(layer, 1, "begin", len(shape)), per_axis(layer, 2, "size", len(shape))
    for extent, begin, size in zip(shape, begins, sizes, strict=True):
        end = extent if size == -1 else begin + size
        require(
            0 <= begin <= end <= extent,
            f"{list(shape)} has no part of size {list(sizes)} at {list(begins)}",
        )
        kept.append(range(begin, end))
    return kept


@movement_operator(
    "SLICE",
    forms=any_type(DATA, INDEX, INDEX, micro=_MICRO_SLICES),
    shapes=lambda layer: [tuple(map(len, sliced(layer)))],
)
def lower_slice(layer: Layer, emit: Emitter) -> None:
    produce(emit, first_input(layer, emit).crop(sliced(layer)), layer.output)


def _strided_range(
    extent: int, entry: int, begin: int, end: int, stride: int, options: StridedSliceOptions
) -> range:
    """What one entry of the arguments keeps of an axis."""
    require(stride != 0, "it has a stride of zero")
    first = None if options.begin_mask >> entry & 1 else begin
    if options.shrink_axis_mask >> entry & 1:
        index = first or 0
        require(stride > 0, "it drops an axis that has a negative stride")
        require(-extent <= index < extent, f"there is no index {index} among {extent}")
        return range(extent)[index:][:1]
    if options.offset:
        end += range(extent)[first::stride].start
    return range(extent)[first : None if options.end_mask >> entry & 1 else end : stride]


def strided_slice(layer: Layer) -> tuple[list[range], Shape]:
    """The indices that each axis of the input keeps, and the shape of the output."""
    options, shape = layer.options_as(StridedSliceOptions), layer.input(0).shape
    begins = constant_ints(layer, 1, "begin")
    entries = range(len(begins))
    ends = per_axis(layer, 2, "end", len(entries))
    strides = per_axis(layer, 3, "strides", len(entries))
    ellipses = [entry for entry in entries if options.ellipsis_mask >> entry & 1]
    new_axes = [entry for entry in entries if options.new_axis_mask >> entry & 1]
    unnamed = len(shape) - len(entries) + len({*ellipses, *new_axes})
    require(len(ellipses) <= 1, "it has more than one ellipsis")
    require(unnamed >= 0, f"it slices more axes than {list(shape)} has")

    kept: list[range] = []
    result: list[int] = []
    for entry, begin, end, stride in zip(entries, begins, ends, strides, strict=True):
        if entry in ellipses:
            whole = shape[len(kept) :][:unnamed]
            kept += map(range, whole)
            result += whole
        elif entry in new_axes:
            result.append(1)
        else:
            kept.append(_strided_range(shape[len(kept)], entry, begin, end, stride, options))
            if not options.shrink_axis_mask >> entry & 1:
                result.append(len(kept[-1]))
    return kept, (*result, *shape[len(kept) :])


@movement_operator(
    "STRIDED_SLICE",
    forms=any_type(DATA, INDEX, INDEX, INDEX, micro=_MICRO_SLICES),
    shapes=lambda layer: [strided_slice(layer)[1]],
)
def lower_strided_slice(layer: Layer, emit: Emitter) -> None:
    produce(emit, first_input(layer, emit).crop(strided_slice(layer)[0]), layer.output)


def _reversal(layer: Layer) -> list[range]:
    shape = layer.input(0).shape
    axes = [positive_axis(axis, len(shape)) for axis in constant_ints(layer, 1, "axes")]
    require(len(set(axes)) == len(axes), "it names an axis twice")
    return [range(extent)[:: -1 if axis in axes else 1] for axis, extent in enumerate(shape)]


@movement_operator(
    "REVERSE_V2",
    forms=any_type(DATA, INDEX, micro=STORABLE),
    shapes=lambda layer: [tuple(map(len, _reversal(layer)))],
)
def lower_reverse(layer: Layer, emit: Emitter) -> None:
    produce(emit, first_input(layer, emit).crop(_reversal(layer)), layer.output)
