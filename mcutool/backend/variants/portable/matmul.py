"""Integer matrix products that read their weights as they lie, so that these may be computed."""

from typing import Generic, Self, TypeVar

from mcutool.backend.variants.convolution import is_dense
from mcutool.backend.variants.matrix_product import is_matrix_product
from mcutool.ir.program import Variant
from mcutool.ops.conv import Conv, ConvWide, IntegerConvolution
from mcutool.targets.cpu import Feature

_ConvT = TypeVar("_ConvT", bound=IntegerConvolution)


class MatmulPortable(Variant[_ConvT], Generic[_ConvT]):
    needs = Feature.NONE

    @classmethod
    def cycles(cls, kernel: _ConvT) -> int | None:
        # Variants that pack their weights are faster on every core.
        if not is_matrix_product(kernel) or (isinstance(kernel, Conv) and is_dense(kernel)):
            return None
        window = kernel.window
        outputs = kernel.row_count * window.x.output * window.output_channels
        return 150 * kernel.row_count + outputs * (60 + 6 * window.input_channels)


class Matmul32Portable(MatmulPortable[Conv]):
    source = "kernels/portable/matmul.h"
    replaces = Conv

    kernel: Conv

    @classmethod
    def of(cls, kernel: Conv) -> Self:
        return cls(kernel=kernel)


class Matmul64Portable(MatmulPortable[ConvWide]):
    source = "kernels/portable/matmul.h"
    replaces = ConvWide

    kernel: ConvWide

    @classmethod
    def of(cls, kernel: ConvWide) -> Self:
        return cls(kernel=kernel)
