"""What the convolution variants of every family have in common."""

import math
from typing import Any, Self

import numpy as np

from mcutool.backend.variants.packing import has_nibbles
from mcutool.ir.graph import Array, DType
from mcutool.ir.program import Variant, View
from mcutool.ir.program.struct import Input, Learned, Output, WordTable
from mcutool.ops.conv import Conv
from mcutool.ops.window import Window
from mcutool.targets.cpu import Feature

OWN_CODE_CYCLES = 300
"""For fetching a loop that is made for one layer. It also settles near ties for shared loops."""
_MOST_INT4_PRODUCTS = 2**17 - 1
"""Int4 weights are multiplied in the top half of a byte, and the sum must still fit int32."""


class WindowedConv(Variant[Conv]):
    replaces = Conv

    input: Input
    output: Output
    window: Window

    @classmethod
    def over(cls, kernel: Conv, **fields: Any) -> Self:
        """The call on the kernel's operands and window."""
        return cls(input=kernel.input, output=kernel.output, window=kernel.window, **fields)


class PackedConv(WindowedConv):
    needs = Feature.DSP

    packed: Learned[WordTable]
    """Weights, biases and scales, in the order that the assembly reads them."""


def is_packable(kernel: Conv) -> bool:
    """Whether it takes int8 to int8, by one set of symmetric int8 or int4 weights in flash."""
    is_shallow = math.prod(kernel.weights.shape[1:]) <= _MOST_INT4_PRODUCTS
    return (
        kernel.input.dtype is kernel.output.dtype is DType.INT8
        and (kernel.weights.dtype is DType.INT8 or (has_nibbles(kernel) and is_shallow))
        and kernel.weights.is_constant
        and (kernel.bias is None or kernel.bias.is_constant)
        and kernel.weight_zero_points is None
        and not kernel.weights_per_image
        and kernel.input.size > 0
    )


def is_mixing(kernel: Conv) -> bool:
    """Whether it is packable, and each output channel reads every input channel."""
    return is_packable(kernel) and kernel.groups == 1


def is_depthwise(kernel: Conv) -> bool:
    """Whether it is packable, and each output channel reads one input channel."""
    return is_packable(kernel) and kernel.groups == kernel.window.input_channels


def is_dense(kernel: Conv) -> bool:
    """Whether it is mixing, with a 1x1 window that meets no padding."""
    axes = kernel.window.y, kernel.window.x
    return is_mixing(kernel) and not any(axis.taps > 1 or axis.is_padded for axis in axes)


def line_list(window: Window) -> View:
    """Scratch for `mcu_list_lines`."""
    return View.allocate("lines", DType.INT32, (window.y.taps + 1,))


def padding_inputs(kernel: Conv, count: int) -> Array:
    """What to read in place of `count` inputs, where the window meets any padding."""
    return np.full(count if kernel.window.is_padded else 1, kernel.input_zero_point, np.int8)


def rows_to_fill_tiles(window: Window, pixels: int, tolerated_waste: float) -> int:
    """One, unless rows are so short that it pays to carry a tile on from one to the next."""
    width = window.x.output
    if width + -width % pixels <= tolerated_waste * width:
        return 1
    return min(pixels // math.gcd(width, pixels), window.output_rows)
