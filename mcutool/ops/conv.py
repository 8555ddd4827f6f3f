"""The kernel of every layer that multiplies by weights: a grouped convolution with OHWI weights.

A depthwise convolution has a group for each input channel, and a dense layer is a 1x1 convolution
over one row of pixels. Variants tell the cases apart by geometry and give each its own fast loop.
There is one class for each type of sum: int32, int64 and float.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np
from numpy.typing import NDArray

from mcutool.graph import Array, DType, Shape
from mcutool.ops.bounds import Bounds
from mcutool.ops.quantization import FloatRange, Requantization
from mcutool.ops.window import Tap, WindowKernel
from mcutool.program import Machine
from mcutool.program.struct import Input, OptionalInput, OptionalInt32Table, Pointer, Typed

_CYCLES_PER_PRODUCT = 8


@dataclass(frozen=True, eq=False, kw_only=True)
class Convolution(WindowKernel):
    source = "kernels/conv.h"

    weights: Typed[Input]
    """Output channels by height by width by the input channels of one group."""
    weight_zero_points: OptionalInt32Table = None
    """One for each output channel, or None where all are zero."""
    bias: OptionalInput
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

    def convolve(self, machine: Machine, taps: Iterator[Tap], shape: Shape, zero: int = 0) -> Array:
        """Sums of products in float64, which holds any sum of 16-bit products exactly."""
        _, height, width, depth = self.weights.shape
        channels = self.window.output_channels
        sets = machine.read(self.weights).reshape(-1, channels, height, width, depth)
        sums = np.zeros(shape)
        for tap in taps:
            rows, columns, _ = tap.inputs.shape
            inputs = tap.inputs.reshape(rows * columns, self.groups, depth) - np.float64(zero)
            weights = sets[tap.image if self.weights_per_image else 0, :, tap.y, tap.x]
            if self.weight_zero_points is not None:
                weights = weights - self.weight_zero_points[:, None]
            filters = weights.astype(np.float64).reshape(self.groups, -1, depth)
            if depth == 1:
                products = inputs * filters[:, :, 0]
            else:
                products = (inputs.swapaxes(0, 1) @ filters.swapaxes(1, 2)).swapaxes(0, 1)
            sums[tap.outputs] += products.reshape(rows, columns, channels)
        return sums

    def biased(self, machine: Machine, sums: Array) -> Array:
        return sums if self.bias is None else sums + machine.read(self.bias).ravel()


@dataclass(frozen=True, eq=False, kw_only=True)
class IntegerConvolution(Convolution):
    input_zero_point: int
    requantization: Requantization

    def sums(self, machine: Machine, taps: Iterator[Tap], shape: Shape) -> Array:
        products = self.convolve(machine, taps, shape, self.input_zero_point)
        return self.biased(machine, products.astype(np.int64))

    def sum_bounds(self) -> Bounds:
        """Of each channel, where no tap is padding."""
        inputs = Bounds.of(self.input, self.input_zero_point)
        return inputs.weighted(self.weights, self.weight_zero_points).biased(self.bias)


@dataclass(frozen=True, eq=False, kw_only=True)
class Conv(IntegerConvolution):
    """Sums and bias are int32, and weights have 8 bits at most."""

    def compute(self, machine: Machine, taps: Iterator[Tap], shape: Shape) -> Array:
        return self.requantization.apply(self.sums(machine, taps, shape))

    def overflow(self) -> str | None:
        to = self.requantization
        return self.sum_bounds().overflow(to.multipliers, to.shifts)


@dataclass(frozen=True, eq=False, kw_only=True)
class ConvWide(IntegerConvolution):
    """Sums and bias are int64."""

    def compute(self, machine: Machine, taps: Iterator[Tap], shape: Shape) -> Array:
        return self.requantization.apply_wide(self.sums(machine, taps, shape))

    def overflow(self) -> str | None:
        to = self.requantization
        return self.sum_bounds().wide_overflow(to.multipliers, to.shifts)


@dataclass(frozen=True, eq=False, kw_only=True)
class ConvFloat(Convolution):
    """Weights of any type are widened as they are read, so flash holds them as the file does."""

    range: FloatRange
    weight_scales: Annotated[NDArray[np.float32] | None, Pointer(DType.FLOAT32)] = None
    """Of integer weights."""
    scale_per_channel: bool = False

    def compute(self, machine: Machine, taps: Iterator[Tap], shape: Shape) -> Array:
        sums = self.convolve(machine, taps, shape)
        if self.weight_scales is not None:
            sums *= self.weight_scales
        return self.range.apply(self.biased(machine, sums))
