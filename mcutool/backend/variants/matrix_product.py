"""What the variants for products of two computed matrices have in common."""

from mcutool.ops.conv import IntegerConvolution


def is_matrix_product(kernel: IntegerConvolution) -> bool:
    """Whether each output pixel is the same input pixel times a matrix, constant or not."""
    axes = kernel.window.y, kernel.window.x
    return (
        kernel.groups == 1
        and min(kernel.input.size, kernel.output.size) > 0
        and all(axis.taps == axis.stride == 1 and not axis.is_padded for axis in axes)
    )
