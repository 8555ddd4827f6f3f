"""Int16 and uint8 convolutions and dense layers, as a matrix product over up to four pixels."""

from dataclasses import dataclass
from typing import Generic, Self, TypeVar

import numpy as np

from mcutool.backend.variants.dsp.matrix import Rows, tile_steps
from mcutool.backend.variants.dsp.reach import LARGEST_OFFSET
from mcutool.backend.variants.dsp.short_sums import sums_fit_a_word
from mcutool.backend.variants.dsp.wide_channels import (
    OVER_READ,
    Sums,
    WideChannels,
    WideLayer,
    fits,
)
from mcutool.backend.variants.packing import halves_to_words, in_groups, interleave, pad_to
from mcutool.ir.graph import Array, DType
from mcutool.ir.program import Struct, Variant, View
from mcutool.ir.program.kernel import Assembly
from mcutool.ir.program.struct import Fixed, Scratch
from mcutool.ops.conv import Conv, ConvWide, IntegerConvolution
from mcutool.targets.cpu import Feature

_MOST_LANES = 4
_LONGEST_TOTAL = 2**16 - 1
"""How many inputs can be added up in a word, for the weights' zero points to multiply."""

_ConvT = TypeVar("_ConvT", bound=IntegerConvolution)


class WideTile(Struct):
    lanes: Scratch
    pixels: int
    """How many are made together. The last tile of a row may have fewer."""
    lane_length: int
    """The elements from one lane to the next, or 0 where windows are read from the input."""

    @classmethod
    def of(cls, kernel: IntegerConvolution, sums: Sums) -> Self:
        window, steps = kernel.window, tile_steps(kernel.weights.size // kernel.weights.shape[0])
        length = 0 if _lies_in_input(kernel) else 2 * steps
        apart = max(
            _lane_offset(kernel, length), kernel.output.dtype.nbytes(window.output_channels)
        )
        most = min(2 if sums is Sums.LONG else _MOST_LANES, 1 + LARGEST_OFFSET // apart)
        # As few tiles as can be, and of them the narrowest, which takes the least scratch.
        pixels = -(-window.x.output // -(-window.x.output // most))
        lanes = View.allocate("tile", DType.UINT32, (pixels, steps) if length else (1,))
        return cls(lanes=lanes, pixels=pixels, lane_length=length)


def _lane_offset(kernel: IntegerConvolution, lane_length: int) -> int:
    """The bytes from one window of a tile to the next, wherever they lie."""
    return 2 * (lane_length or kernel.window.x.stride * kernel.window.input_channels)


@dataclass(frozen=True)
class _Weights:
    """Weights in the width in which they are packed."""

    values: Array
    bits: int
    zero_points: Array | int = 0

    @classmethod
    def of(cls, channels: WideChannels) -> Self | None:
        weights = channels.weights
        if _can_stay_in_nibbles(channels):
            return cls(weights, 4)
        for dtype in (DType.INT8, DType.INT16) if channels.sums is Sums.LONG else (DType.INT8,):
            if fits(weights, dtype):
                return cls(weights, 8 * dtype.nbytes())
            zero_points = np.clip(dtype.limits[0] - weights.min(axis=1), *DType.INT16.limits)
            centred = weights + zero_points[:, None]
            if fits(centred, dtype) and weights.shape[1] <= _LONGEST_TOTAL:
                return cls(centred, 8 * dtype.nbytes(), zero_points)
        return None

    @property
    def has_offset(self) -> bool:
        return bool(np.any(self.zero_points))

    def paired_steps(self) -> Array:
        """The words of each two channels, as `mcu_wide_multiply` describes them."""
        values = self.values
        if self.bits == 4:
            fours = pad_to(values, 4, 1).reshape(len(values), -1, 2, 2)
            values = (16 * fours[:, :, 0] + (fours[:, :, 1] & 0xF)).reshape(len(values), -1)
        pairs = in_groups(pad_to(values, 2, 1).reshape(len(values), -1, 2), 2)
        if self.bits == 16:
            return halves_to_words(pairs).swapaxes(1, 2)
        return halves_to_words(256 * pairs[:, 0] + (pairs[:, 1] & 0xFF))


def _can_stay_in_nibbles(channels: WideChannels) -> bool:
    """Whether the weights are int4, and sums 16 times too large would still fit in a word."""
    return (
        channels.kernel.weights.dtype is DType.INT4
        and channels.sums is not Sums.LONG
        and fits(channels.weights, DType.INT4)
        and sums_fit_a_word(16 * channels.weights, 16.0 * channels.biases)
    )


class WideConv(Variant[_ConvT], Generic[_ConvT]):
    needs = Feature.DSP
    over_read = OVER_READ

    layer: WideLayer
    tile: WideTile
    gather: Fixed[Assembly]
    multiply_all: Fixed[Assembly]
    multiply_rest: Fixed[Assembly]

    @classmethod
    def cycles(cls, kernel: _ConvT) -> int | None:
        channels = WideChannels.of(kernel) if kernel.groups == 1 else None
        if channels is None or _Weights.of(channels) is None:
            return None
        window, pixels = kernel.window, WideTile.of(kernel, channels.sums).pixels
        count, length = channels.weights.shape
        # Each step loads and unpacks its weights, and then loads and multiplies for each pixel.
        steps = -(-count // 2) * -(-length // 2)
        tiles = -(-window.x.output // pixels)
        products = tiles * (50 + 12 * count + 5 * steps) + window.x.output * steps * 7 // 2
        gathering = 0 if _lies_in_input(kernel) else 25 + 2 * length + 15 * window.y.taps
        row = 150 + products + window.x.output * (gathering + 6 * count)
        return int(kernel.row_count * row)

    @classmethod
    def of(cls, kernel: _ConvT) -> Self:
        channels = WideChannels.of(kernel)
        assert channels is not None
        weights, tile = _Weights.of(channels), WideTile.of(kernel, channels.sums)
        assert weights is not None
        group = channels.sums.group if tile.pixels == 1 and weights.bits > 4 else 2
        scales, blended = in_groups(channels.scales(weights.zero_points), group), False
        if channels.sums is Sums.LONG:
            packed = interleave(weights.paired_steps(), scales)
        elif group == 2:
            biases = in_groups(channels.biases, 2) * (16 if weights.bits == 4 else 1)
            packed = interleave(biases, weights.paired_steps(), scales)
        else:
            largest_input = 255 if kernel.input.dtype is DType.UINT8 else 2**15
            rows = Rows.of(weights.values, DType.INT16, largest_input)
            blended, packed = rows.blended, interleave(*rows.biased(channels.biases), scales)
        packing = group, weights.values.shape[1], weights.bits, int(blended)
        output_format = channels.output_format(weights.has_offset)

        def multiply(lanes: int) -> Assembly:
            offset = _lane_offset(kernel, tile.lane_length) if lanes > 1 else 0
            arguments = lanes, offset, *packing, *output_format
            source = "kernels/dsp/wide_conv.inc"
            return Assembly(source, "mcu_wide_multiply", "mcu_wide_multiply_t", arguments)

        return cls(
            layer=WideLayer.of(kernel, packed),
            tile=tile,
            gather=_gather(kernel),
            multiply_all=multiply(tile.pixels),
            # With no rest, a function of its own would never be called, and still take flash.
            multiply_rest=multiply(kernel.window.x.output % tile.pixels or tile.pixels),
        )


class WideConv32Dsp(WideConv[Conv]):
    source = "kernels/dsp/wide_conv.h"
    replaces = Conv


class WideConv64Dsp(WideConv[ConvWide]):
    source = "kernels/dsp/wide_conv.h"
    replaces = ConvWide


def _lies_in_input(kernel: IntegerConvolution) -> bool:
    """Whether the input already holds each window as a plain int16 array."""
    y, x = kernel.window.y, kernel.window.x
    return (
        kernel.input.dtype is DType.INT16
        and y.taps == 1
        and (x.taps == 1 or x.dilation == 1)
        and not kernel.window.is_padded
    )


def _gather(kernel: IntegerConvolution) -> Assembly:
    source, signature = "kernels/dsp/wide_gather.inc", "mcu_wide_gather_t"
    if _lies_in_input(kernel):
        return Assembly(source, "mcu_wide_locate", signature)
    window, x = kernel.window, kernel.window.x
    arguments = (
        *(kernel.input.dtype.nbytes(), kernel.input_zero_point, window.input_channels),
        *(x.input, x.taps, x.dilation if x.taps > 1 else 1),
        *(int(window.y.is_padded), int(x.is_padded)),
    )
    return Assembly(source, "mcu_wide_gather", signature, arguments)
