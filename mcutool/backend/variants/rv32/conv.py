"""Int8 convolutions, in tiles of four pixels by four channels."""

import math
from dataclasses import replace
from typing import Self

import numpy as np

from mcutool.backend.variants.convolution import is_packable, padding_inputs, rows_to_fill_tiles
from mcutool.backend.variants.packing import has_nibbles, nibbles_to_bytes, pad_to
from mcutool.backend.variants.rv32.filters import (
    FilteredConv,
    Filters,
    channel_blocks,
    flat_weights,
    folded_biases,
)
from mcutool.ir.graph import DType
from mcutool.ir.program import View
from mcutool.ir.program.kernel import Assembly
from mcutool.ir.program.struct import Fixed, Int8Table, Scratch
from mcutool.ops.conv import Conv
from mcutool.ops.window import Window

_SOURCE = "kernels/rv32/conv.inc"
_PIXELS = _CHANNELS = 4
_LANE_OFFSET = 0x7FFF
"""What each step of two inputs adds to a sum, for the bias to take away."""
_TOLERATED_WASTE = 1.05


class ConvRv32(FilteredConv):
    source = "kernels/rv32/conv.h"

    tile: Scratch
    tile_words: int
    padding: Int8Table
    first_inner: int
    end_inner: int
    """The columns between these two read each of their lines in one run."""
    group_depth: int
    rows_together: int
    gather: Fixed[Assembly]
    four_pixels: Fixed[Assembly]
    two_pixels: Fixed[Assembly]

    def rows_at_once(self) -> int:
        return self.rows_together

    @classmethod
    def cycles(cls, kernel: Conv) -> int | None:
        if not is_packable(kernel):
            return None
        window, steps = kernel.window, _steps(kernel)
        channels = window.output_channels // kernel.groups
        size, weights = min(channels, _CHANNELS), 4 if has_nibbles(kernel) else 2
        runs = window.y.taps * (1 if _inner_columns(kernel) else window.x.taps)

        def tile(pairs: int) -> int:
            summing = steps * (2 + 2 * pairs + size * (weights + 7 * pairs))
            filling = 40 * window.y.taps + 40 * runs + 24 * steps
            blocks = -(-channels // size) * (25 + summing + size * (6 + 20 * pairs))
            return 60 + kernel.groups * (90 + filling + blocks)

        def some_rows(rows: int) -> int:
            fours, rest = divmod(rows * window.x.output, _PIXELS)
            return 40 * rows + fours * tile(2) + (tile(-(-rest // 2)) if rest else 0)

        together = min(_rows_together(window), window.adjacent_rows)
        whole, rows_left = divmod(kernel.row_count, together)
        return whole * some_rows(together) + some_rows(rows_left)

    @classmethod
    def of(cls, kernel: Conv) -> Self:
        window, x, steps = kernel.window, kernel.window.x, _steps(kernel)
        channels, nibbles = window.output_channels // kernel.groups, has_nibbles(kernel)
        size, inner = min(channels, _CHANNELS), _inner_columns(kernel)
        starts = range(0, window.output_channels, channels)
        blocks = np.concatenate([start + channel_blocks(channels, size) for start in starts])
        weights = pad_to(flat_weights(kernel), 2, 1).reshape(-1, steps, 2)[blocks].swapaxes(1, 2)
        biases = folded_biases(kernel) - _LANE_OFFSET * steps
        stored = nibbles_to_bytes(weights) if nibbles else weights
        filters = Filters.in_blocks(kernel, blocks, biases[blocks], stored)

        def tile(pairs: int) -> Assembly:
            arguments = pairs, size, int(nibbles)
            return Assembly(_SOURCE, "mcu_rv32_conv", "mcu_rv32_tile_t", arguments)

        return cls.over(
            kernel,
            filters=replace(filters, table_bytes=filters.table_bytes // kernel.groups),
            tile=View.allocate("tile", DType.UINT32, (_PIXELS * steps,)),
            tile_words=_PIXELS * steps,
            padding=padding_inputs(kernel, x.taps * window.input_channels),
            first_inner=inner.start,
            end_inner=inner.stop,
            group_depth=window.input_channels // kernel.groups,
            rows_together=_rows_together(window),
            gather=Assembly(_SOURCE, "mcu_rv32_gather", "mcu_rv32_gather_t"),
            four_pixels=tile(2),
            two_pixels=tile(1 if x.output % _PIXELS else 2),
        )


def _steps(kernel: Conv) -> int:
    return -(-math.prod(kernel.weights.shape[1:]) // 2)


def _inner_columns(kernel: Conv) -> range:
    x = kernel.window.x
    return x.inner if kernel.groups == 1 and (x.dilation == 1 or x.taps == 1) else range(0)


def _rows_together(window: Window) -> int:
    return rows_to_fill_tiles(window, _PIXELS, _TOLERATED_WASTE)
