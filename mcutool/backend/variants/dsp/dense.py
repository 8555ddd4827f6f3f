"""Dense layers, where each weight is used once and reading it is most of the work."""

import math
from typing import Self

import numpy as np

from mcutool.backend.variants.convolution import PackedConv, is_dense, output_pixels
from mcutool.backend.variants.dsp.pairs import Pairs, in_step_order
from mcutool.backend.variants.packing import Channels, interleave, pad_to
from mcutool.ir.program.kernel import Assembly
from mcutool.ir.program.struct import Fixed
from mcutool.ops.conv import Conv
from mcutool.ops.window import Window

_GROUP = 4
"""The channels that one pass over the input makes."""
_MOST_COPIES = 16
"""Of the code for four inputs. They take 1.2 KB."""


class DenseDsp(PackedConv):
    source = "kernels/dsp/dense.h"

    make_pixel: Fixed[Assembly]

    @classmethod
    def cycles(cls, kernel: Conv) -> int | None:
        window = kernel.window
        if not is_dense(kernel):
            return None
        words, groups = -(-window.input_channels // 4), -(-window.output_channels // _GROUP)
        return output_pixels(window) * (50 + groups * (28 * words + 55))

    @classmethod
    def of(cls, kernel: Conv) -> Self:
        window, channels = kernel.window, Channels.of(kernel)
        pairs = Pairs.of(channels, in_step_order(pad_to(channels.weights, 4, -1)), _GROUP)
        per_channel = kernel.requantization.per_channel
        if per_channel:
            packed = pairs.pack()
        else:
            scale = interleave(pairs.shifts[0], channels.multipliers[:1])
            packed = np.hstack([scale, interleave(*pairs.sums)])
        shape = window.input_channels, _copies(window), window.output_channels
        arguments = *shape, int(per_channel), int(pairs.form), *channels.output_format
        return cls.over(
            kernel,
            packed=packed,
            make_pixel=Assembly(
                "kernels/dsp/dense.inc", "mcu_dense_pixel", "mcu_dense_pixel_t", arguments
            ),
        )


def _copies(window: Window) -> int:
    """Fetching one more copy into the cache costs about as much as four passes of the loop."""
    words = output_pixels(window) * window.input_channels * window.output_channels // (4 * _GROUP)
    return min(max(math.isqrt(words // 4), 1), _MOST_COPIES)
