"""The gradients of convolutions, which include dense layers, and of pools."""

import enum
import math
from collections.abc import Iterator
from itertools import product

import numpy as np

from mcutool.ir.graph import Array, Layer, Shape
from mcutool.ir.program import Context, Kernel
from mcutool.ir.program.struct import Fixed, Input, OptionalInput, Updated
from mcutool.ops.emitter import Emitter
from mcutool.ops.gradient.totals import TotalsOptions, add_to, gradient_operator, open_totals
from mcutool.ops.window import Window

_CYCLES_PER_PRODUCT = 10

_Pixels = tuple[slice, slice | Array, slice | Array]


def _taps(window: Window) -> Iterator[tuple[int, _Pixels, _Pixels]]:
    """Each tap's number, the output pixels for which it is not padding, and the ones they read."""
    rows, columns = (axis.reaches(range(axis.output)) for axis in (window.y, window.x))
    for (y, output_rows, input_rows), (x, output_columns, input_columns) in product(rows, columns):
        outputs = slice(None), output_rows, output_columns
        yield y * window.x.taps + x, outputs, (slice(None), input_rows[:, None], input_columns)


def _input_shape(window: Window) -> Shape:
    return window.batches, window.y.input, window.x.input, window.input_channels


class Factor(enum.Enum):
    """One side of a convolution's products."""

    INPUT = enum.auto()
    WEIGHTS = enum.auto()


class ConvGradient(Kernel):
    """Adds the gradient of one factor, which depends only on the other."""

    source = "kernels/gradient/windows.h"

    gradient: Input
    other: Input
    total: Updated
    window: Window
    groups: int
    factor: Fixed[Factor]
    is_depthwise: Fixed[bool]
    """Whether the weights have their output channels last, not first."""

    def plain_cycles(self) -> int:
        depth = self.window.input_channels // self.groups
        return _CYCLES_PER_PRODUCT * math.prod(self.window.output_shape) * self.window.taps * depth

    def simulate(self, context: Context) -> None:
        window, other, sums = self.window, context.read(self.other), np.zeros(self.total.size)
        of_weights = self.factor is Factor.WEIGHTS
        image, weights = (other, sums) if of_weights else (sums, other)
        image, filters = image.reshape(_input_shape(window)), self._filters(weights)
        gradient = context.read(self.gradient).astype(np.float64).reshape(window.output_shape)
        for tap, outputs, inputs in _taps(window):
            slopes = self._by_group(gradient[outputs])
            if of_weights:
                filters[tap] += slopes.swapaxes(1, 2) @ self._by_group(image[inputs])
            else:
                pixels = gradient[outputs].shape[:3]
                image[inputs] += (slopes @ filters[tap]).swapaxes(0, 1).reshape(*pixels, -1)
        add_to(context, self.total, sums)

    def _filters(self, weights: Array) -> Array:
        """A view that is taps by groups by a group's outputs by its inputs."""
        taps, channels = self.window.taps, self.window.output_channels // self.groups
        if self.is_depthwise:
            return weights.reshape(taps, self.groups, channels, 1)
        return weights.reshape(self.groups, channels, taps, -1).transpose(2, 0, 1, 3)

    def _by_group(self, image: Array) -> Array:
        """Groups by pixels by a group's channels."""
        return image.reshape(-1, self.groups, image.shape[-1] // self.groups).swapaxes(0, 1)


class PoolGradient(Kernel):
    """An average shares a gradient among its inputs. A maximum gives it to the first largest."""

    source = "kernels/gradient/windows.h"

    gradient: Input
    input: OptionalInput
    """Only a maximum needs it."""
    total: Updated
    window: Window
    is_max: Fixed[bool]

    def simulate(self, context: Context) -> None:
        window, taps = self.window, list(_taps(self.window))
        shares = self._winners(context) if self.is_max else self._even_shares()
        gradient = context.read(self.gradient).reshape(window.output_shape)
        sums = np.zeros(_input_shape(window))
        for tap, outputs, inputs in taps:
            sums[inputs] += (shares[tap] * gradient)[outputs]
        add_to(context, self.total, sums)

    def _even_shares(self) -> Array:
        present = np.zeros((self.window.taps, *self.window.output_shape[:3], 1))
        for tap, outputs, _ in _taps(self.window):
            present[tap][outputs] = 1
        return np.asarray(present / present.sum(axis=0))

    def _winners(self, context: Context) -> Array:
        assert self.input is not None
        image = context.read(self.input).reshape(_input_shape(self.window))
        largest = np.full(self.window.output_shape, -np.inf)
        winners = np.full(self.window.output_shape, -1)
        for tap, outputs, inputs in _taps(self.window):
            winners[outputs][image[inputs] > largest[outputs]] = tap
            largest[outputs] = np.fmax(largest[outputs], image[inputs])
        return np.asarray(np.equal.outer(np.arange(self.window.taps), winners))


class WindowGradientOptions(TotalsOptions):
    window: Window | None = None


class ConvGradientOptions(WindowGradientOptions):
    groups: int = 1
    factor: Factor = Factor.INPUT
    is_depthwise: bool = False


@gradient_operator("CONV_GRADIENT")
def lower_conv_gradient(layer: Layer, emit: Emitter) -> None:
    """Inputs: the output's gradient, and the other factor."""
    options, (total,) = layer.options_as(ConvGradientOptions), open_totals(layer, emit)
    assert options.window is not None
    emit(
        ConvGradient(
            gradient=emit.view(layer.input(0)),
            other=emit.view(layer.input(1)),
            total=total,
            window=options.window,
            groups=options.groups,
            factor=options.factor,
            is_depthwise=options.is_depthwise,
        )
    )


@gradient_operator("POOL_GRADIENT")
def lower_pool_gradient(layer: Layer, emit: Emitter) -> None:
    """Inputs: the output's gradient, and the input of a maximum or None for an average."""
    window, (total,) = layer.options_as(WindowGradientOptions).window, open_totals(layer, emit)
    assert window is not None
    gradient, source = emit.view(layer.input(0)), emit.optional_view(layer.inputs[1])
    is_max = source is not None
    emit(PoolGradient(gradient=gradient, input=source, total=total, window=window, is_max=is_max))
