"""Maximum pooling and reduction, a word of channels at a time."""

from typing import Self

from mcutool.backend.variants.dsp.elements import NARROW_TYPES, element_format
from mcutool.backend.variants.dsp.reach import LARGEST_OFFSET
from mcutool.ir.graph import DType
from mcutool.ir.program import Variant
from mcutool.ir.program.buffers import WORD
from mcutool.ir.program.kernel import Assembly
from mcutool.ir.program.struct import Fixed, Input, Output
from mcutool.ops.pool import Pool, Pooling
from mcutool.ops.quantization import Range
from mcutool.ops.reduce.kernels import Reduce, Reduction
from mcutool.ops.window import Window
from mcutool.targets.cpu import Feature

_MOST_UNROLLED_TAPS = 5


class MaxPoolDsp(Variant[Pool]):
    source = "kernels/dsp/maximum.h"
    suits_updates = True
    replaces = Pool
    needs = Feature.DSP

    input: Input
    output: Output
    window: Window
    element_bytes: int
    first_inner: int
    """The first output column with no tap in the padding, or -1."""
    inner_pixels: int
    max_window: Fixed[Assembly]
    max_tap: Fixed[Assembly]

    @classmethod
    def cycles(cls, kernel: Pool) -> int | None:
        window, dtype = kernel.window, kernel.input.dtype
        if kernel.pooling is not Pooling.MAX or not _fills_a_word(dtype, window.input_channels):
            return None
        words = -(-dtype.nbytes(window.input_channels) // WORD)
        return window.output_pixels * window.y.taps * (6 + words * (6 + 4 * window.x.taps))

    @classmethod
    def of(cls, kernel: Pool) -> Self:
        x, dtype = kernel.window.x, kernel.input.dtype
        pixel = dtype.nbytes(kernel.window.input_channels)
        tap, inner = x.dilation * pixel, x.inner
        unrolls = x.taps <= _MOST_UNROLLED_TAPS and (x.taps - 1) * tap <= LARGEST_OFFSET

        def accumulate(taps: int) -> Assembly:
            shape = pixel, taps, tap, x.stride * pixel, pixel
            return _max_accumulate(*shape, *element_format(dtype, kernel.range))

        return cls(
            input=kernel.input,
            output=kernel.output,
            window=kernel.window,
            element_bytes=dtype.nbytes(),
            first_inner=inner[0] if inner else -1,
            inner_pixels=len(inner),
            max_window=accumulate(x.taps if inner and unrolls else 1),
            max_tap=accumulate(1),
        )


class ReduceMaxDsp(Variant[Reduce]):
    """Over the middle axis of images by pixels by channels."""

    source = "kernels/dsp/maximum.h"
    replaces = Reduce
    needs = Feature.DSP

    input: Input
    output: Output
    images: int
    pixels: int
    pixel_bytes: int
    max_pixels: Fixed[Assembly]

    @classmethod
    def cycles(cls, kernel: Reduce) -> int | None:
        shape = kernel.groups.as_images()
        if kernel.reduction is not Reduction.MAX or shape is None:
            return None
        images, _, channels = shape
        applies = _fills_a_word(kernel.input.dtype, channels)
        return 100 * images + 3 * kernel.input.nbytes if applies else None

    @classmethod
    def of(cls, kernel: Reduce) -> Self:
        starts, dtype = kernel.groups.starts, kernel.input.dtype
        pixel = dtype.nbytes(starts.length)
        limits = Range(low=kernel.identity.values().item(), high=dtype.limits[1])
        return cls(
            input=kernel.input,
            output=kernel.output,
            images=starts.runs,
            pixels=kernel.groups.size,
            pixel_bytes=pixel,
            max_pixels=_max_accumulate(pixel, 1, pixel, pixel, 0, *element_format(dtype, limits)),
        )


def _fills_a_word(dtype: DType, channels: int) -> bool:
    return dtype in NARROW_TYPES and dtype.nbytes(channels) >= WORD


def _max_accumulate(*arguments: int) -> Assembly:
    return Assembly(
        "kernels/dsp/maximum.inc", "mcu_max_accumulate", "mcu_max_accumulate_t", arguments
    )
