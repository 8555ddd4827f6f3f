"""TRANSPOSE, and the operators that move blocks of pixels, which transpose a finer shape."""

import math

from mcutool.ir.graph import DType, Layer, Shape
from mcutool.ir.graph.options import DepthToSpaceOptions, SpaceToDepthOptions
from mcutool.ops.arguments import positive_axis
from mcutool.ops.copy import densified
from mcutool.ops.emitter import Emitter
from mcutool.ops.forms import INDEX
from mcutool.ops.movement.pads import Margins, pad, padded_shape, read_margins, zero_of
from mcutool.ops.movement.rules import (
    DATA,
    FLOAT_AND_INT8,
    UP_TO_INT16,
    any_type,
    extents,
    first_input,
    movement_operator,
    per_axis,
    produce,
)
from mcutool.ops.refusal import require
from mcutool.ops.strided import Strided

_DEPTH_FORMS = any_type(DATA, micro=FLOAT_AND_INT8, neither=(DType.INT16, DType.BOOL))


def _order(layer: Layer) -> list[int]:
    rank = layer.input(0).rank
    order = [positive_axis(axis, rank) for axis in per_axis(layer, 1, "permutation", rank)]
    require(len(set(order)) == rank, "its permutation names an axis twice")
    return order


@movement_operator(
    "TRANSPOSE",
    forms=any_type(DATA, INDEX, micro=UP_TO_INT16),
    shapes=lambda layer: [tuple(layer.input(0).shape[axis] for axis in _order(layer))],
)
def lower_transpose(layer: Layer, emit: Emitter) -> None:
    produce(emit, first_input(layer, emit).transpose(_order(layer)), layer.output)


def _image_shape(layer: Layer, block: int) -> Shape:
    source = layer.input(0)
    require(source.rank == 4, f"its input must have 4 axes, and is {source.describe()}")
    require(block > 0, "its block size must be positive")
    return source.shape


def _swap_block_axes(layer: Layer, emit: Emitter, fine: Shape) -> None:
    """Exchanges the rows within a block and the columns of blocks."""
    blocks = Strided.of(first_input(layer, emit).view, fine)
    produce(emit, blocks.transpose((0, 1, 3, 2, 4)), layer.output)


def _space_to_depth_shapes(layer: Layer) -> list[Shape]:
    block = layer.options_as(SpaceToDepthOptions).block_size
    batch, height, width, depth = _image_shape(layer, block)
    require(height % block == width % block == 0, f"blocks of {block} do not tile its input")
    return [(batch, height // block, width // block, depth * block**2)]


@movement_operator("SPACE_TO_DEPTH", forms=_DEPTH_FORMS, shapes=_space_to_depth_shapes)
def lower_space_to_depth(layer: Layer, emit: Emitter) -> None:
    block = layer.options_as(SpaceToDepthOptions).block_size
    batch, rows, columns, depth = layer.output.shape
    _swap_block_axes(layer, emit, (batch, rows, block, columns, depth // block))


def _depth_to_space_shapes(layer: Layer) -> list[Shape]:
    block = layer.options_as(DepthToSpaceOptions).block_size
    batch, height, width, depth = _image_shape(layer, block)
    require(depth % block**2 == 0, f"{depth} channels do not make blocks of {block} by {block}")
    return [(batch, height * block, width * block, depth // block**2)]


@movement_operator("DEPTH_TO_SPACE", forms=_DEPTH_FORMS, shapes=_depth_to_space_shapes)
def lower_depth_to_space(layer: Layer, emit: Emitter) -> None:
    block = layer.options_as(DepthToSpaceOptions).block_size
    batch, rows, columns, depth = layer.input(0).shape
    _swap_block_axes(layer, emit, (batch, rows, columns, block, depth // block))


def _blocks_and_margins(layer: Layer, what: str) -> tuple[Shape, Margins]:
    """For each axis after the batch. Those that the arguments leave out have blocks of 1."""
    blocks = extents(layer, 1, "block shape")
    rest = layer.input(0).rank - 1 - len(blocks)
    require(rest >= 0 and all(blocks), f"its input cannot have blocks of {list(blocks)}")
    return blocks + (1,) * rest, [*read_margins(layer, 2, what, len(blocks)), *[(0, 0)] * rest]


def _space_to_batch_shapes(layer: Layer) -> list[Shape]:
    (blocks, margins), shape = _blocks_and_margins(layer, "padding"), layer.input(0).shape
    space = list(zip(padded_shape(shape[1:], margins), blocks, strict=True))
    require(all(extent % block == 0 for extent, block in space), "its blocks do not tile its input")
    return [(shape[0] * math.prod(blocks), *(extent // block for extent, block in space))]


@movement_operator(
    "SPACE_TO_BATCH_ND",
    forms=any_type(DATA, INDEX, INDEX),
    shapes=_space_to_batch_shapes,
    note="Pads with zero, where TFLite Micro pads with whatever its arena held.",
)
def lower_space_to_batch(layer: Layer, emit: Emitter) -> None:
    blocks, margins = _blocks_and_margins(layer, "padding")
    source, margins = first_input(layer, emit).view, [(0, 0), *margins]
    if (shape := padded_shape(source.shape, margins)) != source.shape:
        padded = emit.temporary("padded", source.dtype, shape)
        pad(emit, Strided.of(source), margins, zero_of(layer.output), padded)
        source = padded
    pairs = zip(layer.output.shape[1:], blocks, strict=True)
    fine = (shape[0], *(extent for pair in pairs for extent in pair))
    order = (*range(2, len(fine), 2), 0, *range(1, len(fine), 2))
    produce(emit, Strided.of(source, fine).transpose(order), layer.output)


def _uncropped(layer: Layer) -> tuple[Shape, list[range]]:
    """The shape that BATCH_TO_SPACE_ND makes, and the indices that it then keeps."""
    (blocks, crops), shape = _blocks_and_margins(layer, "cropping"), layer.input(0).shape
    batch, spare = divmod(shape[0], math.prod(blocks))
    require(not spare, f"a batch of {shape[0]} does not make blocks of {list(blocks)}")
    space = [extent * block for extent, block in zip(shape[1:], blocks, strict=True)]
    kept = [range(start, n - end) for n, (start, end) in zip(space, crops, strict=True)]
    require(all(each.start <= each.stop for each in kept), "it crops more than there is")
    return (batch, *space), [range(batch), *kept]


@movement_operator(
    "BATCH_TO_SPACE_ND",
    forms=any_type(DATA, INDEX, INDEX, micro=FLOAT_AND_INT8),
    shapes=lambda layer: [tuple(map(len, _uncropped(layer)[1]))],
)
def lower_batch_to_space(layer: Layer, emit: Emitter) -> None:
    source, (shape, kept) = first_input(layer, emit).view, _uncropped(layer)
    blocks, _ = _blocks_and_margins(layer, "cropping")
    batch_axis = len(blocks)
    order = (batch_axis, *(a for axis in range(batch_axis) for a in (batch_axis + 1 + axis, axis)))
    space = Strided.of(source, (*blocks, shape[0], *source.shape[1:])).transpose(order)
    whole = densified(emit, space, "uncropped")
    produce(emit, Strided.of(whole, shape).crop(kept), layer.output)
