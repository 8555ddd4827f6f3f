"""3x3 convolutions by Winograd's F(2x2, 3x3), which makes 4 outputs from 16 products, not 36."""

from typing import Self

import numpy as np
from numpy.typing import NDArray

from mcutool.backend.variants.convolution import PackedConv, is_packable
from mcutool.backend.variants.dsp.pairs import in_step_order
from mcutool.backend.variants.packing import Channels, in_groups, interleave, pad_to
from mcutool.ir.graph import DType
from mcutool.ir.program import View
from mcutool.ir.program.buffers import WORD
from mcutool.ir.program.kernel import Assembly
from mcutool.ir.program.struct import Fixed, Int8Table, Scratch
from mcutool.ops.conv import Conv

_MACROS = "kernels/dsp/winograd.inc"
_TERMS = 16
_TILES = 4
"""The number of tiles in a strip."""
_DEPTHS = range(8, 129)
"""Shallower layers gain too little, and deeper ones would take over 16 KB of scratch. Four times a
sum of this many products also fits in int32, which keeps the result exact."""
_MOST_CHANNELS = 2047
"""So that a store reaches a tile's second column, and one addition the next tile."""
_FILTER_TRANSFORM = np.array([[2, 0, 0], [1, 1, 1], [1, -1, 1], [0, 0, 2]])
"""Doubled, to be whole. It applies along both axes, so every sum comes out four times too large."""


class WinogradDsp(PackedConv):
    source = "kernels/dsp/winograd.h"
    is_costly = True
    over_read = WORD - 1

    padding: Int8Table
    """One pixel of the input's zero point."""
    terms: Scratch
    sums: Scratch
    spread_column: Fixed[Assembly]
    make_strip: Fixed[Assembly]

    def rows_at_once(self) -> int:
        return 2

    @classmethod
    def cycles(cls, kernel: Conv) -> int | None:
        window = kernel.window
        if not (
            is_packable(kernel)
            and kernel.groups == 1
            and all((a.taps, a.stride, a.dilation) == (3, 1, 1) for a in (window.y, window.x))
            and window.input_channels in _DEPTHS
            and window.output_channels <= _MOST_CHANNELS
        ):
            return None
        steps, pairs = _steps(kernel), -(-window.output_channels // 2)
        strips = -(-window.y.output // 2) * -(-window.x.output // (2 * _TILES))
        per_pair = _TERMS * (20 * steps + 24) + 2 * _TILES * 80
        return window.batches * strips * (800 + 370 * steps + pairs * per_pair)

    @classmethod
    def of(cls, kernel: Conv) -> Self:
        window, channels, steps = kernel.window, Channels.of(kernel), _steps(kernel)
        shape = steps, window.output_channels, window.x.output % 2
        return cls.over(
            kernel,
            packed=_pack(channels),
            padding=np.full(2 * steps, kernel.input_zero_point, np.int8),
            terms=View.allocate("terms", DType.UINT32, (steps, _TERMS, _TILES)),
            sums=View.allocate("sums", DType.INT32, (_TERMS, 2, _TILES)),
            spread_column=Assembly(
                _MACROS, "mcu_winograd_column", "mcu_winograd_column_t", (steps,)
            ),
            make_strip=Assembly(
                _MACROS,
                "mcu_winograd_strip",
                "mcu_winograd_strip_t",
                (*shape, *channels.output_format),
            ),
        )


def _steps(kernel: Conv) -> int:
    """A step is two input channels, and inputs are read in whole words."""
    return 2 * -(-kernel.window.input_channels // WORD)


def _pack(channels: Channels) -> NDArray[np.uint32]:
    weights = in_step_order(pad_to(channels.weights, WORD, -1))
    terms = np.einsum("iy,jx,oyxd->oijd", _FILTER_TRANSFORM, _FILTER_TRANSFORM, weights)
    words = np.ascontiguousarray(terms, "<i2").view("<u4")
    endings = np.stack([channels.biases, channels.multipliers, channels.right_shifts], axis=1)
    return interleave(np.moveaxis(in_groups(words, 2), 1, -1), in_groups(endings, 2))
