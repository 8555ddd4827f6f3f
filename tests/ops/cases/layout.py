"""Transposes, padding and blocks of pixels."""

import math

import numpy as np

from mcutool.ir.graph.options import (
    DepthToSpaceOptions,
    MirrorPadMode,
    MirrorPadOptions,
    SpaceToDepthOptions,
)
from tests.helpers.moves import arguments, is_free, some_data
from tests.ops.cases import case, formula


def _zero(tensor):
    return tensor.quantization.zero_points[0] if tensor.quantization else 0


def _pairs(values):
    return np.array(values, int).reshape(-1, 2)


@case("TRANSPOSE")
def transpose(m, operator, form):
    source = some_data(m, form)
    order = m.random.permutation(source.rank) - m.choice(0, source.rank) * is_free(form)
    return m.layer(operator, [source, *arguments(m, form, order)])


@formula("TRANSPOSE")
def transpose_formula(layer, values, order):
    return values.transpose(order)


@case("PAD", "PADV2")
def pad(m, operator, form):
    source = some_data(m, form)
    margins = _pairs([m.choice(0, 0, 1, 2) for _ in range(2 * source.rank)])
    value = (
        [m.operand(m.choice((), (1,)), source.dtype, source.quantization)]
        if operator == "PADV2"
        else []
    )
    return m.layer(operator, [source, *arguments(m, form, margins), *value])


@formula("PAD", "PADV2")
def pad_formula(layer, values, margins, value=None):
    value = _zero(layer.output) if value is None else value.item()
    return np.pad(values, margins, constant_values=value) if values.ndim else values


@case("MIRROR_PAD")
def mirror_pad(m, operator, form):
    source = m.operand(m.shape(1, 6 if is_free(form) else 4, 3), form.output)
    mode = m.choice(*MirrorPadMode)
    widest = np.repeat(source.shape, 2) - (mode is MirrorPadMode.REFLECT)
    margins = _pairs([m.choice(0, m.integer(0, most)) for most in widest])
    return m.layer(operator, [source, *arguments(m, form, margins)], MirrorPadOptions(mode=mode))


@formula("MIRROR_PAD")
def mirror_pad_formula(layer, values, margins):
    return np.pad(values, margins, layer.options.mode.name.lower())


@case("SPACE_TO_DEPTH")
def space_to_depth(m, operator, form):
    block, (batch, rows, columns, depth) = m.integer(1, 3), m.shape(4, 4, 3)
    source = m.operand((batch, rows * block, columns * block, depth), form.output)
    return m.layer(operator, [source], SpaceToDepthOptions(block_size=block))


@formula("SPACE_TO_DEPTH")
def space_to_depth_formula(layer, values):
    block = layer.options.block_size
    return np.concatenate([values[:, y::block, x::block] for y, x in np.ndindex(block, block)], 3)


@case("DEPTH_TO_SPACE")
def depth_to_space(m, operator, form):
    block, (*image, depth) = m.integer(1, 3), m.shape(4, 4, 3)
    source = m.operand((*image, depth * block**2), form.output)
    return m.layer(operator, [source], DepthToSpaceOptions(block_size=block))


@formula("DEPTH_TO_SPACE")
def depth_to_space_formula(layer, values):
    block, result = layer.options.block_size, np.empty(layer.output.shape, values.dtype)
    for (y, x), part in zip(np.ndindex(block, block), np.split(values, block**2, 3), strict=True):
        result[:, y::block, x::block] = part
    return result


@case("SPACE_TO_BATCH_ND", "BATCH_TO_SPACE_ND")
def batch_blocks(m, operator, form):
    blocks = m.shape(1, 3 if is_free(form) else 2, 3)
    counts = m.shape(len(blocks), len(blocks), 3)
    batch, rest = m.integer(1, 2), m.shape(0, 2) if is_free(form) else m.shape(1, 1)
    margins, space = [], []
    for block, count in zip(blocks, counts, strict=True):
        before = m.choice(0, m.integer(0, block * count - 1))
        margins += before, m.choice(0, m.integer(0, block * count - 1 - before))
        space.append(block * count - sum(margins[-2:]))
    is_to_batch = operator == "SPACE_TO_BATCH_ND"
    shape = (batch, *space) if is_to_batch else (batch * math.prod(blocks), *counts)
    source = m.operand(shape + rest, form.output)
    return m.layer(operator, [source, *arguments(m, form, blocks, _pairs(margins))])


def _phases(blocks):
    for starts in np.ndindex(*blocks):
        yield slice(None), *(slice(s, None, n) for s, n in zip(starts, blocks, strict=True))


@formula("SPACE_TO_BATCH_ND")
def space_to_batch_formula(layer, values, blocks, margins):
    widths = np.pad(margins, ((1, values.ndim - 1 - len(blocks)), (0, 0)))
    padded = np.pad(values, widths, constant_values=_zero(layer.output))
    return np.concatenate([padded[phase] for phase in _phases(blocks)])


@formula("BATCH_TO_SPACE_ND")
def batch_to_space_formula(layer, values, blocks, crops):
    parts = np.split(values, math.prod(blocks))
    factors = np.pad(blocks, (1, values.ndim - 1 - len(blocks)), constant_values=1)
    whole = np.empty(factors * parts[0].shape, values.dtype)
    for phase, part in zip(_phases(blocks), parts, strict=True):
        whole[phase] = part
    return whole[:, *(slice(start, -end or None) for start, end in crops)]
