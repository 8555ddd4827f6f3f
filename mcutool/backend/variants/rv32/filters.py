"""A convolution's constants, in the one table that the assembly walks."""

from typing import Self

import numpy as np

from mcutool.backend.variants.convolution import WindowedConv
from mcutool.backend.variants.packing import (
    bytes_to_words,
    channel_scales,
    interleave,
    plain_biases,
)
from mcutool.ir.graph import Array
from mcutool.ir.program import Struct
from mcutool.ir.program.struct import WordTable
from mcutool.ops.conv import Conv
from mcutool.ops.quantization import Range
from mcutool.targets.cpu import Feature

_SHIFT_BITS = 5
_MOST_RIGHT_SHIFT = 17
"""With more, the addend would not fit above the shift."""
_SUM_LIMIT = 2**29
"""Twice a smaller sum, with the addend, fits int32."""


class Filters(Struct):
    """requantize.inc knows this layout."""

    table: WordTable
    table_bytes: int
    """What one call walks: all of it, or one group's part in a grouped convolution."""
    zero_point: int
    range: Range

    @classmethod
    def of(cls, kernel: Conv, *columns: Array) -> Self:
        """Each column has words for every block of channels."""
        table, to = interleave(*columns), kernel.requantization
        return cls(table=table, table_bytes=table.nbytes, zero_point=to.zero_point, range=to.range)

    @classmethod
    def in_blocks(cls, kernel: Conv, blocks: Array, biases: Array, weights: Array) -> Self:
        """A block has its first channel's number, its biases, its weights' bytes and its scales."""
        packed = bytes_to_words(weights.reshape(len(blocks), -1))
        return cls.of(kernel, blocks[:, 0], biases, packed, scales(kernel)[blocks])


class FilteredConv(WindowedConv):
    needs = Feature.RV32

    filters: Filters


def channel_blocks(channels: int, size: int) -> Array:
    """The channels that are summed together. The last block may repeat some of the one before."""
    return np.minimum(np.arange(0, channels, size), channels - size)[:, None] + np.arange(size)


def flat_weights(kernel: Conv) -> Array:
    """Channels by the inputs of a window."""
    return kernel.weights.values().reshape(kernel.window.output_channels, -1).astype(np.int16)


def folded_biases(kernel: Conv) -> Array:
    """With the input's zero point folded in, so that inputs are multiplied as they stand."""
    totals = flat_weights(kernel).sum(axis=1, dtype=np.int64)
    return np.asarray(plain_biases(kernel) - kernel.input_zero_point * totals)


def scales(kernel: Conv) -> Array:
    """Two words for each channel. requantize.inc describes their two forms."""
    to, (multipliers, shifts) = kernel.requantization, channel_scales(kernel)
    magnitudes = np.abs(flat_weights(kernel)).sum(axis=1, dtype=np.int64)
    right = np.clip(-shifts, 1, _MOST_RIGHT_SHIFT)
    fits = (
        (right == -shifts)
        & (multipliers >= 2**30)
        & (np.abs(plain_biases(kernel)) + 255 * magnitudes < _SUM_LIMIT)
        & (to.range.low <= to.zero_point <= to.range.high)
    )
    addends = 1 + ((2 * to.zero_point + 1) << right)
    short = 2 * multipliers, addends << _SHIFT_BITS | right + 1
    return np.where(fits, short, (multipliers, shifts)).T
