"""Convolutions in which each output channel reads the input channel of the same number."""

from typing import Self

import numpy as np

from mcutool.backend.variants.convolution import PackedConv, is_depthwise, line_list
from mcutool.backend.variants.mve.packing import LANES, VECTOR, Scales, vectors
from mcutool.backend.variants.packing import Channels, bytes_to_words, in_groups, interleave
from mcutool.ir.graph import Array, DType
from mcutool.ir.program import View
from mcutool.ir.program.kernel import Assembly
from mcutool.ir.program.struct import Fixed, Int8Table, Scratch
from mcutool.ops.conv import Conv
from mcutool.ops.window import Window
from mcutool.targets.cpu import Feature


class DepthwiseMve(PackedConv):
    source = "kernels/mve/depthwise.h"
    needs = Feature.MVE
    over_read = VECTOR - 1

    zero_points: Int8Table
    """A vector of the input's, which is what padding reads as."""
    first_inner: int
    inner_pixels: int
    """How many pixels from `first_inner` on make one segment."""
    lines: Scratch
    taps: Scratch
    make_segment: Fixed[Assembly]

    @classmethod
    def cycles(cls, kernel: Conv) -> int | None:
        window = kernel.window
        if not is_depthwise(kernel) or window.output_channels != window.input_channels:
            return None
        taps, inner = window.y.taps * window.x.taps, len(window.x.inner)
        edges = window.x.output - inner
        periods = edges + -(-inner // _pixels_in_period(window))
        listing = 50 + 15 * window.y.taps + (edges + 1) * (70 + 10 * taps)
        multiplying = periods * vectors(window.output_channels) * (16 * taps + 60)
        return window.output_rows * (listing + multiplying)

    @classmethod
    def of(cls, kernel: Conv) -> Self:
        window, channels, scales = kernel.window, Channels.of(kernel), Scales.of(kernel)
        depth, pixels = window.output_channels, _pixels_in_period(window)
        weights = channels.weights.swapaxes(1, 2).reshape(depth, -1)
        taps, inner = weights.shape[1], window.x.inner

        by_lane = in_groups(np.tile(np.arange(depth), pixels), VECTOR)
        by_sum = by_lane.reshape(-1, LANES, VECTOR // LANES).swapaxes(1, 2)
        packed = interleave(
            channels.biases[by_sum],
            bytes_to_words(weights[by_lane].swapaxes(1, 2)),
            scales.by_vector(by_sum.reshape(-1, LANES)).reshape(len(by_lane), -1),
        )
        arguments = (
            *(taps, int(_can_pair(weights))),
            *(pixels * depth, pixels * depth * window.x.stride, int(pixels > 1)),
            *scales.output_format,
        )
        return cls.over(
            kernel,
            packed=packed,
            zero_points=np.full(VECTOR, kernel.input_zero_point, np.int8),
            first_inner=inner.start,
            inner_pixels=max(len(inner), 1),
            lines=line_list(window),
            taps=View.allocate("taps", DType.UINT32, (taps, 2)),
            make_segment=Assembly(
                "kernels/mve/depthwise.inc",
                "mcu_mve_depthwise_segment",
                "mcu_mve_depthwise_segment_t",
                arguments,
            ),
        )


def _pixels_in_period(window: Window) -> int:
    """Pixels of few channels share a vector, if their inputs are adjacent as their outputs are."""
    return max(VECTOR // window.output_channels, 1) if window.x.stride == 1 else 1


def _can_pair(weights: Array) -> bool:
    """Whether each two taps' products add up within int16. Only two weights of -128 do not."""
    return not np.any(weights[:, :-1:2] + weights[:, 1::2] == -256)
