"""Depthwise convolutions with very short rows, such as those that slide only along time."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mcutool.backend.variants.convolution import PackedConv, is_depthwise
from mcutool.backend.variants.dsp.pairs import in_step_order
from mcutool.backend.variants.dsp.taps import Taps
from mcutool.backend.variants.dsp.updatable import (
    at_worst,
    one_or_either,
    with_formats,
)
from mcutool.backend.variants.packing import Channels, bytes_to_words, interleave, pad_to
from mcutool.ir.graph import DType
from mcutool.ir.program import View
from mcutool.ir.program.buffers import WORD
from mcutool.ir.program.kernel import Assembly
from mcutool.ir.program.struct import Fixed, Learned, Scratch
from mcutool.ops.conv import Conv
from mcutool.ops.window import Window

_TALLEST = 4
"""The most pixels made together."""


class DepthwiseColumnDsp(PackedConv):
    source = "kernels/dsp/depthwise_column.h"
    suits_updates = True

    pixels: int
    slides: bool
    four_zero_points: Learned[int]
    padding_words: int
    list: Scratch
    padding: Scratch
    """One pixel of zero points, if the layer has padding."""
    make_column: Fixed[Assembly]

    def rows_at_once(self) -> int:
        return self.pixels

    @classmethod
    def cycles(cls, kernel: Conv) -> int | None:
        window = kernel.window
        if not is_depthwise(kernel) or window.output_channels != window.input_channels:
            return None
        return at_worst(kernel, _Column.fastest(window).cycles)

    @classmethod
    def of(cls, kernel: Conv) -> Self:
        window, channels = kernel.window, Channels.of(kernel)
        column, taps = _Column.fastest(window), _taps(channels)
        shape = column.pixels, int(column.slides), column.taps, taps.shift_bytes
        padding_words = -(-window.input_channels // WORD) if window.is_padded else 0
        words = interleave(channels.biases[::-1], taps.words[::-1], channels.multipliers[::-1])
        packed, formats = with_formats(kernel, words, pads_in_code=False)
        macro = "kernels/dsp/depthwise_column.inc", "mcu_depthwise_column", "mcu_depthwise_column_t"
        loops = [Assembly(*macro, (*shape, *output)) for _, output in formats]
        return cls.over(
            kernel,
            packed=packed,
            pixels=column.pixels,
            slides=column.slides,
            four_zero_points=np.full(WORD, kernel.input_zero_point, np.int8).view(np.int32).item(),
            padding_words=padding_words,
            list=View.allocate("list", DType.UINT32, (column.inputs + column.pixels,)),
            padding=View.allocate("padding", DType.UINT32, (max(padding_words, 1),)),
            make_column=one_or_either(loops, table_argument=1),
        )


@dataclass(frozen=True)
class _Column:
    """Output pixels, one above another, that are made together."""

    window: Window
    pixels: int

    @classmethod
    def fastest(cls, window: Window) -> Self:
        return min(cls(window, 1), cls(window, _TALLEST), key=lambda column: column.cycles)

    @property
    def taps(self) -> int:
        return self.window.y.taps * self.window.x.taps

    @property
    def slides(self) -> bool:
        """Whether each pixel's tap is the next tap of the pixel above."""
        y, x = self.window.y, self.window.x
        return self.pixels == _TALLEST and x.taps == 1 and y.stride == y.dilation

    @property
    def inputs(self) -> int:
        return self.taps + self.pixels - 1 if self.slides else self.taps * self.pixels

    @property
    def cycles(self) -> int:
        """The estimate for the whole layer."""
        window = self.window
        tap = 7 if self.slides else 16 if self.pixels > 1 else 5
        channel = 20 + 9 * self.pixels + tap * self.taps
        groups = -(-window.y.output // min(self.pixels, window.adjacent_rows))
        column = 250 + 45 * self.inputs + window.output_channels * channel
        return window.batches * groups * window.x.output * column


def _taps(channels: Channels) -> Taps:
    weights = channels.weights.reshape(len(channels.weights), -1)
    as_bytes = np.pad(weights, [(0, 0), (0, WORD - weights.shape[1] % WORD)])
    as_bytes[:, -1] = channels.right_shifts
    fours = in_step_order(pad_to(weights, WORD, -1))
    return Taps.smaller(channels, fours, bytes_to_words(in_step_order(as_bytes)))
