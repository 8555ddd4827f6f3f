"""Strided loop nests, with which one kernel serves any rank, broadcast, slice or transpose."""

import math
from collections.abc import Sequence

import numpy as np

from mcutool.ir.graph import Array, Shape
from mcutool.ir.program import Struct
from mcutool.ir.program.struct import Int32Table
from mcutool.ops.refusal import InvalidLayerError

Strides = tuple[int, ...]


def dense_strides(shape: Shape) -> Strides:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def broadcast_shape(*shapes: Shape) -> Shape:
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        listed = " and ".join(str(list(shape)) for shape in shapes)
        raise InvalidLayerError(f"the shapes {listed} do not broadcast") from None


def broadcast_strides(shape: Shape, rank: int) -> Strides:
    """The strides of a dense array that is repeated up to `rank` axes."""
    padded = (1,) * (rank - len(shape)) + shape
    return tuple(s if n > 1 else 0 for n, s in zip(padded, dense_strides(padded), strict=True))


class Walk(Struct):
    """Visits an index space in row-major order, and keeps a position in each of some arrays.

    The last axis is the inner loop: a run of `length` elements. There are `runs` of those.
    """

    rank: int
    runs: int
    length: int
    table: Int32Table
    """The extents, then a row of strides, in elements, for each array."""

    @classmethod
    def of(cls, extents: Shape, strides: Sequence[Strides]) -> "Walk":
        """Drops axes of size 1 and merges those that follow on in every array, for longer runs."""
        axes: list[tuple[int, ...]] = []
        for extent, *steps in zip(extents, *strides, strict=True):
            if axes and list(axes[-1][1:]) == [step * extent for step in steps]:
                axes[-1] = (axes[-1][0] * extent, *steps)
            elif extent != 1:
                axes.append((extent, *steps))
        table = np.array(axes or [(1,) * (len(strides) + 1)], np.int32).T
        *outer, length = table[0].tolist()
        return cls(rank=len(outer) + 1, runs=math.prod(outer), length=length, table=table)

    @classmethod
    def broadcasting(cls, *shapes: Shape) -> "Walk":
        """Over the broadcast of dense arrays."""
        extents = broadcast_shape(*shapes)
        return cls.of(extents, [broadcast_strides(shape, len(extents)) for shape in shapes])

    def indices(self, array: int) -> Array:
        """The position in one of the arrays at each point of the walk."""
        grids = np.indices(self.table[0].tolist(), sparse=True)
        strides = self.table[1 + array].tolist()
        return np.ravel(sum(grid * stride for grid, stride in zip(grids, strides, strict=True)))
