"""Depthwise convolutions with a window of 3 by 3, whose weights fit in registers."""

from dataclasses import replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mcutool.backend.variants.convolution import is_depthwise
from mcutool.backend.variants.dsp.reach import LARGEST_OFFSET
from mcutool.backend.variants.dsp.updatable import (
    LOADED_FORMAT,
    USUAL_FORMAT,
    USUAL_ZERO_POINT,
    at_worst,
    headed,
    one_or_either,
)
from mcutool.backend.variants.packing import (
    Channels,
    bytes_to_words,
    has_nibbles,
    interleave,
    nibbles_to_bytes,
)
from mcutool.backend.variants.staging import Stageable, StagedTable, Staging
from mcutool.backend.variants.thresholds import AffineScales, fit_scales, usual_shift
from mcutool.ir.program import Variant
from mcutool.ir.program.kernel import Assembly
from mcutool.ir.program.struct import Fixed, Input, Output
from mcutool.ops.conv import Conv
from mcutool.ops.window import Axis, Window
from mcutool.targets.cpu import Feature

_TAPS = 3
_COPIES = {1: 5, 2: 3}
"""For each stride, how many times a pixel's code may be repeated."""
_PIXELS_TOGETHER = 25
_MOST_ROWS = 5
"""Each row that is made with others keeps an overlapping output a row further from its input."""


class Depthwise3x3Dsp(Variant[Conv], Stageable):
    source = "kernels/dsp/depthwise_3x3.h"
    replaces = Conv
    needs = Feature.DSP
    suits_updates = True

    input: Input
    output: Output
    window: Window
    table: StagedTable
    rows_together: int
    adjacent: bool
    """Whether three adjacent lines of the input always include those that a row needs."""
    make_row: Fixed[Assembly]

    @classmethod
    def cycles(cls, kernel: Conv) -> int | None:
        window, x = kernel.window, kernel.window.x
        if not is_depthwise(kernel) or not _fits(window):
            return None
        pixel = (17 if x.stride == 1 else 24) + (0 if _pitch(window) else 3)
        pixel -= 2 * (not kernel.is_updatable and bool(_scales(kernel)))
        rows, channels = window.output_rows, window.output_channels
        cycles = _passes(window) * (250 + 36 * channels) + rows * channels * (6 + x.output * pixel)
        return at_worst(kernel, cycles)

    @classmethod
    def of(cls, kernel: Conv) -> Self:
        window, channels, scales = kernel.window, Channels.of(kernel), _scales(kernel)
        packed, shift = _pack(channels, scales), scales.shift + _bits(kernel) if scales else 0
        loops = [_loop(kernel, kernel.input_zero_point, shift, channels.output_format)]
        if kernel.is_updatable:
            shift = usual_shift(_bits(kernel)) + _bits(kernel)
            usual = _loop(kernel, USUAL_ZERO_POINT, shift, USUAL_FORMAT)
            packed = headed(kernel, packed if loops == [usual] else None, _pack(channels, None))
            loops = [usual, _loop(kernel, USUAL_ZERO_POINT, 0, LOADED_FORMAT)]
        return cls(
            input=kernel.input,
            output=kernel.output,
            window=window,
            table=StagedTable(packed=packed),
            rows_together=_rows_together(window),
            adjacent=_pitch(window) > 0,
            make_row=one_or_either(loops),
        )

    def rows_at_once(self) -> int:
        return self.rows_together

    def staging(self) -> Staging:
        return self.table.staging(self.window, _passes(self.window))

    def staged(self) -> Self:
        return replace(self, table=self.table.in_ram())


def _loop(kernel: Conv, input_zero_point: int, shift: int, output: tuple[int, ...]) -> Assembly:
    window, x, pitch = kernel.window, kernel.window.x, _pitch(kernel.window)
    arguments = (
        *(x.output, _COPIES[x.stride], x.stride),
        *(x.padding, int(_last_column(x) == x.input), int(window.y.is_padded)),
        *(pitch, pitch * window.y.stride * (_rows_together(window) > 1)),
        *(window.input_channels, window.output_channels, input_zero_point),
        *(int(has_nibbles(kernel)), shift, *output),
    )
    source = "kernels/dsp/depthwise_3x3.inc"
    return Assembly(source, "mcu_depthwise_3x3_row", "mcu_depthwise_3x3_row_t", arguments)


def _bits(kernel: Conv) -> int:
    """How far a weight is shifted up, to lie at the top of a half."""
    return 12 if has_nibbles(kernel) else 8


def _scales(kernel: Conv) -> AffineScales | None:
    bits = np.full(kernel.window.output_channels, _bits(kernel))
    return fit_scales(kernel, bits)


def _rows_together(window: Window) -> int:
    """Short rows share the work of loading each channel's constants."""
    is_whole = window.input_rows_held >= window.batches * window.y.input
    if not (is_whole and _pitch(window) and window.output_channels == window.input_channels):
        return 1
    inner = len(window.y.inner)
    return max(min(_PIXELS_TOGETHER // window.x.output, _MOST_ROWS, window.adjacent_rows, inner), 1)


def _passes(window: Window) -> int:
    """How many times the constants are read."""
    together, inner = _rows_together(window), len(window.y.inner)
    return window.batches * (window.y.output - inner + -(-inner // together))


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


def _pack(channels: Channels, scales: AffineScales | None) -> NDArray[np.uint32]:
    weights, shifts = channels.weights[..., 0], channels.right_shifts
    starts, multipliers = channels.biases, channels.multipliers
    if scales:
        weights, shifts = weights * scales.keeps_weights[:, None, None], np.zeros_like(shifts)
        starts, multipliers = scales.starts, scales.multipliers
    if not channels.nibbles:
        taps = np.insert(weights[..., [0, 2, 1]], 0, shifts[:, np.newaxis], axis=-1)
    elif scales:
        taps = nibbles_to_bytes(np.insert(weights[..., ::-1], 0, 0, -1).reshape(len(weights), -1))
    else:
        lines = np.concatenate([nibbles_to_bytes(weights[..., ::2]), weights[..., 1:2]], axis=-1)
        taps = np.column_stack([lines.reshape(len(lines), -1), shifts])
    packed = interleave(starts, multipliers, bytes_to_words(taps))
    return np.pad(packed, (0, len(packed) // len(weights)))
