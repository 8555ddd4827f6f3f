"""Depthwise convolutions with very short rows, such as those that slide only along time."""

from dataclasses import dataclass
from typing import Self

from mcutool.graph import DType
from mcutool.ops.conv import Conv
from mcutool.program import View
from mcutool.program.kernel import Assembly
from mcutool.program.struct import Fixed, Scratch
from mcutool.variants.dsp.base import PackedConv, is_packable, line_list, output_pixels
from mcutool.variants.dsp.packing import Channels, bytes_to_words, in_groups, stream_of

_GROUP = 4
"""The channels in one word of input."""


@dataclass(frozen=True, eq=False, kw_only=True)
class NarrowDepthwiseDsp(PackedConv):
    source = "kernels/dsp/narrow_depthwise.h"
    over_read = _GROUP - 1

    lines: Scratch
    taps: Scratch
    make_pixel: Fixed[Assembly]

    @classmethod
    def cycles(cls, kernel: Conv) -> int | None:
        window = kernel.window
        is_one_to_one = kernel.groups == window.input_channels == window.output_channels
        if not is_packable(kernel) or not is_one_to_one:
            return None
        taps, groups = window.y.taps * window.x.taps, -(-window.output_channels // _GROUP)
        return output_pixels(window) * (70 + 25 * taps + groups * (18 * taps + 70))

    @classmethod
    def of(cls, kernel: Conv) -> Self:
        window, channels = kernel.window, Channels.of(kernel)
        weights = in_groups(channels.weights.reshape(window.output_channels, -1), _GROUP)
        arguments = window.output_channels, kernel.input_zero_point, *channels.output_format
        return cls(
            input=kernel.input,
            output=kernel.output,
            window=window,
            stream=stream_of(
                in_groups(channels.biases, _GROUP),
                bytes_to_words(weights.swapaxes(1, 2)),
                bytes_to_words(in_groups(channels.right_shifts, _GROUP)),
                in_groups(channels.multipliers, _GROUP),
            ),
            lines=line_list(window),
            taps=View.allocate("taps", DType.INT32, (window.y.taps * window.x.taps + 1,)),
            make_pixel=Assembly(
                "kernels/dsp/narrow_depthwise.inc",
                "mcu_depthwise_pixel",
                "mcu_depthwise_pixel_t",
                arguments,
            ),
        )
