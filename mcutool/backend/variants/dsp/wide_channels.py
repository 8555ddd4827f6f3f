"""The constants of int16 and uint8 layers, in the forms that wide_output.inc takes."""

import enum
from dataclasses import dataclass
from typing import Self

import numpy as np

from mcutool.backend.variants.convolution import line_list
from mcutool.backend.variants.dsp.short_sums import has_short_scale, short_scale, sums_fit_a_word
from mcutool.backend.variants.packing import VANISHING_SHIFT, channel_scales, plain_biases
from mcutool.ir.graph import Array, DType
from mcutool.ir.program import Struct
from mcutool.ir.program.struct import Input, Output, Scratch, WordTable
from mcutool.ops.conv import ConvWide, IntegerConvolution
from mcutool.ops.fixedpoint import short_multiplier
from mcutool.ops.window import Window

OVER_READ = 6
"""Int16 inputs are read four at a time."""


class Sums(enum.IntEnum):
    """The kinds of accumulator, as wide_output.inc numbers and explains them."""

    WRAPPING = 0
    SHORT = 1
    LONG = 2

    @property
    def group(self) -> int:
        """The channels of a single pixel that are made together."""
        return 2 if self is Sums.LONG else 4


class WideLayer(Struct):
    input: Input
    output: Output
    window: Window
    element_bytes: int
    packed: WordTable
    lines: Scratch

    @classmethod
    def of(cls, kernel: IntegerConvolution, packed: Array) -> Self:
        return cls(
            input=kernel.input,
            output=kernel.output,
            window=kernel.window,
            element_bytes=kernel.input.dtype.nbytes(),
            packed=packed,
            lines=line_list(kernel.window),
        )


@dataclass(frozen=True)
class WideChannels:
    """Arrays are int64, with the output channel first."""

    kernel: IntegerConvolution
    sums: Sums
    weights: Array
    """A row for each channel, less its zero point."""
    biases: Array
    """With an int16 input's zero point folded in. Uint8 inputs lose theirs as they are read."""
    multipliers: Array
    shifts: Array

    @classmethod
    def of(cls, kernel: IntegerConvolution) -> Self | None:
        """None where the assembly cannot make the layer."""
        if not _is_packable(kernel):
            return None
        count = kernel.window.output_channels
        weights = kernel.weights.values().astype(np.int64).reshape(count, -1)
        if kernel.weight_zero_points is not None:
            weights -= kernel.weight_zero_points[:, None]
        biases = plain_biases(kernel)
        if kernel.input.dtype is DType.INT16:
            biases -= kernel.input_zero_point * weights.sum(axis=1)
        multipliers, shifts = channel_scales(kernel)
        shifts[multipliers == 0] = 0
        if not isinstance(kernel, ConvWide):
            sums, can_scale = Sums.WRAPPING, np.all((multipliers == 0) | (shifts < 0))
        elif (
            fits(weights, DType.INT8)
            and sums_fit_a_word(weights, biases)
            and has_short_scale(multipliers, shifts)
        ):
            sums, can_scale = Sums.SHORT, np.True_
        else:
            sums, can_scale = Sums.LONG, np.all(shifts <= 0)
        return cls(kernel, sums, weights, biases, multipliers, shifts) if can_scale else None

    def scales(self, weight_zero_points: Array | int = 0) -> Array:
        """The words that end the packed constants of each channel."""
        high_half = weight_zero_points << 16
        if self.sums is Sums.WRAPPING:
            shifts = np.where(self.multipliers == 0, VANISHING_SHIFT, -self.shifts)
            return np.column_stack([2 * self.multipliers, high_half | shifts])
        if self.sums is Sums.SHORT:
            multipliers, shifts = short_scale(self.multipliers, self.shifts)
            return np.column_stack([multipliers | shifts])
        # Scaled up until the result lies in the high word of the product.
        places = 15 - self.shifts
        lift = np.maximum(32 - places, 0)
        multipliers = short_multiplier(self.multipliers) << lift
        addends = self.biases * multipliers + (1 << (places + lift - 1))
        shifts = places + lift - 32
        return np.column_stack([addends, addends >> 32, multipliers, high_half | shifts])

    def output_format(self, has_offset: bool = False) -> tuple[int, ...]:
        """The arguments of the macro `mcu_wide_format`."""
        to = self.kernel.requantization
        shape = len(self.weights), self.kernel.output.dtype.nbytes()
        return int(self.sums), *shape, int(has_offset), to.zero_point, to.range.low, to.range.high


def fits(values: Array, dtype: DType) -> bool:
    low, high = dtype.limits
    return bool(low <= values.min() and values.max() <= high)


def _is_packable(kernel: IntegerConvolution) -> bool:
    return (
        kernel.input.dtype is kernel.output.dtype
        and kernel.input.dtype in (DType.INT16, DType.UINT8)
        and kernel.weights.dtype in (DType.INT4, DType.INT8, DType.UINT8, DType.INT16)
        and kernel.weights.is_constant
        and (kernel.bias is None or kernel.bias.is_constant)
        and not kernel.weights_per_image
        and kernel.input.size > 0
        and kernel.output.size > 0
    )
