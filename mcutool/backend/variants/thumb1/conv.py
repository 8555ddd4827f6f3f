"""Int8 convolutions. Estimates are for a Cortex-M0+ with the one-cycle multiplier."""

from dataclasses import replace
from typing import Self

import numpy as np

from mcutool.backend.variants.convolution import is_dense, is_depthwise, is_mixing
from mcutool.backend.variants.packing import has_nibbles
from mcutool.backend.variants.portable.layer import (
    DrivenConv,
    PackedLayer,
    Packing,
    rows_sharing_jobs,
    source_list,
    tile_of,
    tile_packing,
    tiled_cycles,
    window_inputs,
)
from mcutool.ir.graph import DType
from mcutool.ir.program.kernel import Assembly
from mcutool.ir.program.struct import Fixed, Scratch
from mcutool.ops.conv import Conv
from mcutool.targets.cpu import Feature

_POINTER = DType.UINT32


class ConvThumb1(DrivenConv):
    source = "kernels/thumb1/conv.h"
    needs = Feature.THUMB1

    sources: Scratch
    tile: Scratch
    run: Fixed[Assembly]

    @classmethod
    def cycles(cls, kernel: Conv) -> int | None:
        inputs = window_inputs(kernel)
        return tiled_cycles(kernel, 24 * inputs, 12 * inputs + 160) if is_mixing(kernel) else None

    @classmethod
    def of(cls, kernel: Conv) -> Self:
        packing = tile_packing(kernel)
        lowered = int(np.any(packing.weights(kernel).sum(axis=-1) == 2 * -128))
        packing = replace(packing, step_offset=-lowered)
        layer = PackedLayer.of(kernel, packing, rows_sharing_jobs(kernel.window))
        return cls(
            layer=layer,
            sources=source_list(kernel.window, _POINTER),
            tile=tile_of(layer),
            run=_inner_loop(
                "conv", layer, *_unrolled(packing.steps(kernel), 8), lowered, int(packing.nibbles)
            ),
        )


class DepthwiseThumb1(DrivenConv):
    source = "kernels/thumb1/depthwise.h"
    needs = Feature.THUMB1

    sources: Scratch
    run: Fixed[Assembly]

    @classmethod
    def cycles(cls, kernel: Conv) -> int | None:
        if not is_depthwise(kernel):
            return None
        return tiled_cycles(kernel, 0, 23 * window_inputs(kernel) + 160)

    @classmethod
    def of(cls, kernel: Conv) -> Self:
        window = kernel.window
        layer = PackedLayer.of(kernel, Packing(group=16), rows_sharing_jobs(window))
        multiplies = int(window.output_channels > window.input_channels)
        return cls(
            layer=layer,
            sources=source_list(window, _POINTER),
            run=_inner_loop("depthwise", layer, *_unrolled(window_inputs(kernel), 5), multiplies),
        )


class DenseThumb1(DrivenConv):
    source = "kernels/thumb1/dense.h"
    needs = Feature.THUMB1

    run: Fixed[Assembly]

    @classmethod
    def cycles(cls, kernel: Conv) -> int | None:
        if not is_dense(kernel):
            return None
        inputs, channels = window_inputs(kernel), kernel.window.output_channels
        summing = 6 * inputs + -(-channels // 8) * (30 * inputs + 70)
        return kernel.window.output_pixels * (130 + summing + 60 * channels)

    @classmethod
    def of(cls, kernel: Conv) -> Self:
        bits = 4 if has_nibbles(kernel) else 8
        packing = Packing(group=8, weight_offset=1 << (bits - 1), nibbles=has_nibbles(kernel))
        layer = PackedLayer.of(kernel, packing)
        loop = _inner_loop("dense", layer, *_unrolled(window_inputs(kernel), 4), bits)
        return cls(layer=layer, run=loop)


def _unrolled(count: int, limit: int) -> tuple[int, int]:
    """The copies of a loop's body, and how many of them its first pass skips.

    These depend little on the count, so that layers of many sizes share one function.
    """
    copies = min(count, limit)
    return copies, -count % copies


def _inner_loop(name: str, layer: PackedLayer, *shape: int) -> Assembly:
    to = layer.requantization
    output_format = to.zero_point, to.range.low, to.range.high, int(to.shifts.max() >= 0)
    arguments = *shape, int(to.per_channel), *output_format
    source, macro = f"kernels/thumb1/{name}.inc", f"mcu_thumb1_{name}"
    return Assembly(source, macro, "mcu_inner_loop_t", arguments)
