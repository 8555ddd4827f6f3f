"""Int16 depthwise convolutions, one channel of a strip of pixels at a time."""

from typing import Generic, Self, TypeVar

from mcutool.backend.variants.dsp.reach import LARGEST_OFFSET
from mcutool.backend.variants.dsp.wide_channels import Sums, WideChannels, WideLayer, fits
from mcutool.backend.variants.packing import bytes_to_words, interleave
from mcutool.backend.variants.strips import alike_strips
from mcutool.ir.graph import DType
from mcutool.ir.program import Variant
from mcutool.ir.program.kernel import Assembly
from mcutool.ir.program.struct import Fixed
from mcutool.ops.conv import Conv, ConvWide, IntegerConvolution
from mcutool.ops.window import Window
from mcutool.targets.cpu import Feature

_MOST_PIXELS = 6
_TAPS_AT_ONCE = 4
_MOST_TAPS = 252
"""A load reaches back that far for a line's first weights."""
_MOST_PRODUCTS = 400
"""In one line of all the kinds of strip. It bounds the code."""

_ConvT = TypeVar("_ConvT", bound=IntegerConvolution)


class WideStrips(Variant[_ConvT], Generic[_ConvT]):
    needs = Feature.DSP

    layer: WideLayer
    make_row: Fixed[Assembly]

    @classmethod
    def cycles(cls, kernel: _ConvT) -> int | None:
        window = kernel.window
        applies = (
            kernel.groups == window.input_channels == window.output_channels
            and kernel.input.dtype is DType.INT16
            # Padding is skipped, so it cannot stand for a zero point that is folded into the bias.
            and kernel.input_zero_point == 0
            and (channels := WideChannels.of(kernel)) is not None
            and channels.sums is not Sums.LONG
            and fits(channels.weights, DType.INT8)
        )
        pixels = _best_strip(window) if applies else None
        return kernel.row_count * _row_cycles(window, pixels) if pixels else None

    @classmethod
    def of(cls, kernel: _ConvT) -> Self:
        window, x = kernel.window, kernel.window.x
        channels, pixels = WideChannels.of(kernel), _best_strip(window)
        assert channels is not None
        assert pixels is not None
        weights = bytes_to_words(channels.weights.reshape(-1, window.y.taps, x.taps))
        arguments: tuple[int, ...] = (
            *(pixels, x.input, x.output, x.taps, x.stride, x.dilation, x.padding, window.y.taps),
            *channels.output_format(),
        )
        return cls(
            layer=WideLayer.of(kernel, interleave(channels.biases, weights, channels.scales())),
            make_row=Assembly(
                "kernels/dsp/wide_strips.inc",
                "mcu_wide_strips",
                "mcu_wide_strip_row_t",
                (*arguments, alike_strips(x, pixels)),
            ),
        )


class WideStrips32Dsp(WideStrips[Conv]):
    source = "kernels/dsp/wide_strips.h"
    replaces = Conv


class WideStrips64Dsp(WideStrips[ConvWide]):
    source = "kernels/dsp/wide_strips.h"
    replaces = ConvWide


def _best_strip(window: Window) -> int | None:
    x = window.x

    def is_possible(pixels: int) -> bool:
        reach = 2 * window.input_channels * ((pixels - 1) * x.stride + (x.taps - 1) * x.dilation)
        products = len(alike_strips(x, pixels)) * pixels * x.taps
        return reach <= LARGEST_OFFSET and x.taps <= _MOST_TAPS and products <= _MOST_PRODUCTS

    widths = filter(is_possible, range(1, min(x.output, _MOST_PIXELS) + 1))
    return min(widths, key=lambda pixels: _row_cycles(window, pixels), default=None)


def _row_cycles(window: Window, pixels: int) -> int:
    x = window.x

    def strip(count: int) -> int:
        line = 4 + count * x.taps
        for first in range(0, x.taps, _TAPS_AT_ONCE):
            held = range(min(_TAPS_AT_ONCE, x.taps - first))
            columns = {p * x.stride + tap * x.dilation for p in range(count) for tap in held}
            line += 6 + 3 * len(columns) // 2
        return 22 + 6 * count + window.y.taps * line if count else 0

    whole, rest = divmod(x.output, pixels)
    return 150 + window.output_channels * (whole * strip(pixels) + strip(rest))
