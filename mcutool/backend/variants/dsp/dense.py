"""Dense layers, where each weight is used once and reading it is most of the work."""

import math
from typing import Self

import numpy as np

from mcutool.backend.variants.convolution import (
    OWN_CODE_CYCLES,
    PackedConv,
    is_dense,
    output_pixels,
)
from mcutool.backend.variants.dsp.pairs import PairForm, Pairs, in_step_order
from mcutool.backend.variants.packing import Channels, interleave, pad_to
from mcutool.ir.program.kernel import Assembly
from mcutool.ir.program.struct import Fixed
from mcutool.ops.conv import Conv
from mcutool.ops.window import Window

_GROUP = 4
"""The channels that one pass over the input makes."""
_WIDE_GROUP = 8
_MANY_PRODUCTS = 4096
"""From here on, wide groups save more than their larger code costs."""
_MOST_COPIES = {_GROUP: 8, _WIDE_GROUP: 5}


class DenseDsp(PackedConv):
    source = "kernels/dsp/dense.h"

    make_pixel: Fixed[Assembly]

    @classmethod
    def cycles(cls, kernel: Conv) -> int | None:
        window = kernel.window
        if not is_dense(kernel):
            return None
        words, groups = -(-window.input_channels // 4), -(-window.output_channels // _GROUP)
        return OWN_CODE_CYCLES + output_pixels(window) * (50 + groups * (28 * words + 55))

    @classmethod
    def of(cls, kernel: Conv) -> Self:
        window, channels = kernel.window, Channels.of(kernel)
        steps = in_step_order(pad_to(channels.weights, 4, -1))
        pairs, group = Pairs.of(channels, steps, _GROUP), _GROUP
        if pairs.form is PairForm.BLENDED and _suits_wide_groups(window):
            pairs, group = Pairs.of(channels, steps, _WIDE_GROUP), _WIDE_GROUP
        per_channel = kernel.requantization.per_channel
        if per_channel:
            packed = pairs.pack()
        else:
            scale = interleave(pairs.shifts[0, :1], channels.multipliers[:1])
            packed = np.hstack([scale, interleave(*pairs.sums)])
        shape = window.input_channels, window.output_channels, group, _copies(window, group)
        arguments = *shape, int(per_channel), int(pairs.form), *channels.output_format
        return cls.over(
            kernel,
            packed=packed,
            make_pixel=Assembly(
                "kernels/dsp/dense.inc", "mcu_dense_pixel", "mcu_dense_pixel_t", arguments
            ),
        )


def _products(window: Window) -> int:
    return output_pixels(window) * window.input_channels * window.output_channels


def _suits_wide_groups(window: Window) -> bool:
    fills_them = -window.output_channels % _WIDE_GROUP < _GROUP
    is_whole = window.input_channels % _WIDE_GROUP == 0
    return fills_them and is_whole and _products(window) >= _MANY_PRODUCTS


def _copies(window: Window, group: int) -> int:
    """Of the loop's body. Fetching one into the cache costs about as much as `group` passes."""
    bodies = _products(window) // group**2
    return min(max(math.isqrt(bodies // group), 1), _MOST_COPIES[group])
