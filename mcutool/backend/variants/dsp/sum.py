"""Sums and averages over all the pixels of an image, four channels at a time."""

from typing import Self

from mcutool.backend.variants.dsp.elements import element_format
from mcutool.ir.graph import DType
from mcutool.ir.program import Variant
from mcutool.ir.program.kernel import Assembly
from mcutool.ir.program.struct import Fixed, Input, Output, Typed
from mcutool.ops.pool import Pool, Pooling
from mcutool.ops.quantization import Range
from mcutool.ops.reduce.kernels import QuantizedSum
from mcutool.ops.reduce.rescaling import Rescaling
from mcutool.ops.window import Axis, Window
from mcutool.targets.cpu import Feature

_LANES = 4


class GlobalAverageDsp(Variant[Pool]):
    source = "kernels/dsp/sum.h"
    suits_updates = True
    replaces = Pool
    needs = Feature.DSP

    input: Typed[Input]
    output: Output
    window: Window
    range: Range
    sum_channels: Fixed[Assembly]

    @classmethod
    def cycles(cls, kernel: Pool) -> int | None:
        window = kernel.window
        is_global = _is_one_window(window.y) and _is_one_window(window.x)
        images_never_wrap = is_global and window.input_rows_held % window.y.input == 0
        if kernel.pooling is not Pooling.AVERAGE or not images_never_wrap:
            return None
        return _cycles(window.batches, window.y.input * window.x.input, window.input_channels)

    @classmethod
    def of(cls, kernel: Pool) -> Self:
        window = kernel.window
        pixels = window.y.input * window.x.input
        return cls(
            input=kernel.input,
            output=kernel.output,
            window=window,
            range=kernel.range,
            sum_channels=_summing(kernel.input.dtype, pixels, window.input_channels),
        )


class QuantizedSumDsp(Variant[QuantizedSum]):
    source = "kernels/dsp/sum.h"
    suits_updates = True
    replaces = QuantizedSum
    needs = Feature.DSP

    input: Typed[Input]
    output: Output
    images: int
    pixels: int
    channels: int
    rescaling: Rescaling
    sum_channels: Fixed[Assembly]

    @classmethod
    def cycles(cls, kernel: QuantizedSum) -> int | None:
        shape = kernel.groups.as_images()
        return _cycles(*shape) if shape else None

    @classmethod
    def of(cls, kernel: QuantizedSum) -> Self:
        shape = kernel.groups.as_images()
        assert shape is not None
        images, pixels, channels = shape
        return cls(
            input=kernel.input,
            output=kernel.output,
            images=images,
            pixels=pixels,
            channels=channels,
            rescaling=kernel.rescaling,
            sum_channels=_summing(kernel.input.dtype, pixels, channels),
        )


def _is_one_window(axis: Axis) -> bool:
    return axis.taps == axis.input and (axis.output, axis.dilation, axis.padding) == (1, 1, 0)


def _cycles(images: int, pixels: int, channels: int) -> int | None:
    return images * -(-channels // _LANES) * (150 + 7 * pixels) if channels >= _LANES else None


def _summing(dtype: DType, pixels: int, channels: int) -> Assembly:
    arguments = pixels, dtype.nbytes(channels), *element_format(dtype, Range.whole(dtype))
    return Assembly("kernels/dsp/sum.inc", "mcu_sum_channels", "mcu_sum_channels_t", arguments)
