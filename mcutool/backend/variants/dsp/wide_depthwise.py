"""Int16 and uint8 depthwise convolutions, a few channels of one pixel at a time."""

from typing import Generic, Self, TypeVar

from mcutool.backend.variants.dsp.wide_channels import (
    OVER_READ,
    Sums,
    WideChannels,
    WideLayer,
    fits,
)
from mcutool.backend.variants.packing import bytes_to_words, halves_to_words, in_groups, interleave
from mcutool.ir.graph import Array, DType
from mcutool.ir.program import Variant, View
from mcutool.ir.program.kernel import Assembly
from mcutool.ir.program.struct import Fixed, Scratch
from mcutool.ops.conv import Conv, ConvWide, IntegerConvolution
from mcutool.targets.cpu import Feature

_ConvT = TypeVar("_ConvT", bound=IntegerConvolution)


class WideDepthwise(Variant[_ConvT], Generic[_ConvT]):
    needs = Feature.DSP
    over_read = OVER_READ

    layer: WideLayer
    taps: Scratch
    make_pixel: Fixed[Assembly]

    @classmethod
    def cycles(cls, kernel: _ConvT) -> int | None:
        window = kernel.window
        if not kernel.groups == window.input_channels == window.output_channels:
            return None
        channels = WideChannels.of(kernel)
        if channels is None or not _can_assemble(channels):
            return None
        count, taps = channels.weights.shape
        per_group = (10 if channels.sums is Sums.LONG else 16) * taps + 20
        groups = -(-count // channels.sums.group)
        per_pixel = int(60 + groups * per_group + 10 * count)
        return 150 * kernel.row_count + window.output_pixels * per_pixel

    @classmethod
    def of(cls, kernel: _ConvT) -> Self:
        channels = WideChannels.of(kernel)
        assert channels is not None
        taps = channels.weights.shape[1]
        arguments = taps, kernel.input_zero_point, *channels.output_format()
        scales = in_groups(channels.scales(), channels.sums.group)
        return cls(
            layer=WideLayer.of(kernel, interleave(*_operands(channels), scales)),
            taps=View.allocate("taps", DType.UINT32, (taps,)),
            make_pixel=Assembly(
                "kernels/dsp/wide_depthwise.inc",
                "mcu_wide_depthwise_pixel",
                "mcu_wide_depthwise_pixel_t",
                arguments,
            ),
        )


class WideDepthwise32Dsp(WideDepthwise[Conv]):
    source = "kernels/dsp/wide_depthwise.h"
    replaces = Conv


class WideDepthwise64Dsp(WideDepthwise[ConvWide]):
    source = "kernels/dsp/wide_depthwise.h"
    replaces = ConvWide


def _can_assemble(channels: WideChannels) -> bool:
    kernel, weights = channels.kernel, channels.weights
    if kernel.input.dtype is DType.UINT8:
        above_least = weights - weights.min(axis=1, keepdims=True)
        return channels.sums is not Sums.LONG and fits(above_least, DType.UINT8)
    # Padding is skipped, so it cannot stand for a zero point that is folded into the bias.
    weight_type = DType.INT16 if channels.sums is Sums.LONG else DType.INT8
    return kernel.input_zero_point == 0 and fits(weights, weight_type)


def _operands(channels: WideChannels) -> tuple[Array, ...]:
    """The columns of the packed constants that come before the scales."""
    weights = in_groups(channels.weights, channels.sums.group).swapaxes(1, 2)
    if channels.sums is Sums.LONG:
        return (halves_to_words(weights),)
    biases = in_groups(channels.biases, channels.sums.group)
    if channels.kernel.input.dtype is DType.INT16:
        return biases, bytes_to_words(weights)
    least = weights.min(axis=1, keepdims=True)
    even_then_odd = least.reshape(-1, 2, 2).swapaxes(1, 2)
    return biases, halves_to_words(even_then_odd), bytes_to_words(weights - least)
