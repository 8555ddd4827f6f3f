"""Depthwise convolutions with a window of 3 by 3, whose weights fit in registers."""

from typing import Self

import numpy as np
from numpy.typing import NDArray

from mcutool.backend.variants.convolution import PackedConv, is_depthwise, is_padded
from mcutool.backend.variants.dsp.reach import LARGEST_OFFSET
from mcutool.backend.variants.packing import Channels, bytes_to_words, interleave, nibbles_to_bytes
from mcutool.ir.program.kernel import Assembly
from mcutool.ir.program.struct import Fixed
from mcutool.ops.conv import Conv
from mcutool.ops.window import Axis, Window

_TAPS = 3
_COPIES = {1: 5, 2: 3}
"""For each stride, how many times a pixel's code may be repeated."""


class Depthwise3x3Dsp(PackedConv):
    source = "kernels/dsp/depthwise_3x3.h"

    adjacent: bool
    """Whether three adjacent lines of the input always include those that a row needs."""
    make_row: Fixed[Assembly]

    @classmethod
    def cycles(cls, kernel: Conv) -> int | None:
        window, x = kernel.window, kernel.window.x
        if not is_depthwise(kernel) or not _fits(window):
            return None
        pixel = (17 if x.stride == 1 else 24) + (0 if _pitch(window) else 3)
        row = 250 + window.output_channels * (42 + x.output * pixel)
        return window.batches * window.y.output * row

    @classmethod
    def of(cls, kernel: Conv) -> Self:
        window, x, channels = kernel.window, kernel.window.x, Channels.of(kernel)
        arguments = (
            *(x.output, _COPIES[x.stride], x.stride),
            *(x.padding, int(_last_column(x) == x.input), int(is_padded(window.y))),
            *(_pitch(window), window.input_channels, window.output_channels),
            *(kernel.input_zero_point, int(channels.nibbles), *channels.output_format),
        )
        return cls.over(
            kernel,
            packed=_pack(channels),
            adjacent=_pitch(window) > 0,
            make_row=Assembly(
                "kernels/dsp/depthwise_3x3.inc",
                "mcu_depthwise_3x3_row",
                "mcu_depthwise_3x3_row_t",
                arguments,
            ),
        )


def _last_column(x: Axis) -> int:
    return (x.output - 1) * x.stride + _TAPS - 1 - x.padding


def _fits(window: Window) -> bool:
    """Whether the window is 3 by 3, and reaches at most one column past each end of a row."""
    x = window.x
    return (
        window.y.taps == x.taps == _TAPS
        and x.stride in _COPIES
        and x.dilation == 1
        and x.padding <= 1
        and _last_column(x) <= x.input
        and window.output_channels <= LARGEST_OFFSET
    )


def _pitch(window: Window) -> int:
    """The bytes from line to line if one pointer can reach all three, and otherwise 0."""
    held, pitch = window.input_rows_held, window.x.input * window.input_channels
    never_splits = held == _TAPS or held >= max(window.batches * window.y.input, _TAPS)
    return pitch if never_splits and window.y.dilation == 1 and 2 * pitch <= LARGEST_OFFSET else 0


def _pack(channels: Channels) -> NDArray[np.uint32]:
    weights, shifts = channels.weights[..., [0, 2, 1], 0], channels.right_shifts
    if channels.nibbles:
        lines = np.concatenate([nibbles_to_bytes(weights[..., :2]), weights[..., 2:]], axis=-1)
        taps = np.column_stack([lines.reshape(len(lines), -1), shifts])
    else:
        taps = np.insert(weights, 0, shifts[:, np.newaxis], axis=-1)
    packed = interleave(channels.biases, channels.multipliers, bytes_to_words(taps))
    return np.pad(packed, (0, len(packed) // len(weights)))
