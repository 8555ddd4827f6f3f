"""Convolutions that mix all their input channels, as a matrix product over tiles of pixels."""

from dataclasses import dataclass
from typing import Self

from mcutool.graph import DType
from mcutool.ops.conv import Conv
from mcutool.ops.window import Window
from mcutool.program import View
from mcutool.program.buffers import WORD
from mcutool.program.kernel import Assembly
from mcutool.program.struct import Fixed, Scratch
from mcutool.variants.dsp.base import (
    LARGEST_OFFSET,
    PackedConv,
    is_packable,
    is_padded,
    line_list,
    output_pixels,
)
from mcutool.variants.dsp.packing import Channels, Pairs, in_step_order, pad_to

_MACROS = "kernels/dsp/conv.inc"
_TILE_PIXELS = 4


@dataclass(frozen=True, eq=False, kw_only=True)
class ConvDsp(PackedConv):
    source = "kernels/dsp/conv.h"

    input_zero_point: int
    run_length: int
    lines: Scratch
    tile: Scratch
    edge: Scratch
    """For a padded copy of part of one input line."""
    widen: Fixed[Assembly]
    multiply_tile: Fixed[Assembly]
    multiply_pixel: Fixed[Assembly]

    @classmethod
    def cycles(cls, kernel: Conv) -> int | None:
        window = kernel.window
        last_store = (_TILE_PIXELS - 1) * window.output_channels
        if not is_packable(kernel) or kernel.groups > 1 or last_store > LARGEST_OFFSET:
            return None
        runs, length = _runs(window)
        steps, pairs = runs * -(-length // 2), -(-window.output_channels // 2)
        tiles, rest = divmod(output_pixels(window), _TILE_PIXELS)
        gathering = output_pixels(window) * (20 * runs + 3 * steps)
        return gathering + pairs * (tiles * (18 * steps + 75) + rest * (9 * steps + 40))

    @classmethod
    def of(cls, kernel: Conv) -> Self:
        window, channels = kernel.window, Channels.of(kernel)
        runs, length = _runs(window)
        # Runs are gathered down the window, and then across it.
        by_line = channels.weights.reshape(window.output_channels, window.y.taps, -1, length)
        pairs = Pairs.of(channels, pad_to(in_step_order(by_line.swapaxes(1, 2)), 2, -1), group=2)
        steps = runs * -(-length // 2)

        def multiply(pixels: int) -> Assembly:
            shape = pixels, steps, window.output_channels
            arguments = *shape, int(pairs.blended), *channels.output_format
            return Assembly(_MACROS, "mcu_conv_multiply", "mcu_conv_multiply_t", arguments)

        return cls(
            input=kernel.input,
            output=kernel.output,
            window=window,
            stream=pairs.stream(),
            input_zero_point=kernel.input_zero_point,
            run_length=length,
            lines=line_list(window),
            tile=View.allocate("tile", DType.UINT32, (steps, _TILE_PIXELS)),
            edge=View.allocate("edge", DType.UINT32, (-(-_edge_bytes(window) // WORD),)),
            widen=Assembly(_MACROS, "mcu_conv_widen", "mcu_conv_widen_t", (length,)),
            multiply_tile=multiply(_TILE_PIXELS),
            multiply_pixel=multiply(1),
        )


def _runs(window: Window) -> tuple[int, int]:
    """How many runs of adjacent inputs make up a window, and how long each is."""
    if window.x.dilation == 1:
        return window.y.taps, window.x.taps * window.input_channels
    return window.y.taps * window.x.taps, window.input_channels


def _edge_bytes(window: Window) -> int:
    """One run for a line of padding, and a tile's worth of them at the end of a line."""
    _, length = _runs(window)
    if is_padded(window.x):
        pixels = min(_TILE_PIXELS, window.x.output)
        return (pixels - 1) * window.x.stride * window.input_channels + length
    return length if is_padded(window.y) else 1
