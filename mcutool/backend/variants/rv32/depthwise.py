"""Int8 depthwise convolutions: in strips along a row, or else across the channels of a pixel."""

import functools
import itertools
from dataclasses import dataclass
from typing import Self

from mcutool.backend.variants.convolution import is_depthwise, padding_inputs
from mcutool.backend.variants.packing import bytes_to_words, plain_biases
from mcutool.backend.variants.rv32.filters import (
    FilteredConv,
    Filters,
    channel_blocks,
    flat_weights,
    folded_biases,
    scales,
)
from mcutool.ir.graph import DType
from mcutool.ir.program import View
from mcutool.ir.program.kernel import Assembly
from mcutool.ir.program.struct import Fixed, Int8Table, Scratch
from mcutool.ops.conv import Conv
from mcutool.ops.window import Axis

_MOST_TAPS = 32
"""Along a row, where each takes code."""
_WEIGHTS_AT_ONCE = 5
_PIXEL_CHANNELS = 8


@dataclass(frozen=True)
class _RowStrip:
    pixels: int
    reads: tuple[tuple[int, int], ...]
    """The tap and the input column of each product. Columns count from the strip's first tap."""

    @classmethod
    def of(cls, x: Axis, start: int, stop: int) -> Self:
        origin = start * x.stride - x.padding
        places = itertools.product(range(x.taps), range(stop - start))
        reads = ((tap, pixel * x.stride + tap * x.dilation) for tap, pixel in places)
        return cls(stop - start, tuple(each for each in reads if 0 <= origin + each[1] < x.input))

    @property
    def columns(self) -> tuple[int, ...]:
        return tuple(sorted({column for _, column in self.reads}))

    @property
    def line_cycles(self) -> int:
        loads = {(tap // _WEIGHTS_AT_ONCE, column) for tap, column in self.reads}
        return 5 + 2 * len(loads) + 2 * len(self.reads)


@dataclass(frozen=True)
class _RowStrips:
    first: _RowStrip
    middle: _RowStrip
    last: _RowStrip
    count: int


@functools.lru_cache(maxsize=256)
def _strips(x: Axis) -> _RowStrips | None:
    """A row's cheapest division into strips, of which only the first and the last meet padding."""
    if x.taps > _MOST_TAPS or x.output == 0:
        return None
    most = 12 if x.taps <= 3 else 10
    count = -(-x.output // most)
    size = -(-x.output // count)
    if count == 1:
        whole = _RowStrip.of(x, 0, size)
        return _RowStrips(whole, whole, whole, count) if whole.reads else None
    ends = x.output - (count - 2) * size
    for first in sorted(range(ends - size, size + 1), key=lambda first: abs(2 * first - ends)):
        last = x.output - (ends - first)
        if count == 2 or x.inner.start <= first <= last <= x.inner.stop:
            left, right = _RowStrip.of(x, 0, first), _RowStrip.of(x, last, x.output)
            middle = _RowStrip.of(x, first, first + size) if count > 2 else right
            return _RowStrips(left, middle, right, count) if left.reads and right.reads else None
    return None


class DepthwiseRv32(FilteredConv):
    source = "kernels/rv32/depthwise.h"

    lines: Scratch
    input_zero_point: int
    first_pixels: int
    middle_pixels: int
    first: Fixed[Assembly]
    middle: Fixed[Assembly]
    last: Fixed[Assembly]

    @classmethod
    def cycles(cls, kernel: Conv) -> int | None:
        window, x = kernel.window, kernel.window.x
        if not is_depthwise(kernel) or (strips := _strips(x)) is None:
            return None

        def cost(strip: _RowStrip) -> int:
            lines = window.y.taps * (strip.line_cycles + window.x.taps)
            return 65 + window.output_channels * (17 + lines + 10 * strip.pixels)

        row = cost(strips.first) + (strips.count - 2) * cost(strips.middle) + cost(strips.last)
        return kernel.row_count * (60 + 10 * window.y.taps + row)

    @classmethod
    def of(cls, kernel: Conv) -> Self:
        window, x, depth = kernel.window, kernel.window.x, kernel.window.input_channels
        strips = _strips(x)
        assert strips is not None
        weights = bytes_to_words(flat_weights(kernel))
        filters = Filters.of(kernel, scales(kernel), plain_biases(kernel), weights)
        channels = window.output_channels
        shape = x.taps, x.stride, x.dilation, depth, channels // depth

        def code(strip: _RowStrip) -> Assembly:
            arguments = strip.pixels, *shape, filters.table_bytes // channels, strip.columns
            source = "kernels/rv32/depthwise.inc"
            return Assembly(source, "mcu_rv32_strip", "mcu_rv32_strip_t", arguments)

        return cls.over(
            kernel,
            filters=filters,
            lines=View.allocate("lines", DType.UINT32, (window.y.taps,)),
            input_zero_point=kernel.input_zero_point,
            first_pixels=strips.first.pixels,
            middle_pixels=strips.middle.pixels,
            first=code(strips.first),
            middle=code(strips.middle),
            last=code(strips.last),
        )


class DepthwisePixelRv32(FilteredConv):
    source = "kernels/rv32/depthwise_pixel.h"

    taps: Scratch
    padding: Int8Table
    run: Fixed[Assembly]

    @classmethod
    def cycles(cls, kernel: Conv) -> int | None:
        window, channels = kernel.window, kernel.window.output_channels
        if not is_depthwise(kernel) or channels != window.input_channels:
            return None
        size = min(channels, _PIXEL_CHANNELS)
        block = 12 + 17 * size + window.taps * (5 + 4 * size)
        listing = 15 * window.y.taps + 12 * window.taps
        return window.output_pixels * (110 + listing + -(-channels // size) * block)

    @classmethod
    def of(cls, kernel: Conv) -> Self:
        channels = kernel.window.output_channels
        size = min(channels, _PIXEL_CHANNELS)
        blocks = channel_blocks(channels, size)
        weights = flat_weights(kernel)[blocks].swapaxes(1, 2)
        return cls.over(
            kernel,
            filters=Filters.in_blocks(kernel, blocks, folded_biases(kernel)[blocks], weights),
            taps=View.allocate("taps", DType.UINT32, (kernel.window.taps,)),
            padding=padding_inputs(kernel, channels),
            run=Assembly(
                "kernels/rv32/pixel.inc", "mcu_rv32_depthwise_pixel", "mcu_rv32_taps_t", (size,)
            ),
        )
