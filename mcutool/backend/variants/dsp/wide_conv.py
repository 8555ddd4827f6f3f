"""Int16 and uint8 convolutions and dense layers, as a matrix product over one or two pixels."""

from dataclasses import dataclass
from typing import Generic, Self, TypeVar

import numpy as np

from mcutool.backend.variants.convolution import is_padded
from mcutool.backend.variants.dsp.matrix import Rows, tile_steps
from mcutool.backend.variants.dsp.reach import LARGEST_OFFSET
from mcutool.backend.variants.dsp.wide_channels import (
    OVER_READ,
    Sums,
    WideChannels,
    WideLayer,
    fits,
    halves_to_words,
)
from mcutool.backend.variants.packing import in_groups, interleave, pad_to
from mcutool.ir.graph import Array, DType
from mcutool.ir.program import Struct, Variant, View
from mcutool.ir.program.kernel import Assembly
from mcutool.ir.program.struct import Fixed, Scratch
from mcutool.ops.conv import Conv, ConvWide, IntegerConvolution
from mcutool.targets.cpu import Feature

_LONGEST_TOTAL = 2**16 - 1
"""How many inputs can be added up in a word, for the weights' zero points to multiply."""

_ConvT = TypeVar("_ConvT", bound=IntegerConvolution)


class WideTile(Struct):
    lanes: Scratch
    second_lane: int
    """How many elements after the first it starts."""
    pairs: int
    """How many pairs of pixels a row has. The rest are made singly."""

    @classmethod
    def of(cls, kernel: IntegerConvolution) -> Self:
        window, steps = kernel.window, tile_steps(kernel.weights.size // kernel.weights.shape[0])
        in_input = _lies_in_input(kernel)
        second_lane = window.x.stride * window.input_channels if in_input else 2 * steps
        pairs = window.x.output // 2 if 2 * second_lane <= LARGEST_OFFSET else 0
        shape = (1,) if in_input else (2 if pairs else 1, steps)
        lanes = View.allocate("tile", DType.UINT32, shape)
        return cls(
            lanes=lanes, second_lane=second_lane if pairs and not in_input else 0, pairs=pairs
        )

    def lane_offset(self, kernel: IntegerConvolution) -> int:
        """The bytes from the first window of a pair to the second, wherever they lie."""
        return 2 * (self.second_lane or kernel.window.x.stride * kernel.window.input_channels)


@dataclass(frozen=True)
class _Weights:
    """Weights in the width in which they are packed."""

    values: Array
    nbytes: int
    zero_points: Array | int = 0

    @classmethod
    def of(cls, channels: WideChannels) -> Self | None:
        weights = channels.weights
        for dtype in (DType.INT8, DType.INT16) if channels.sums is Sums.LONG else (DType.INT8,):
            if fits(weights, dtype):
                return cls(weights, dtype.nbytes())
            zero_points = np.clip(dtype.limits[0] - weights.min(axis=1), *DType.INT16.limits)
            centred = weights + zero_points[:, None]
            if fits(centred, dtype) and weights.shape[1] <= _LONGEST_TOTAL:
                return cls(centred, dtype.nbytes(), zero_points)
        return None

    @property
    def has_offset(self) -> bool:
        return bool(np.any(self.zero_points))

    def long_steps(self) -> Array:
        pairs = in_groups(pad_to(self.values, 2, 1).reshape(len(self.values), -1, 2), 2)
        if self.nbytes == 2:
            return halves_to_words(pairs).swapaxes(1, 2)
        return halves_to_words(256 * pairs[:, 0] + (pairs[:, 1] & 0xFF))


class WideConv(Variant[_ConvT], Generic[_ConvT]):
    needs = Feature.DSP
    over_read = OVER_READ

    layer: WideLayer
    tile: WideTile
    gather: Fixed[Assembly]
    multiply_two: Fixed[Assembly]
    multiply_one: Fixed[Assembly]

    @classmethod
    def cycles(cls, kernel: _ConvT) -> int | None:
        channels = WideChannels.of(kernel) if kernel.groups == 1 else None
        if channels is None or _Weights.of(channels) is None:
            return None
        window, pairs = kernel.window, WideTile.of(kernel).pairs
        count, length = channels.weights.shape
        groups = -(-count // channels.sums.group)
        two, one = (7, 5) if channels.sums is Sums.LONG else (11, 8)
        products = groups * length * (two * pairs + one * (window.x.output - 2 * pairs))
        gathering = 0 if _lies_in_input(kernel) else 2 * length + 15 * window.y.taps
        row = products + window.x.output * (70 + gathering + 14 * count)
        return int(window.batches * window.y.output * row)

    @classmethod
    def of(cls, kernel: _ConvT) -> Self:
        channels, tile = WideChannels.of(kernel), WideTile.of(kernel)
        assert channels is not None
        weights = _Weights.of(channels)
        assert weights is not None
        scales = in_groups(channels.scales(weights.zero_points), channels.sums.group)
        if channels.sums is Sums.LONG:
            blended, packed = False, interleave(weights.long_steps(), scales)
        else:
            largest_input = 255 if kernel.input.dtype is DType.UINT8 else 2**15
            rows = Rows.of(weights.values, DType.INT16, largest_input)
            blended, packed = rows.blended, interleave(*rows.biased(channels.biases), scales)
        packing = weights.values.shape[1], weights.nbytes, int(blended)
        output_format = channels.output_format(weights.has_offset)

        def multiply(lanes: int) -> Assembly:
            arguments = lanes, (lanes - 1) * tile.lane_offset(kernel), *packing, *output_format
            source = "kernels/dsp/wide_conv.inc"
            return Assembly(source, "mcu_wide_multiply", "mcu_wide_multiply_t", arguments)

        # A function that is never called would still take flash.
        return cls(
            layer=WideLayer.of(kernel, packed),
            tile=tile,
            gather=_gather(kernel),
            multiply_two=multiply(2 if tile.pairs else 1),
            multiply_one=multiply(1 if kernel.window.x.output > 2 * tile.pairs else 2),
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
        and not (is_padded(y) or is_padded(x))
    )


def _gather(kernel: IntegerConvolution) -> Assembly:
    source, signature = "kernels/dsp/wide_gather.inc", "mcu_wide_gather_t"
    if _lies_in_input(kernel):
        return Assembly(source, "mcu_wide_locate", signature)
    window, x = kernel.window, kernel.window.x
    arguments = (
        *(kernel.input.dtype.nbytes(), kernel.input_zero_point, window.input_channels),
        *(x.input, x.taps, x.dilation if x.taps > 1 else 1),
        *(int(is_padded(window.y)), int(is_padded(x))),
    )
    return Assembly(source, "mcu_wide_gather", signature, arguments)
