"""Float convolutions of every kind: dense, depthwise, grouped and plain."""

from typing import Self

from mcutool.backend.variants.fpu.tiling import WEIGHT_CYCLES, best_tiling
from mcutool.ir.graph import DType
from mcutool.ir.program import Variant, View
from mcutool.ir.program.kernel import Assembly
from mcutool.ir.program.struct import Fixed, Scratch
from mcutool.ops.conv import ConvFloat
from mcutool.targets.cpu import Feature


class ConvFpu(Variant[ConvFloat]):
    source = "kernels/fpu/conv.h"
    suits_updates = True
    replaces = ConvFloat
    needs = Feature.FPU

    kernel: ConvFloat
    """The kernel unchanged, which a build without the FPU runs instead."""
    lines: Scratch
    make_row: Fixed[Assembly]

    @classmethod
    def cycles(cls, kernel: ConvFloat) -> int | None:
        is_supported = (
            kernel.weights.dtype in WEIGHT_CYCLES
            and kernel.weight_zero_points is None
            and min(kernel.input.size, kernel.output.size) > 0
        )
        tiling = best_tiling(kernel) if is_supported else None
        return None if tiling is None else tiling.cycles

    @classmethod
    def of(cls, kernel: ConvFloat) -> Self:
        window, x, tiling = kernel.window, kernel.window.x, best_tiling(kernel)
        assert tiling is not None
        arguments = (
            *(tiling.pixels, tiling.channels, tiling.taps_at_once, tiling.unroll),
            *(x.input, x.output, x.taps, x.stride, x.dilation, x.padding, window.y.taps),
            *(window.input_channels, window.output_channels, kernel.groups),
            kernel.weights.dtype.nbytes(),
            0 if kernel.weight_scales is None else 1 + kernel.scale_per_channel,
            int(kernel.bias is not None),
            tiling.runs,
        )
        return cls(
            kernel=kernel,
            lines=View.allocate("lines", DType.UINT32, (window.y.taps + 1,)),
            make_row=Assembly("kernels/fpu/conv.inc", "mcu_fpu_row", "mcu_fpu_row_t", arguments),
        )
