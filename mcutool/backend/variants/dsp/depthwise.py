"""Convolutions in which each output channel reads one input channel."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mcutool.backend.variants.convolution import PackedConv, is_depthwise, line_list
from mcutool.backend.variants.dsp.reach import LARGEST_OFFSET
from mcutool.backend.variants.dsp.taps import Taps
from mcutool.backend.variants.dsp.updatable import (
    at_worst,
    one_or_either,
    with_formats,
)
from mcutool.backend.variants.packing import Channels, bytes_to_words, interleave, pad_to
from mcutool.ir.program.buffers import WORD
from mcutool.ir.program.kernel import Assembly
from mcutool.ir.program.struct import Fixed, Scratch
from mcutool.ops.conv import Conv
from mcutool.ops.window import Axis, Window

_WIDEST_STRIP = 6
"""Each pixel of a strip takes a register."""
_MOST_EDGE_STRIPS = 16
"""Each has code of its own, so this bounds the flash that a layer takes."""
_MOST_CHANNELS = 2**16 - 1


class DepthwiseDsp(PackedConv):
    source = "kernels/dsp/depthwise.h"
    suits_updates = True

    lines: Scratch
    make_row: Fixed[Assembly]

    @classmethod
    def cycles(cls, kernel: Conv) -> int | None:
        window = kernel.window
        if not is_depthwise(kernel):
            return None
        strips = _fastest_strips(window)
        if strips is None:
            return None
        lines = window.output_rows * window.output_channels
        return at_worst(kernel, lines * strips.cycles(window))

    @classmethod
    def of(cls, kernel: Conv) -> Self:
        window, x, channels = kernel.window, kernel.window.x, Channels.of(kernel)
        strips = _fastest_strips(window)
        assert strips is not None
        taps = _taps(channels)
        arguments = (
            *(strips.pixels, strips.left, strips.inner, strips.right),
            *(x.input, x.output, x.taps, x.stride, x.dilation, x.padding, int(window.y.is_padded)),
            *(window.input_channels, window.output_channels),
        )
        words = interleave(channels.biases, taps.words, channels.multipliers)
        packed, formats = with_formats(kernel, words, pads_in_code=True)
        macro = "kernels/dsp/depthwise.inc", "mcu_depthwise_row", "mcu_depthwise_row_t"
        loops = [
            Assembly(*macro, (*arguments, zero, taps.shift_bytes, *to)) for zero, to in formats
        ]
        return cls.over(
            kernel, packed=packed, lines=line_list(window), make_row=one_or_either(loops)
        )


@dataclass(frozen=True)
class _Strips:
    """An output row cut into strips. The inner ones are whole, and clear of the padding."""

    pixels: int
    left: int
    inner: int
    right: int

    @classmethod
    def of(cls, x: Axis, pixels: int) -> Self:
        whole, pitch = x.output // pixels, pixels * x.stride
        left = min(-(-max(x.padding, 0) // pitch), whole)
        inside = (x.input + x.padding - 1 - _reach(x, pixels)) // pitch + 1
        inner = max(min(inside, whole) - left, 0)
        return cls(pixels, left, inner, -(-x.output // pixels) - left - inner)

    def can_assemble(self, window: Window) -> bool:
        return (
            _reach(window.x, self.pixels) * window.input_channels <= LARGEST_OFFSET
            and (self.pixels - 1) * window.output_channels <= LARGEST_OFFSET
            and window.output_channels <= _MOST_CHANNELS
            and self.left + self.right <= _MOST_EDGE_STRIPS
        )

    def cycles(self, window: Window) -> int:
        """The estimate for one channel of one row."""
        x, count = window.x, self.left + self.inner + self.right
        loads = {p * x.stride + t * x.dilation for p in range(self.pixels) for t in range(x.taps)}
        per_line = count * (13 + 3 * len(loads) // 2) + x.output * x.taps
        return window.y.taps * per_line + 26 * count + 6 * x.output


def _reach(x: Axis, pixels: int) -> int:
    """The columns from a strip's first input to its last."""
    return (pixels - 1) * x.stride + (x.taps - 1) * x.dilation


def _fastest_strips(window: Window) -> _Strips | None:
    cuts = (_Strips.of(window.x, pixels) for pixels in range(1, _WIDEST_STRIP + 1))
    possible = (strips for strips in cuts if strips.can_assemble(window))
    return min(possible, key=lambda strips: strips.cycles(window), default=None)


def _taps(channels: Channels) -> Taps:
    lines = channels.weights[..., 0]
    fours = pad_to(lines, WORD, -1)
    as_bytes = fours.reshape(len(lines), -1).copy()
    if fours.shape == lines.shape:
        as_bytes = np.column_stack([as_bytes, channels.right_shifts])
    else:
        as_bytes[:, -1] = channels.right_shifts
    return Taps.smaller(channels, fours, bytes_to_words(as_bytes))
