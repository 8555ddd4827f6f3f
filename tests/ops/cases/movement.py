"""Views, slices, joins and repeats."""

import numpy as np

from mcutool.ir.graph import DType
from mcutool.ir.graph.options import (
    ConcatenationOptions,
    CustomOptions,
    PackOptions,
    ReshapeOptions,
    ShapeOptions,
    SplitOptions,
    SplitVOptions,
    SqueezeOptions,
    StridedSliceOptions,
    UnpackOptions,
)
from mcutool.ops.forms import Reference
from tests.helpers.moves import arguments, is_free, moved, some_axis, some_data, some_shape
from tests.ops.cases import case, formula
from tests.ops.cases.spectral import complex_values, parts_of


def of_complex_too(view):
    """A complex tensor is neither an input nor an output, so it comes from a transform."""

    def add(m, operator, form):
        if form.output is DType.COMPLEX64:
            return parts_of(m, view(m, operator, form, complex_values(m)))
        return view(m, operator, form, some_data(m, form))

    return add


@case("RESHAPE")
@of_complex_too
def reshape(m, operator, form, source):
    shape = m.random.permutation(source.shape).astype(int).tolist()
    if shape and source.size and m.flip():
        shape[some_axis(m, len(shape))] = -1
    if shape and m.flip():
        return m.layer(operator, [source], ReshapeOptions(new_shape=tuple(shape)))
    return m.layer(operator, [source, *arguments(m, form, shape)])


@case("SQUEEZE")
@of_complex_too
def squeeze(m, operator, form, source):
    ones = [axis for axis in range(source.rank) if source.shape[axis] == 1 and m.flip()]
    axes = tuple(axis - m.choice(0, source.rank) for axis in ones)
    return m.layer(operator, [source], SqueezeOptions(squeeze_dims=axes))


@case("EXPAND_DIMS")
def expand_dims(m, operator, form):
    source = some_data(m, form)
    return m.layer(operator, [source, *arguments(m, form, some_axis(m, source.rank + 1))])


@case("SLICE")
def slice_(m, operator, form):
    source = some_data(m, form)
    begins = [m.integer(0, max(extent - 1, 0)) for extent in source.shape]
    rooms = (np.array(source.shape, int) - begins).tolist()
    sizes = [m.choice(-1, m.integer(min(room, 1), room)) for room in rooms]
    return m.layer(operator, [source, *arguments(m, form, begins, sizes)])


def _as_slice(extent, begin, end, stride, offset):
    if offset and end is not None:
        end += slice(begin, None, stride).indices(extent)[0]
    return slice(begin, end, stride)


def _bounds(m, extent, offset, may_be_empty):
    """A begin and an end, which may be masked or lie outside the axis, and a stride."""
    while True:
        begin, end = (
            m.choice(None, *m.random.integers(-extent - 1, extent + 2, 3)) for _ in range(2)
        )
        bounds = begin, end, m.choice(1, 1, 2, 3, -1, -2)
        if range(extent)[_as_slice(extent, *bounds, offset)] or (
            may_be_empty and (not extent or m.integer(0, 5) == 0)
        ):
            return bounds


@case("STRIDED_SLICE")
def strided_slice(m, operator, form):
    source, is_micro = some_data(m, form), form.reference is Reference.TFLM
    kinds = [m.choice("range", "range", "range", "shrink_axis") for _ in source.shape]
    entries = list(zip(kinds, source.shape, strict=True))
    if not is_micro:
        # LiteRT misreads an ellipsis that stands for no axes.
        least = 0 if is_free(form) else 1
        first = m.integer(0, len(entries) - least)
        last = m.integer(first + least, len(entries))
        entries[first:last] = m.choice([("ellipsis", 0)], entries[first:last])
        if m.flip():
            entries.insert(m.integer(0, len(entries)), ("new_axis", 0))
        if len(entries) > 1 and ("ellipsis", 0) not in entries and m.flip():
            entries.pop()
    masks = dict.fromkeys(("begin", "end", "ellipsis", "new_axis", "shrink_axis"), 0)
    offset, rows = is_free(form) and m.flip(), []
    for entry, (kind, extent) in enumerate(entries):
        if kind == "range" or (kind == "shrink_axis" and not extent):
            begin, end, stride = _bounds(m, extent, offset, may_be_empty=is_free(form))
            masks["begin"] |= (begin is None) << entry
            masks["end"] |= (end is None) << entry
            rows.append((1 if begin is None else begin, 1 if end is None else end, stride))
        else:
            masks[kind] |= 1 << entry
            rows.append((m.integer(-extent, max(extent - 1, 0)), 0, 1))
    options = StridedSliceOptions(offset=offset, **{f"{k}_mask": v for k, v in masks.items()})
    columns = np.array(rows, int).reshape(-1, 3).T
    return m.layer(operator, [source, *arguments(m, form, *columns)], options)


@formula("STRIDED_SLICE")
def strided_slice_formula(layer, values, begins, ends, strides):
    options, index = layer.options, []
    new_axes = options.new_axis_mask.bit_count()
    for entry, (begin, end, stride) in enumerate(zip(begins, ends, strides, strict=True)):
        bit = 1 << entry
        if options.ellipsis_mask & bit:
            index += [slice(None)] * (values.ndim + new_axes - len(begins) + 1)
        elif options.new_axis_mask & bit:
            index.append(np.newaxis)
        elif options.shrink_axis_mask & bit:
            index.append(begin)
        else:
            extent = values.shape[sum(each is not np.newaxis for each in index)]
            start = None if options.begin_mask & bit else begin
            stop = None if options.end_mask & bit else end
            index.append(_as_slice(extent, start, stop, stride, options.offset))
    return values[tuple(index)]


@case("REVERSE_V2")
def reverse(m, operator, form):
    source = some_data(m, form, least_rank=1)
    if is_free(form):
        axes = [a - m.choice(0, source.rank) for a in range(source.rank) if m.flip()]
    else:
        first = m.integer(0, source.rank - 1)
        axes = range(first, m.integer(first + 1, source.rank))
    return m.layer(operator, [source, *arguments(m, form, axes)])


@case("CONCATENATION")
def concatenation(m, operator, form):
    shape, common = list(some_shape(m, form, least_rank=1)), m.quantization(form.output)
    axis, pieces = some_axis(m, len(shape)), []
    may_differ = form.output is DType.UINT8 and not is_free(form)
    for _ in range(m.integer(1, 4)):
        shape[axis] = m.integer(0 if is_free(form) else 1, 9)
        quantization = None if may_differ and m.flip() else common
        pieces.append(m.operand(tuple(shape), form.output, quantization))
    return m.layer(operator, pieces, ConcatenationOptions(axis=axis), quantization=common)


@case("PACK")
def pack(m, operator, form):
    first = some_data(m, form)
    rest = [m.operand(first.shape, first.dtype, first.quantization) for _ in range(m.integer(0, 3))]
    options = PackOptions(values_count=1 + len(rest), axis=some_axis(m, first.rank + 1))
    return m.layer(operator, [first, *rest], options)


@case("UNPACK")
def unpack(m, operator, form):
    source = m.operand(m.shape(1, 6 if is_free(form) else 4, 3), form.output)
    axis = some_axis(m, source.rank)
    return moved(m, operator, [source], UnpackOptions(num=source.shape[axis], axis=axis), source)


@case("SPLIT", "SPLIT_V")
def split(m, operator, form):
    shape, count = list(some_shape(m, form, least_rank=1)), m.integer(1, 3)
    sizes = [m.integer(0 if is_free(form) else 1, 5) for _ in range(count)]
    axis = some_axis(m, len(shape))
    shape[axis] = sizes[0] * count if operator == "SPLIT" else sum(sizes)
    source = m.operand(tuple(shape), form.output)
    if operator == "SPLIT":
        inputs = [*arguments(m, form, axis), source]
        return moved(m, operator, inputs, SplitOptions(num_splits=count), source)
    if m.flip():
        sizes[some_axis(m, count)] = -1
    inputs = [source, *arguments(m, form, sizes, axis)]
    return moved(m, operator, inputs, SplitVOptions(num_splits=count), source)


@formula("SPLIT_V")
def split_v_formula(layer, values, sizes, axis):
    sizes = np.where(sizes < 0, values.shape[axis] - sizes.sum() - 1, sizes)
    return np.split(values, np.cumsum(sizes)[:-1], axis)


@case("TILE")
def tile(m, operator, form):
    source = some_data(m, form)
    counts = [m.choice(1, 1, 2, 3) for _ in source.shape]
    return m.layer(operator, [source, *arguments(m, form, counts)])


@case("BROADCAST_TO", "BroadcastTo")
def broadcast_to(m, operator, form):
    shape = some_shape(m, form)
    narrow = tuple(m.choice(1, extent) for extent in shape[m.integer(0, len(shape)) :])
    inputs = [m.operand(narrow, form.output), *arguments(m, form, shape)]
    if operator == "BroadcastTo":
        return m.layer("CUSTOM", inputs, CustomOptions(name=operator))
    return m.layer(operator, inputs)


@case("FILL")
def fill(m, operator, form):
    value = m.operand((), form.output)
    return moved(m, operator, [*arguments(m, form, some_shape(m, form)), value], None, value)


@case("ZEROS_LIKE")
def zeros_like(m, operator, form):
    return m.layer(operator, [some_data(m, form)])


@case("SHAPE")
def shape_of(m, operator, form):
    source = m.source(some_shape(m, form), m.choice(*form.inputs[0]))
    return m.layer(operator, [source], ShapeOptions(out_type=form.output), dtype=form.output)


@case("BROADCAST_ARGS")
def broadcast_args(m, operator, form):
    shape = m.shape(1, 5)
    shapes = ([m.choice(1, n) for n in shape[some_axis(m, len(shape)) :]] for _ in range(2))
    return m.layer(operator, [m.ints(each, form.output) for each in shapes])


@case("RANGE")
def range_(m, operator, form):
    start, limit = m.values(2, form.output)
    step = m.values((), form.output, 0.05 if form.output.is_float else 1, 3)
    bounds = start, limit, step if limit > start else -step
    return m.layer(operator, [m.constant(value, form.output) for value in bounds])


FORMULAS = {
    "RESHAPE": lambda layer, x, shape=None: x.reshape(
        layer.options.new_shape if shape is None else shape
    ),
    "SQUEEZE": lambda layer, x: x.squeeze(layer.options.squeeze_dims or None),
    "EXPAND_DIMS": lambda _, x, axis: np.expand_dims(x, int(axis)),
    "SLICE": lambda _, x, begins, sizes: x[
        tuple(slice(b, None if n < 0 else b + n) for b, n in zip(begins, sizes, strict=True))
    ],
    "REVERSE_V2": lambda _, x, axes: np.flip(x, tuple(axes)),
    "CONCATENATION": lambda layer, *pieces: np.concatenate(pieces, layer.options.axis),
    "PACK": lambda layer, *pieces: np.stack(pieces, layer.options.axis),
    "UNPACK": lambda layer, x: list(np.moveaxis(x, layer.options.axis, 0)),
    "SPLIT": lambda layer, axis, x: np.split(x, layer.options.num_splits, axis),
    "TILE": lambda _, x, counts: np.tile(x, counts),
    "BROADCAST_TO": lambda _, x, shape: np.broadcast_to(x, shape),
    "BroadcastTo": lambda _, x, shape: np.broadcast_to(x, shape),
    "FILL": lambda _, shape, value: np.full(shape, value),
    "ZEROS_LIKE": lambda _, x: np.zeros_like(x),
}
for name, definition in FORMULAS.items():
    formula(name)(definition)
