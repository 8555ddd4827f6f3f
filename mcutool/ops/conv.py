"""The kernel of every layer that multiplies by weights: a grouped convolution with OHWI weights.

A depthwise convolution has a group for each input channel, and a dense layer is a 1x1 convolution
over one row of pixels. Variants tell the cases apart by geometry and give each its own fast loop.
There is one class for each type of sum: int32, int64 and float.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Annotated, Self

import numpy as np
from numpy.typing import NDArray

from mcutool.ir.graph import Array, DType, Shape
from mcutool.ir.program import Context
from mcutool.ir.program.struct import (
    Input,
    Learned,
    Level,
    Levels,
    OptionalInput,
    OptionalInt32Table,
    Pointer,
    Typed,
)
from mcutool.ops.bounds import Bounds
from mcutool.ops.quantization import FloatRange, Requantization
from mcutool.ops.window import Tap, WindowKernel

_CYCLES_PER_PRODUCT = 8
_HUGE = 1e30
"""From here on a float input may overflow a sum, as an infinity that a layer has clamped does."""


class Convolution(WindowKernel):
    source = "kernels/conv.h"

    weights: Typed[Input]
    """Output channels by height by width by the input channels of one group."""
    weight_zero_points: Levels[OptionalInt32Table] = None
    """One for each output channel, or None where all are zero."""
    bias: Learned[OptionalInput]
    groups: int
    weights_per_image: bool = False
    """Whether each image of the batch has weights of its own, after those of the one before."""

    def plain_cycles(self) -> int:
        products = math.prod((*self.window.output_shape, *self.weights.shape[1:]))
        return super().plain_cycles() + _CYCLES_PER_PRODUCT * products

    def upright(self) -> Self:
        channels, height, width, depth = self.weights.shape
        weights = self.weights.reshape((channels, width, height, depth))
        return replace(super().upright(), weights=weights)

    def factors(
        self, context: Context, taps: Iterable[Tap]
    ) -> Iterator[tuple[tuple[slice, slice], Array, Array]]:
        """For each tap: its outputs, pixels by groups by depth, and groups by filters by depth."""
        _, height, width, depth = self.weights.shape
        channels = self.window.output_channels
        sets = context.read(self.weights).reshape(-1, channels, height, width, depth)
        for tap in taps:
            weights = sets[tap.image if self.weights_per_image else 0, :, tap.y, tap.x]
            if self.weight_zero_points is not None:
                weights = weights - self.weight_zero_points[:, None]
            inputs = tap.inputs.reshape(-1, self.groups, depth)
            yield tap.outputs, inputs, weights.reshape(self.groups, -1, depth)

    def convolve(self, context: Context, taps: Iterable[Tap], shape: Shape, zero: int = 0) -> Array:
        """Sums of products in float64, which holds any sum of 16-bit products exactly."""
        sums = np.zeros(shape)
        for outputs, stored, weights in self.factors(context, taps):
            inputs, filters = stored - np.float64(zero), weights.astype(np.float64)
            if filters.shape[2] == 1:
                products = inputs * filters[:, :, 0]
            else:
                products = (inputs.swapaxes(0, 1) @ filters.swapaxes(1, 2)).swapaxes(0, 1)
            sums[outputs] += products.reshape(sums[outputs].shape)
        return sums

    def biased(self, context: Context, sums: Array) -> Array:
        return sums if self.bias is None else sums + context.read(self.bias).ravel()


class IntegerConvolution(Convolution):
    input_zero_point: Level
    requantization: Requantization

    def sums(self, context: Context, taps: Iterator[Tap], shape: Shape) -> Array:
        products = self.convolve(context, taps, shape, self.input_zero_point)
        return self.biased(context, products.astype(np.int64))

    def sum_bounds(self) -> Bounds:
        """The bounds of each channel's sum, where no tap is padding."""
        inputs = Bounds.of(self.input, self.input_zero_point)
        return inputs.weighted(self.weights, self.weight_zero_points).biased(self.bias)


class Conv(IntegerConvolution):
    """Sums and bias are int32, and weights have 8 bits at most."""

    def updatable(self) -> Self:
        """A computed matrix may have a zero point of 0 with one set of weights and not the next."""
        if self.weights.is_constant or self.weight_zero_points is not None:
            return super().updatable()
        zeros = np.zeros(self.window.output_channels, np.int32)
        return replace(super().updatable(), weight_zero_points=zeros)

    def compute(self, context: Context, taps: Iterator[Tap], shape: Shape) -> Array:
        return self.requantization.apply(self.sums(context, taps, shape))

    def overflow(self) -> str | None:
        to = self.requantization
        return self.sum_bounds().overflow(to.multipliers, to.shifts)


class ConvWide(IntegerConvolution):
    """Sums and bias are int64."""

    def compute(self, context: Context, taps: Iterator[Tap], shape: Shape) -> Array:
        return self.requantization.apply_wide(self.sums(context, taps, shape))

    def overflow(self) -> str | None:
        to = self.requantization
        return self.sum_bounds().wide_overflow(to.multipliers, to.shifts)


class ConvFloat(Convolution):
    """Weights of any type are widened as they are read, so flash holds them as the file does."""

    range: FloatRange
    weight_scales: Learned[Annotated[NDArray[np.float32] | None, Pointer(DType.FLOAT32)]] = None
    """The scales of integer weights, or None for float ones."""
    scale_per_channel: bool = False

    def compute(self, context: Context, taps: Iterator[Tap], shape: Shape) -> Array:
        listed = list(taps)
        sums = self.convolve(context, listed, shape)
        if any((np.abs(tap.inputs) > _HUGE).any() for tap in listed):
            in_order = self._sums_in_order(context, listed, shape)
            sums = np.where(np.isfinite(in_order), sums, in_order)
        if self.weight_scales is not None:
            sums *= self.weight_scales
        return self.range.apply(self.biased(context, sums))

    def _sums_in_order(self, context: Context, taps: Iterable[Tap], shape: Shape) -> Array:
        """Sums in float32 and in the reference's order, which decides where one overflows."""
        sums = np.zeros(shape, np.float32)
        for outputs, inputs, weights in self.factors(context, taps):
            filters, part = weights.astype(np.float32), sums[outputs]
            for index in range(filters.shape[2]):
                part += (inputs[:, :, index, None] * filters[:, :, index]).reshape(part.shape)
        return sums
