"""Int8 convolutions in C. Estimates are for a Cortex-M0+, where the assembly must beat them."""

from dataclasses import replace
from typing import Self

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
from mcutool.ir.program.struct import Fixed, Scratch
from mcutool.ops.conv import Conv
from mcutool.targets.cpu import Feature

_POINTER = DType.INT64
"""Wide enough for a host."""


class ConvPortable(DrivenConv):
    source = "kernels/portable/conv.h"
    suits_updates = True
    needs = Feature.NONE

    sources: Scratch
    tile: Scratch
    nibbles: Fixed[bool]

    @classmethod
    def cycles(cls, kernel: Conv) -> int | None:
        inputs = window_inputs(kernel)
        return tiled_cycles(kernel, 30 * inputs, 20 * inputs + 400) if is_mixing(kernel) else None

    @classmethod
    def of(cls, kernel: Conv) -> Self:
        packing = replace(tile_packing(kernel), step_offset=0x7FFF)
        layer = PackedLayer.of(kernel, packing, rows_sharing_jobs(kernel.window))
        return cls(
            layer=layer,
            sources=source_list(kernel.window, _POINTER),
            tile=tile_of(layer),
            nibbles=packing.nibbles,
        )


class DepthwisePortable(DrivenConv):
    source = "kernels/portable/depthwise.h"
    suits_updates = True
    needs = Feature.NONE

    sources: Scratch

    @classmethod
    def cycles(cls, kernel: Conv) -> int | None:
        if not is_depthwise(kernel):
            return None
        return tiled_cycles(kernel, 0, 36 * window_inputs(kernel) + 400)

    @classmethod
    def of(cls, kernel: Conv) -> Self:
        layer = PackedLayer.of(kernel, Packing(group=16), rows_sharing_jobs(kernel.window))
        return cls(layer=layer, sources=source_list(kernel.window, _POINTER))


class DensePortable(DrivenConv):
    source = "kernels/portable/dense.h"
    suits_updates = True
    needs = Feature.NONE

    nibbles: Fixed[bool]

    @classmethod
    def cycles(cls, kernel: Conv) -> int | None:
        if not is_dense(kernel):
            return None
        groups = -(-kernel.window.output_channels // 4)
        return kernel.window.output_pixels * (80 + groups * (28 * window_inputs(kernel) + 640))

    @classmethod
    def of(cls, kernel: Conv) -> Self:
        packing = Packing(group=4, nibbles=has_nibbles(kernel))
        return cls(layer=PackedLayer.of(kernel, packing), nibbles=packing.nibbles)
