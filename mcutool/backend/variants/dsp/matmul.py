"""Products of two integer matrices that are both computed, as attention has them."""

from typing import Generic, Self, TypeVar

from mcutool.backend.variants.convolution import is_dense
from mcutool.backend.variants.dsp.elements import element_format
from mcutool.backend.variants.dsp.reach import LARGEST_OFFSET
from mcutool.backend.variants.matrix_product import is_matrix_product
from mcutool.ir.graph import DType
from mcutool.ir.program import Struct, Variant
from mcutool.ir.program.kernel import Assembly
from mcutool.ir.program.struct import Fixed, Input, Output
from mcutool.ops.conv import Conv, ConvWide, IntegerConvolution
from mcutool.ops.fixedpoint import short_multiplier
from mcutool.ops.window import Window
from mcutool.targets.cpu import Feature

_ConvT = TypeVar("_ConvT", bound=IntegerConvolution)


class MatmulLayer(Struct):
    input: Input
    weights: Input
    output: Output
    window: Window
    weights_per_image: bool
    element_bytes: int


class MatmulDsp(Variant[_ConvT], Generic[_ConvT]):
    needs = Feature.DSP

    layer: MatmulLayer
    make_row: Fixed[Assembly]

    @classmethod
    def cycles(cls, kernel: _ConvT) -> int | None:
        window, dtype = kernel.window, kernel.input.dtype
        zero_points = _weight_zero_points(kernel)
        if isinstance(kernel, Conv):
            takes_type = dtype in (DType.INT8, DType.UINT8) and not is_dense(kernel)
        else:
            takes_type = dtype is DType.INT16 and {kernel.input_zero_point, *zero_points} == {0}
        applies = (
            takes_type
            and is_matrix_product(kernel)
            and kernel.weights.dtype is dtype
            and kernel.bias is None
            and not kernel.requantization.per_channel
            and len(zero_points) == 1
            and 3 * window.input_channels <= LARGEST_OFFSET
        )
        per_pixel = 10 + window.output_channels * (12 + 7 * window.input_channels // 4)
        return 150 * kernel.row_count + window.output_pixels * per_pixel if applies else None

    @classmethod
    def of(cls, kernel: _ConvT) -> Self:
        window, to = kernel.window, kernel.requantization
        multipliers = (
            to.multipliers if isinstance(kernel, Conv) else short_multiplier(to.multipliers)
        )
        arguments = (
            *(window.x.output, window.input_channels, window.output_channels),
            *(kernel.input_zero_point, *_weight_zero_points(kernel)),
            *(multipliers.item(), to.shifts.item(), to.zero_point),
            *element_format(kernel.output.dtype, to.range),
        )
        layer = MatmulLayer(
            input=kernel.input,
            weights=kernel.weights,
            output=kernel.output,
            window=window,
            weights_per_image=kernel.weights_per_image,
            element_bytes=kernel.input.dtype.nbytes(),
        )
        row = Assembly("kernels/dsp/matmul.inc", "mcu_matmul_row", "mcu_matmul_row_t", arguments)
        return cls(layer=layer, make_row=row)


class Matmul32Dsp(MatmulDsp[Conv]):
    source = "kernels/dsp/matmul.h"
    replaces = Conv


class Matmul64Dsp(MatmulDsp[ConvWide]):
    source = "kernels/dsp/matmul.h"
    replaces = ConvWide


def _weight_zero_points(kernel: IntegerConvolution) -> set[int]:
    return {0} if kernel.weight_zero_points is None else set(kernel.weight_zero_points.tolist())
