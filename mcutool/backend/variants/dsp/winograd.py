"""3x3 convolutions by Winograd's F(4x4, 3x3), which makes 16 outputs from 36 products, not 144."""

import math
from dataclasses import replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mcutool.backend.variants.convolution import is_mixing
from mcutool.backend.variants.dsp.pairs import in_step_order
from mcutool.backend.variants.packing import Channels, in_groups, interleave, pad_to
from mcutool.backend.variants.staging import Stageable, StagedTable, Staging
from mcutool.backend.variants.thresholds import AffineScales, fit_scales
from mcutool.ir.graph import DType
from mcutool.ir.program import Variant, View
from mcutool.ir.program.buffers import WORD
from mcutool.ir.program.kernel import Assembly
from mcutool.ir.program.struct import Fixed, Input, Int8Table, Output, Scratch
from mcutool.ops.conv import Conv
from mcutool.ops.window import Window
from mcutool.targets.cpu import Feature

_MACROS = "kernels/dsp/winograd.inc"
_SIDE = 4
_TERMS = 36
_TILES = 4
"""The number of tiles in a batch."""
_BITS = 6
"""A finished sum is shifted up this far."""
_DEPTHS = range(8, 129)
"""Shallower layers gain too little, and deeper ones would take over 36 KB of scratch. A sum of this
many products also has `_BITS` to spare in int32, whatever the weights, which keeps it exact."""
_MOST_CHANNELS = 1365
"""So that a store reaches a tile's last column."""
_FILTER_TRANSFORM = np.array(
    [[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 12]]
)
"""Times 24, to be whole. The last row leaves a factor of 2 to the outputs, so as to fit int16."""
_INPUT_OFFSET = 128


class WinogradDsp(Variant[Conv], Stageable):
    source = "kernels/dsp/winograd.h"
    replaces = Conv
    needs = Feature.DSP
    is_costly = True
    over_read = WORD - 1

    input: Input
    output: Output
    window: Window
    table: StagedTable
    padding: Int8Table
    """One pixel of the input's zero point."""
    pixels: Scratch
    terms: Scratch
    sums: Scratch
    transform: Fixed[Assembly]
    finish: Fixed[Assembly]

    def rows_at_once(self) -> int:
        """Enough for whole batches."""
        rows = _SIDE * _TILES // math.gcd(_TILES, -(-self.window.x.output // _SIDE))
        return rows if rows <= self.window.y.output else _SIDE

    @classmethod
    def cycles(cls, kernel: Conv) -> int | None:
        window = kernel.window
        if not (
            is_mixing(kernel)
            and all((a.taps, a.stride, a.dilation) == (3, 1, 1) for a in (window.y, window.x))
            and window.input_channels in _DEPTHS
            and window.output_channels <= _MOST_CHANNELS
        ):
            return None
        steps, channels = _steps(window), window.output_channels
        tiles, batches = _tiles_and_batches(window)
        per_batch = -(-channels // 2) * _TERMS * (20 * steps + 20)
        return batches * per_batch + tiles * (700 + 480 * steps + 400 * channels)

    @classmethod
    def of(cls, kernel: Conv) -> Self:
        window, channels, steps = kernel.window, Channels.of(kernel), _steps(kernel.window)
        scales = fit_scales(kernel, np.full(window.output_channels, _BITS))
        shape = steps, window.output_channels, window.x.output % _SIDE
        arguments = *shape, scales.shift + _BITS if scales else 0, *channels.output_format
        return cls(
            input=kernel.input,
            output=kernel.output,
            window=window,
            table=StagedTable(packed=_pack(channels, scales)),
            padding=np.full(2 * steps, kernel.input_zero_point, np.int8),
            pixels=View.allocate("pixels", DType.UINT32, (_TERMS,)),
            terms=View.allocate("terms", DType.UINT32, (_TERMS, steps, _TILES)),
            sums=View.allocate("sums", DType.UINT32, (_TERMS, 2, _TILES)),
            transform=Assembly(_MACROS, "mcu_winograd_inputs", "mcu_winograd_inputs_t", (steps,)),
            finish=Assembly(_MACROS, "mcu_winograd_outputs", "mcu_winograd_outputs_t", arguments),
        )

    def staging(self) -> Staging:
        return self.table.staging(self.window, _tiles_and_batches(self.window)[1])

    def staged(self) -> Self:
        return replace(self, table=self.table.in_ram())


def _steps(window: Window) -> int:
    """A step is two input channels, and inputs are read in whole words."""
    return 2 * -(-window.input_channels // WORD)


def _tiles_and_batches(window: Window) -> tuple[int, int]:
    height, across = window.y.output, -(-window.x.output // _SIDE)
    calls = (min(window.rows_a_call, height - row) for row in range(0, height, window.rows_a_call))
    tiles = [window.batches * -(-rows // _SIDE) * across for rows in calls]
    return sum(tiles), sum(-(-each // _TILES) for each in tiles)


def _pack(channels: Channels, scales: AffineScales | None) -> NDArray[np.uint32]:
    weights = in_step_order(pad_to(channels.weights, WORD, -1))
    terms = np.einsum("iy,jx,oyxd->oijd", _FILTER_TRANSFORM, _FILTER_TRANSFORM, weights)
    words = np.ascontiguousarray(terms, "<i2").view("<u4")
    starts = -_INPUT_OFFSET * weights.sum(axis=(1, 2, 3)) << _BITS
    ending = starts, channels.multipliers, channels.biases
    if scales:
        ending = starts + scales.starts, scales.multipliers, scales.addends
    endings = np.column_stack([*ending, channels.right_shifts])
    return interleave(np.moveaxis(in_groups(words, 2), 1, -1), in_groups(endings, 2))
