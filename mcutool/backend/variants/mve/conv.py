"""Convolutions that mix all their input channels, and dense layers."""

from typing import Self

from mcutool.backend.variants.convolution import PackedConv, is_dense, is_mixing
from mcutool.backend.variants.mve.packing import VECTOR, PackedMatrix, product_cycles, vectors
from mcutool.ir.graph import DType
from mcutool.ir.program import View
from mcutool.ir.program.buffers import WORD
from mcutool.ir.program.kernel import Assembly
from mcutool.ir.program.struct import Fixed, Scratch
from mcutool.ops.conv import Conv
from mcutool.ops.window import Window
from mcutool.targets.cpu import Feature

_MOST_UNROLLED_COPIES = 24
"""Each takes 8 bytes of code, and a longer window hides the cost of a loop."""


class PointwiseMve(PackedConv):
    source = "kernels/mve/pointwise.h"
    needs = Feature.MVE
    over_read = VECTOR - 1

    make_row: Fixed[Assembly]

    @classmethod
    def cycles(cls, kernel: Conv) -> int | None:
        window = kernel.window
        if not is_dense(kernel):
            return None
        return window.output_rows * product_cycles(window)

    @classmethod
    def of(cls, kernel: Conv) -> Self:
        window, matrix = kernel.window, PackedMatrix.of(kernel)
        arguments = window.x.output, window.x.stride * window.input_channels, *matrix.arguments
        return cls.over(
            kernel,
            packed=matrix.packed,
            make_row=Assembly(
                "kernels/mve/pointwise.inc",
                "mcu_mve_pointwise_row",
                "mcu_mve_pointwise_row_t",
                arguments,
            ),
        )


class ConvMve(PackedConv):
    source = "kernels/mve/conv.h"
    needs = Feature.MVE
    over_read = VECTOR - 1

    work: Scratch
    """conv.inc gives its layout."""
    make_row: Fixed[Assembly]

    @classmethod
    def cycles(cls, kernel: Conv) -> int | None:
        window = kernel.window
        if not is_mixing(kernel):
            return None
        runs, length = _runs(window)
        per_run = (3 if _is_unrolled(window) else 14) + 4 * vectors(length)
        copying = 15 * window.y.taps + window.x.output * (15 + window.y.taps * runs * per_run)
        return window.output_rows * (copying + product_cycles(window))

    @classmethod
    def of(cls, kernel: Conv) -> Self:
        window, x, depth = kernel.window, kernel.window.x, kernel.window.input_channels
        runs, length = _runs(window)
        matrix = PackedMatrix.of(kernel, runs)
        arguments = (
            *(x.output, x.stride * depth, window.y.taps, x.input * depth, x.padding * depth),
            *(runs, length, x.dilation * depth),
            *(int(window.y.is_padded), int(x.is_padded), int(_is_unrolled(window))),
            kernel.input_zero_point,
            *matrix.arguments,
        )
        copies = min(x.output, 2) * vectors(window.y.taps * runs * length)
        words = window.y.taps + 2 + (copies + 1) * VECTOR // WORD
        return cls.over(
            kernel,
            packed=matrix.packed,
            work=View.allocate("work", DType.INT32, (words,)),
            make_row=Assembly(
                "kernels/mve/conv.inc", "mcu_mve_conv_row", "mcu_mve_conv_row_t", arguments
            ),
        )


def _runs(window: Window) -> tuple[int, int]:
    """How many runs of adjacent inputs make up a line of the window, and how long each is."""
    runs = 1 if window.x.dilation == 1 else window.x.taps
    return runs, window.x.taps * window.input_channels // runs


def _is_unrolled(window: Window) -> bool:
    """Whether windows that are clear of the padding are copied by straight code."""
    runs, length = _runs(window)
    can_be_clear = window.x.taps <= window.x.input
    return runs == 1 and can_be_clear and window.y.taps * vectors(length) <= _MOST_UNROLLED_COPIES
