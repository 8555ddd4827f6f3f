"""Maximum and average pooling."""

from typing import Self

from mcutool.backend.variants.mve.packing import VECTOR, vectors
from mcutool.ir.graph import DType
from mcutool.ir.program import Variant, View
from mcutool.ir.program.kernel import Assembly
from mcutool.ir.program.struct import Fixed, Input, Output, Scratch
from mcutool.ops.pool import Pool, Pooling
from mcutool.ops.window import Window
from mcutool.targets.cpu import Feature

_MOST_AVERAGED = 256
"""The sum of so many int8 values fits in int16."""


class PoolMve(Variant[Pool]):
    source = "kernels/mve/pool.h"
    replaces = Pool
    needs = Feature.MVE
    over_read = VECTOR - 1

    input: Input
    output: Output
    window: Window
    first_inner: int
    inner_pixels: int
    """How many pixels from `first_inner` on make one segment."""
    lines: Scratch
    make_pixels: Fixed[Assembly]

    @classmethod
    def cycles(cls, kernel: Pool) -> int | None:
        window, averages = kernel.window, kernel.pooling is Pooling.AVERAGE
        is_too_large = averages and window.y.taps * window.x.taps > _MOST_AVERAGED
        if kernel.input.dtype is not DType.INT8 or kernel.input.size == 0 or is_too_large:
            return None
        per_vector = (30 if averages else 10) + window.y.taps * (6 + 3 * window.x.taps)
        count = vectors(window.input_channels * (2 if averages else 1))
        return window.output_pixels * (5 + count * per_vector)

    @classmethod
    def of(cls, kernel: Pool) -> Self:
        window, x, depth = kernel.window, kernel.window.x, kernel.window.input_channels
        arguments = (
            int(kernel.pooling is Pooling.AVERAGE),
            *(depth, x.dilation * depth, x.stride * depth),
            *(kernel.range.low, kernel.range.high),
        )
        return cls(
            input=kernel.input,
            output=kernel.output,
            window=window,
            first_inner=x.inner.start,
            inner_pixels=max(len(x.inner), 1),
            lines=View.allocate("lines", DType.INT32, (window.y.taps,)),
            make_pixels=Assembly(
                "kernels/mve/pool.inc", "mcu_mve_pool_pixels", "mcu_mve_pool_pixels_t", arguments
            ),
        )
