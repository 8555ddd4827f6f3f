"""Float convolutions of every kind: dense, depthwise, grouped and plain."""

from typing import Self

from mcutool.backend.variants.float_clamp import FloatClamp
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
    line_floats: int
    row_floats: int
    line_weight_bytes: int
    """From one vertical tap of a filter to the next."""
    image_weight_bytes: int
    """From one image's weights to the next's, if each has its own."""
    is_one_row: Fixed[bool]
    make_row: Fixed[Assembly]

    @classmethod
    def cycles(cls, kernel: ConvFloat) -> int | None:
        is_supported = (
            kernel.weights.dtype in WEIGHT_CYCLES
            and kernel.weight_zero_points is None
            and min(kernel.input.size, kernel.output.size) > 0
        )
        tiling = best_tiling(kernel) if is_supported else None
        return None if tiling is None else kernel.row_count * tiling.row_cycles

    @classmethod
    def of(cls, kernel: ConvFloat) -> Self:
        window, x, tiling = kernel.window, kernel.window.x, best_tiling(kernel)
        assert tiling is not None
        is_one_line = window.y.taps == 1 and not window.y.is_padded
        is_one_row = is_one_line and kernel.row_count == 1
        line_weight_bytes = kernel.weights.dtype.nbytes(x.taps * kernel.weights.shape[3])
        set_bytes = window.output_channels * window.y.taps * line_weight_bytes
        arguments = (
            *(tiling.pixels, tiling.channels, tiling.taps_at_once, tiling.unroll),
            *(x.input, x.output, x.taps, x.stride, x.dilation, x.padding, window.y.taps),
            *(window.input_channels, window.output_channels, kernel.groups),
            kernel.weights.dtype.nbytes(),
            0 if kernel.weight_scales is None else 1 + kernel.scale_per_channel,
            int(kernel.bias is not None),
            list(FloatClamp).index(FloatClamp.of(kernel.range)),
            int(is_one_line),
            tiling.runs,
        )
        return cls(
            kernel=kernel,
            lines=View.allocate("lines", DType.UINT32, (0 if is_one_row else window.y.taps + 1,)),
            line_floats=x.input * window.input_channels,
            row_floats=x.output * window.output_channels,
            line_weight_bytes=line_weight_bytes,
            image_weight_bytes=set_bytes if kernel.weights_per_image else 0,
            is_one_row=is_one_row,
            make_row=Assembly("kernels/fpu/conv.inc", "mcu_fpu_row", "mcu_fpu_row_t", arguments),
        )
