"""Int8 maximum and average pooling."""

from typing import Self

from mcutool.ir.graph import DType
from mcutool.ir.program import Struct, Variant, View
from mcutool.ir.program.kernel import Assembly
from mcutool.ir.program.struct import Fixed, Input, Output, Scratch
from mcutool.ops.pool import Pool, Pooling
from mcutool.ops.quantization import Range
from mcutool.ops.window import Window
from mcutool.targets.cpu import Feature

_MOST_CHANNELS = 8
_MOST_AVERAGED = 2**23
"""The sum of so many int8 values, and half their count, fits int32."""


class PoolStrides(Struct):
    """pool.inc knows this layout."""

    pixel_bytes: int
    tap_bytes: int
    step_bytes: int
    """From one window to the next."""
    range: Range


class PoolRv32(Variant[Pool]):
    source = "kernels/rv32/pool.h"
    replaces = Pool
    needs = Feature.RV32
    suits_updates = True

    input: Input
    output: Output
    window: Window
    strides: PoolStrides
    first_inner: int
    inner_pixels: int
    """How many pixels from `first_inner` on one call makes."""
    lines: Scratch
    run: Fixed[Assembly]

    @classmethod
    def cycles(cls, kernel: Pool) -> int | None:
        window = kernel.window
        lines, columns = (min(axis.taps, axis.input) for axis in (window.y, window.x))
        is_int8 = kernel.input.dtype is DType.INT8 and kernel.input.size > 0
        if not is_int8 or lines * columns > _MOST_AVERAGED:
            return None
        size, per_output = _block_size(window), 9 if kernel.pooling is Pooling.AVERAGE else 3
        block = 8 + size * per_output + lines * (5 + columns * (2 + 2 * size))
        pixel = 5 + -(-window.input_channels // size) * block
        return kernel.row_count * (130 + 10 * lines) + window.output_pixels * pixel

    @classmethod
    def of(cls, kernel: Pool) -> Self:
        window, x, depth = kernel.window, kernel.window.x, kernel.window.input_channels
        arguments = _block_size(window), int(kernel.pooling is Pooling.AVERAGE)
        return cls(
            input=kernel.input,
            output=kernel.output,
            window=window,
            strides=PoolStrides(
                pixel_bytes=depth,
                tap_bytes=x.dilation * depth,
                # A lone window may have any stride.
                step_bytes=min(x.stride, x.input) * depth,
                range=kernel.range,
            ),
            first_inner=x.inner.start,
            inner_pixels=max(len(x.inner), 1),
            lines=View.allocate("lines", DType.UINT32, (min(window.y.taps, window.y.input),)),
            run=Assembly("kernels/rv32/pool.inc", "mcu_rv32_pool", "mcu_rv32_pool_t", arguments),
        )


def _block_size(window: Window) -> int:
    channels = window.input_channels
    return -(-channels // -(-channels // _MOST_CHANNELS))
