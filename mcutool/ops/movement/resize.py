"""Resizing images. Where each output pixel lies in the input is worked out at build time.

Bilinear resizing has its own kernels, because its weights change from pixel to pixel, and it rounds
as no convolution does.
"""

import numpy as np

from mcutool.ir.graph import Array, DType, Layer, Shape
from mcutool.ir.graph.options import ResizeBilinearOptions, ResizeNearestNeighborOptions
from mcutool.ir.graph.rounding import round_away
from mcutool.ir.program import Context, Kernel, Struct
from mcutool.ir.program.struct import FloatTable, Input, Int32Table, Output, Typed
from mcutool.ops.emitter import Emitter
from mcutool.ops.forms import INDEX, Reference, uniform
from mcutool.ops.movement.gather import resample
from mcutool.ops.movement.rules import (
    DATA,
    FLOAT_AND_INT8,
    UP_TO_INT16,
    any_type,
    first_input,
    movement_operator,
    per_axis,
)
from mcutool.ops.refusal import require
from mcutool.ops.scale_rules import AVERAGED

_ONE = 1 << 10
"""1.0 in the fixed point of integer interpolation."""
_HALF = np.float32(0.5)


class Grid(Struct):
    """The four input pixels round each output pixel."""

    batches: int
    input_height: int
    input_width: int
    height: int
    width: int
    depth: int
    neighbors: Int32Table
    """The index before and the one after: for each output row, then for each column."""

    def corners(self, image: Array, fractions: Array, one: int) -> list[tuple[Array, Array, Array]]:
        """Each corner's values, with its weights down and across, in the reference's order."""
        rows, columns = np.split(self.neighbors, [self.height])
        down, across = np.split(np.stack([one - fractions, fractions], 1), [self.height])
        return [
            (image[:, rows[:, y]][:, :, columns[:, x]], down[:, y, None, None], across[:, x, None])
            for x in (0, 1)
            for y in (0, 1)
        ]


class Bilinear(Kernel):
    source = "kernels/resize.h"

    input: Typed[Input]
    output: Output
    grid: Grid
    fractions: Int32Table
    """How far each row, then each column, is past the index before it."""

    def simulate(self, context: Context) -> None:
        corners = self.grid.corners(context.read(self.input).astype(np.int64), self.fractions, _ONE)
        total = sum(values * down * across for values, down, across in corners)
        context.write(self.output, round_away(total / _ONE**2))


class BilinearFloat(Kernel):
    """Also for uint8, which the reference interpolates in float32."""

    source = "kernels/resize.h"

    input: Typed[Input]
    output: Output
    grid: Grid
    fractions: FloatTable

    def simulate(self, context: Context) -> None:
        corners = self.grid.corners(context.read(self.input).astype(np.float32), self.fractions, 1)
        total = sum(values * down * across for values, down, across in corners)
        context.write(self.output, total if self.output.dtype.is_float else np.floor(total + _HALF))


def _shapes(layer: Layer) -> list[Shape]:
    source, size = layer.input(0), per_axis(layer, 1, "size", 2)
    require(
        source.rank == 4 and min(*source.shape[1:3], *size) > 0,
        f"{source.describe()} cannot be resized to {list(size)}",
    )
    return [(source.shape[0], *size, source.shape[3])]


def _spans(extent: int, size: int, align_corners: bool) -> tuple[int, int]:
    """Lengths in the input and the output that correspond."""
    return (extent - 1, size - 1) if align_corners and size > 1 else (extent, size)


def _positions(extent: int, size: int, align_corners: bool, centred: bool) -> Array:
    """Where each output index lies in the input, in float32 as the reference has it."""
    before, after = map(np.float32, _spans(extent, size, align_corners))
    return np.asarray((np.arange(size, dtype=np.float32) + _HALF * centred) * (before / after))


def nearest_indices(extent: int, size: int, align_corners: bool, centred: bool) -> Array:
    places = _positions(extent, size, align_corners, centred)
    return np.asarray(
        np.minimum(round_away(places) if align_corners else np.floor(places), extent - 1)
    )


def bilinear_places(extent: int, size: int, align_corners: bool, centred: bool) -> Array:
    places = _positions(extent, size, align_corners, centred) - _HALF * centred
    return np.asarray(places.clip(0, extent - 1))


@movement_operator(
    "RESIZE_NEAREST_NEIGHBOR",
    forms=any_type(DATA, INDEX, micro=UP_TO_INT16, neither=[DType.INT64]),
    shapes=_shapes,
)
def lower_resize_nearest(layer: Layer, emit: Emitter) -> None:
    options, source = layer.options_as(ResizeNearestNeighborOptions), first_input(layer, emit).view
    indices: list[Array] = [np.arange(extent) for extent in source.shape]
    for axis in (1, 2):
        extent, size = source.shape[axis], layer.output.shape[axis]
        centred = options.half_pixel_centers
        indices[axis] = nearest_indices(extent, size, options.align_corners, centred)
    resample(emit, source, indices, layer.output)


def _float_axis(extent: int, size: int, options: ResizeBilinearOptions) -> tuple[Array, Array]:
    """The neighbours and the fraction of each output index."""
    centred = options.half_pixel_centers
    places = _positions(extent, size, options.align_corners, centred) - _HALF * centred
    neighbors = np.stack([np.floor(places), np.ceil(places)], 1).clip(0, extent - 1)
    return neighbors, places - neighbors[:, 0]


def _fixed_axis(extent: int, size: int, options: ResizeBilinearOptions) -> tuple[Array, Array]:
    before, after = _spans(extent, size, options.align_corners)
    step = (_ONE * before + after // 2) // after
    start = step // 2 - _ONE // 2 if options.half_pixel_centers else 0
    places = (start + step * np.arange(size)).clip(0, _ONE * (extent - 1))
    return np.stack([places // _ONE, -(-places // _ONE)], 1), (places % _ONE).astype(np.int32)


@movement_operator(
    "RESIZE_BILINEAR",
    forms=[
        *uniform(*FLOAT_AND_INT8, then=(INDEX,)),
        *uniform(DType.UINT8, DType.INT16, then=(INDEX,), reference=Reference.LITERT),
    ],
    shapes=_shapes,
    scales=AVERAGED,
)
def lower_resize_bilinear(layer: Layer, emit: Emitter) -> None:
    options = layer.options_as(ResizeBilinearOptions)
    require(
        not (options.align_corners and options.half_pixel_centers),
        "it has both align_corners and half_pixel_centers",
    )
    source, result = first_input(layer, emit).view, emit.view(layer.output)
    in_float = source.dtype in (DType.FLOAT32, DType.UINT8)
    locate, kernel = (_float_axis, BilinearFloat) if in_float else (_fixed_axis, Bilinear)
    axes = (locate(source.shape[axis], result.shape[axis], options) for axis in (1, 2))
    neighbors, fractions = map(np.concatenate, zip(*axes, strict=True))
    batches, height, width, depth = result.shape
    grid = Grid(
        batches=batches,
        input_height=source.shape[1],
        input_width=source.shape[2],
        height=height,
        width=width,
        depth=depth,
        neighbors=neighbors.astype(np.int32),
    )
    emit(kernel(input=source, output=result, grid=grid, fractions=fractions))
