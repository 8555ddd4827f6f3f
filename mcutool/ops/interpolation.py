"""A function from int16 to int16 as the reference runtimes hold it: 512 equal straight pieces."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mcutool.ir.graph import Array, DType
from mcutool.ir.graph.rounding import round_away

_PIECES = 512
_PIECE_BITS = 7


def interpolation_table(
    function: Callable[[Array], Array], scale: float, zero_point: int, output_scale: float
) -> NDArray[np.int16]:
    """The 513 ends of the pieces, each moved to halve the error at the middle of its piece.

    `function` takes and gives float64, and the output's zero point is 0. All else is in float32,
    as in the reference, whose rounding shows in the table.
    """
    limits = np.array(DType.INT16.limits, np.float32)
    with np.errstate(all="ignore"):
        first, last = np.float32(scale) * (limits - zero_point)
        least, most = np.float32(output_scale) * limits
        width, gain = (last - first) / _PIECES, 2**16 / (most - least)

        def steps(points: Array) -> Array:
            exact = function(points.astype(np.float64)).astype(np.float32) * gain
            return np.asarray(np.clip(exact, -(2.0**100), 2.0**100))

        knots = first + np.arange(_PIECES + 1, dtype=np.float32) * width
        starts, middles = round_away(steps(knots[:-1])), round_away(steps(knots[:-1] + width / 2))
        chords = round_away((starts.astype(np.float32) + steps(knots[1:])) / 2)
        ends = starts - round_away((chords - middles) / 2), round_away(steps(np.array([last])))
        return np.asarray(np.clip(np.nan_to_num(np.concatenate(ends)), *limits), np.int16)


def interpolate(table: Array, values: ArrayLike) -> Array:
    """A rise of more than int16 holds wraps, as it does in the reference."""
    piece, within = np.divmod(np.asarray(values, np.int64) + 2**15, 2**_PIECE_BITS)
    rise = np.diff(table)[piece] * within
    result = table[piece] + ((rise + 2 ** (_PIECE_BITS - 1)) >> _PIECE_BITS)
    return np.asarray(result).astype(np.int16).astype(np.int64)
