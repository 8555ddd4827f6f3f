"""Dense layers, where each weight is used once and reading it is most of the work."""

import math
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mcutool.backend.variants.convolution import OWN_CODE_CYCLES, PackedConv, is_dense
from mcutool.backend.variants.dsp.pairs import PairForm, Pairs, in_step_order
from mcutool.backend.variants.dsp.updatable import (
    LOADED_FORMAT,
    USUAL_FORMAT,
    at_worst,
    general_channels,
    headed,
    one_or_either,
)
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
    suits_updates = True

    make_pixel: Fixed[Assembly]

    @classmethod
    def cycles(cls, kernel: Conv) -> int | None:
        window = kernel.window
        if not is_dense(kernel):
            return None
        words, groups = -(-window.input_channels // 4), -(-window.output_channels // _GROUP)
        cycles = OWN_CODE_CYCLES + window.output_pixels * (50 + groups * (28 * words + 55))
        return at_worst(kernel, cycles)

    @classmethod
    def of(cls, kernel: Conv) -> Self:
        packed, form = _packed(kernel, own := Channels.of(kernel))
        loops = [_loop(kernel, form, own.output_format)]
        if kernel.is_updatable:
            general, general_form = _packed(kernel, general_channels(kernel))
            usual = _loop(kernel, PairForm.usual(own.nibbles), USUAL_FORMAT)
            packed = headed(kernel, packed if loops == [usual] else None, general)
            loops = [usual, _loop(kernel, general_form, LOADED_FORMAT)]
        return cls.over(kernel, packed=packed, make_pixel=one_or_either(loops))


def _packed(kernel: Conv, channels: Channels) -> tuple[NDArray[np.uint32], PairForm]:
    steps = in_step_order(pad_to(channels.weights, 4, -1))
    pairs = Pairs.of(channels, steps, _GROUP)
    if (group := _group(kernel.window, pairs.form)) != _GROUP:
        pairs = Pairs.of(channels, steps, group)
    if kernel.requantization.per_channel:
        return pairs.pack(), pairs.form
    scale = interleave(pairs.shifts[0, :1], channels.multipliers[:1])
    return np.hstack([scale, interleave(*pairs.sums)]), pairs.form


def _loop(kernel: Conv, form: PairForm, output_format: tuple[int, ...]) -> Assembly:
    window, group = kernel.window, _group(kernel.window, form)
    shape = window.input_channels, window.output_channels, group, _copies(window, group)
    arguments = *shape, int(kernel.requantization.per_channel), int(form), *output_format
    return Assembly("kernels/dsp/dense.inc", "mcu_dense_pixel", "mcu_dense_pixel_t", arguments)


def _group(window: Window, form: PairForm) -> int:
    return _WIDE_GROUP if form is PairForm.BLENDED and _suits_wide_groups(window) else _GROUP


def _products(window: Window) -> int:
    return window.output_pixels * window.input_channels * window.output_channels


def _suits_wide_groups(window: Window) -> bool:
    fills_them = -window.output_channels % _WIDE_GROUP < _GROUP
    is_whole = window.input_channels % _WIDE_GROUP == 0
    return fills_them and is_whole and _products(window) >= _MANY_PRODUCTS


def _copies(window: Window, group: int) -> int:
    """Of the loop's body. Fetching one into the cache costs about as much as `group` passes."""
    bodies = _products(window) // group**2
    return min(max(math.isqrt(bodies // group), 1), _MOST_COPIES[group])
