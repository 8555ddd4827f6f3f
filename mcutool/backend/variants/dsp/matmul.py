"""Products of two 8-bit matrices that are both computed, as attention has them."""

from typing import Self

from mcutool.backend.variants.convolution import is_dense, output_pixels
from mcutool.backend.variants.dsp.elements import element_format
from mcutool.backend.variants.dsp.reach import LARGEST_OFFSET
from mcutool.backend.variants.matrix_product import is_matrix_product
from mcutool.ir.graph import DType
from mcutool.ir.program import Variant
from mcutool.ir.program.kernel import Assembly
from mcutool.ir.program.struct import Fixed, Input, Output
from mcutool.ops.conv import Conv
from mcutool.ops.window import Window
from mcutool.targets.cpu import Feature

_CHANNELS_AT_ONCE = 4


class MatmulDsp(Variant[Conv]):
    source = "kernels/dsp/matmul.h"
    replaces = Conv
    needs = Feature.DSP

    input: Input
    weights: Input
    output: Output
    window: Window
    weights_per_image: bool
    make_row: Fixed[Assembly]

    @classmethod
    def cycles(cls, kernel: Conv) -> int | None:
        window, dtype = kernel.window, kernel.input.dtype
        applies = (
            is_matrix_product(kernel)
            and not is_dense(kernel)
            and dtype in (DType.INT8, DType.UINT8)
            and kernel.weights.dtype is dtype
            and kernel.bias is None
            and not kernel.requantization.per_channel
            and len(_weight_zero_points(kernel)) == 1
            and window.input_channels * (_CHANNELS_AT_ONCE - 1) <= LARGEST_OFFSET
        )
        per_pixel = 10 + window.output_channels * (10 + 7 * window.input_channels // 4)
        return 150 * kernel.row_count + output_pixels(window) * per_pixel if applies else None

    @classmethod
    def of(cls, kernel: Conv) -> Self:
        window, to = kernel.window, kernel.requantization
        arguments = (
            *(window.x.output, window.input_channels, window.output_channels),
            *(kernel.input_zero_point, *_weight_zero_points(kernel)),
            *(to.multipliers.item(), to.shifts.item(), to.zero_point),
            *element_format(kernel.output.dtype, to.range),
        )
        return cls(
            input=kernel.input,
            weights=kernel.weights,
            output=kernel.output,
            window=window,
            weights_per_image=kernel.weights_per_image,
            make_row=Assembly(
                "kernels/dsp/matmul.inc", "mcu_matmul_row", "mcu_matmul_row_t", arguments
            ),
        )


def _weight_zero_points(kernel: Conv) -> set[int]:
    return {0} if kernel.weight_zero_points is None else set(kernel.weight_zero_points.tolist())
