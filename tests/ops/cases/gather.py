"""Gathers and resizing."""

import numpy as np

from mcutool.ir.graph import DType, Quantization
from mcutool.ir.graph.options import (
    GatherOptions,
    ResizeBilinearOptions,
    ResizeNearestNeighborOptions,
)
from mcutool.ops.forms import Reference, choices
from tests.helpers.maker import SAMPLES
from tests.helpers.moves import arguments, index_type, is_free, moved
from tests.ops.cases import case, formula


def _indices(m, form, shape, limit):
    is_micro = form.reference is Reference.TFLM
    dtype = DType.INT32 if is_micro else m.choice(*form.inputs[1])
    indices = m.input(shape, dtype)
    m.samples[indices] = m.random.integers(0, limit, (SAMPLES, *shape)).astype(dtype.numpy)
    return indices if m.integer(0, 3) else m.constant(m.samples[indices][0], dtype)


@case("GATHER")
def gather(m, operator, form):
    source = m.operand(m.shape(1, 6 if is_free(form) else 4), form.output)
    axis = m.integer(0, source.rank - 1)
    batch_rank = m.integer(0, axis)
    own = m.shape(0, 2, 3)
    indices = _indices(m, form, source.shape[:batch_rank] + own, source.shape[axis])
    options = GatherOptions(
        axis=axis - m.choice(0, source.rank),
        batch_dims=-len(own) if own and m.flip() else batch_rank,
    )
    return m.layer(operator, [source, indices], options)


@formula("GATHER")
def gather_formula(layer, values, indices):
    axis, shared = layer.options.axis % values.ndim, layer.options.batch_dims
    batches = indices.shape[:shared]
    taken = [values[b].take(indices[b], axis - len(batches)) for b in np.ndindex(batches)]
    return np.reshape(taken, batches + taken[0].shape)


@case("GATHER_ND")
def gather_nd(m, operator, form):
    source = m.operand(m.shape(1, 6 if is_free(form) else 4), form.output)
    depth = m.integer(0 if is_free(form) else 1, source.rank)
    limits = np.array(source.shape[:depth], int)
    return m.layer(operator, [source, _indices(m, form, (*m.shape(0, 2), depth), limits)])


@formula("GATHER_ND")
def gather_nd_formula(layer, values, indices):
    taken = [values[tuple(indices[place])] for place in np.ndindex(indices.shape[:-1])]
    return np.reshape(taken, indices.shape[:-1] + taken[0].shape)


@case("EMBEDDING_LOOKUP")
def embedding_lookup(m, operator, form):
    shape, dtype = m.shape(1 if is_free(form) else 2, 4, 5), m.choice(*choices(form.inputs[1]))
    count = m.shape(0, 2) if is_free(form) else m.shape(1, 1)
    indices = m.operand(count, index_type(m, form), low=0, high=shape[0] - 1)
    if dtype is form.output:
        table = m.operand(shape, dtype)
        return moved(m, operator, [indices, table], None, table)
    scales = m.random.uniform(0.01, 1, m.choice(1, shape[0]) if is_free(form) else 1)
    zero_points = m.values(len(scales), dtype) if is_free(form) and m.flip() else 0
    table = m.constant(m.values(shape, dtype), dtype, Quantization.of(scales, zero_points))
    return m.layer(operator, [indices, table], dtype=form.output)


@formula("EMBEDDING_LOOKUP")
def embedding_lookup_formula(layer, indices, table):
    if layer.input(1).dtype is not layer.output.dtype:
        quantization = layer.input(1).quantization
        table = ((table.T - np.array(quantization.zero_points)) * quantization.scales).T
    return table[indices]


@case("RESIZE_NEAREST_NEIGHBOR", "RESIZE_BILINEAR")
def resize(m, operator, form):
    shape = m.integer(1, 2), m.integer(1, 7), m.integer(1, 7), m.integer(1, 5)
    size = m.choice([m.integer(1, 15), m.integer(1, 15)], np.multiply(shape[1:3], m.shape(2, 2)))
    corners, centres = m.choice((False, False), (True, False), (False, True))
    kind = ResizeBilinearOptions if operator == "RESIZE_BILINEAR" else ResizeNearestNeighborOptions
    inputs = [m.operand(shape, form.output), *arguments(m, form, size)]
    return m.layer(operator, inputs, kind(align_corners=corners, half_pixel_centers=centres))


@formula("RESIZE_NEAREST_NEIGHBOR")
def nearest_formula(layer, image, size):
    """Float32 matters here, since it decides which way an exact half falls."""
    corners, centres = layer.options.align_corners, layer.options.half_pixel_centers
    for axis, count in zip((1, 2), size, strict=True):
        inset = int(corners and count > 1)
        scale = np.float32((image.shape[axis] - inset) / (count - inset))
        places = [float(np.float32(index + centres / 2) * scale) for index in range(count)]
        image = image.take([int(place + corners / 2) for place in places], axis, mode="clip")
    return image
