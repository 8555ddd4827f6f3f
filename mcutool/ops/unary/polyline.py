"""Any function from int16 to int16, as straight pieces that are as long as accuracy allows.

Equal pieces would be many steps out at a kink, a jump or a pole, and float arithmetic would not
give the same integers on every core. These pieces are checked against the function at all 65536
inputs: each result is one of the two integers nearest to the exact value.
"""

import bisect

import numpy as np

from mcutool.ir.graph import Array, DType, Layer
from mcutool.ir.program.struct import Int16Table
from mcutool.ops.emitter import Emitter
from mcutool.ops.refusal import UnsupportedLayerError
from mcutool.ops.unary.mapping import MapKernel

_LEAST, _GREATEST = DType.INT16.limits
MOST_PIECES = 4096
EVERY_INT16 = np.arange(_LEAST, _GREATEST + 1)


def _between(start: Array, end: Array, along: Array, width: Array | int) -> Array:
    """The height of a piece, with halves rounded up."""
    return np.asarray(start + ((end - start) * along + width // 2) // width)


class MapPolyline(MapKernel):
    knots: Int16Table
    """The inputs at which pieces meet, from the least int16 to the greatest."""
    heights: Int16Table
    pieces: int

    def apply(self, values: Array) -> Array:
        knots, heights = self.knots.astype(np.int64), self.heights.astype(np.int64)
        at = np.searchsorted(knots[1:], values)
        return _between(heights[at], heights[at + 1], values - knots[at], np.diff(knots)[at])


def _piece_width(exact: Array, nearest: Array) -> int:
    """How far a piece can reach from the first of these values."""

    def strays(width: int) -> bool:
        if width >= len(exact):
            return True
        line = _between(nearest[0], nearest[width], np.arange(width + 1), width)
        return bool(np.abs(line - exact[: width + 1]).max() >= 1)

    reach = 1
    while not strays(2 * reach):
        reach *= 2
    return reach + bisect.bisect_left(range(reach + 1, 2 * reach), True, key=strays)


def emit_polyline(layer: Layer, emit: Emitter, results: Array) -> None:
    """`results` are the outputs for EVERY_INT16, before they are rounded or saturated."""
    exact = np.clip(results, _LEAST, _GREATEST).astype(np.float64)
    nearest, ends = np.rint(exact).astype(np.int64), [0]
    while (start := ends[-1]) < len(exact) - 1:
        if len(ends) > MOST_PIECES:
            raise UnsupportedLayerError(
                f"over the range of its int16 input it needs a table of more than {MOST_PIECES} "
                "pieces; narrow that range, or keep this layer in float32"
            )
        ends.append(start + _piece_width(exact[start:], nearest[start:]))
    knots, heights = EVERY_INT16[ends].astype(np.int16), nearest[ends].astype(np.int16)
    emit(MapPolyline.over(layer, emit, knots=knots, heights=heights, pieces=len(ends) - 1))
