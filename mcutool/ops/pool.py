"""Average, maximum and root-mean-square pooling. Padding takes no part in any."""

import abc
import enum
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mcutool.ir.graph import Array, DType, Layer, Shape, Tensor
from mcutool.ir.graph.options import Pool2DOptions
from mcutool.ir.graph.rounding import round_away
from mcutool.ir.program import Context, RowForm, Struct
from mcutool.ir.program.struct import Fixed, Learned, Level
from mcutool.ops.accumulate import Finish, FinishFloat, RowInput
from mcutool.ops.emitter import Emitter
from mcutool.ops.fixedpoint import INT32_MAX
from mcutool.ops.forms import QUANTIZED, Reference, uniform
from mcutool.ops.quantization import FloatRange, Range, scale_and_zero
from mcutool.ops.refusal import require
from mcutool.ops.registry import operator
from mcutool.ops.scale_rules import AVERAGED, SAME_AS_INPUT
from mcutool.ops.strided import Strided
from mcutool.ops.window import Axis, Tap, Window, WindowKernel


class Pooling(enum.Enum):
    AVERAGE = enum.auto()
    MAX = enum.auto()
    L2 = enum.auto()


def _maximum(taps: Iterator[Tap], shape: Shape) -> Array:
    largest = np.full(shape, -np.inf)
    for tap in taps:
        largest[tap.outputs] = np.fmax(largest[tap.outputs], tap.inputs)
    return largest


def _sum_and_count(taps: Iterator[Tap], shape: Shape, dtype: type) -> tuple[Array, Array]:
    sums: Array = np.zeros(shape, dtype)
    counts = np.zeros((*shape[:2], 1), np.int64)
    for tap in taps:
        sums[tap.outputs] += tap.inputs
        counts[tap.outputs] += 1
    return sums, counts


def _squared(taps: Iterator[Tap]) -> Iterator[Tap]:
    return (replace(tap, inputs=np.square(tap.inputs, dtype=np.float64)) for tap in taps)


def _rounded_average(sums: Array, counts: Array | int) -> Array:
    return np.asarray(np.sign(sums) * ((np.abs(sums) + counts // 2) // counts))


def _sums_fit_int32(window: Window, dtype: DType) -> bool:
    taps = math.prod(min(axis.taps, axis.input) for axis in (window.y, window.x))
    return taps * (dtype.limits[1] + 2) <= INT32_MAX


def _first_window(axis: Axis) -> range:
    """The inputs that the first output takes in."""
    return range(axis.input)[max(-axis.padding, 0) : max(axis.taps - axis.padding, 0)]


class PoolKernel(WindowKernel):
    source = "kernels/pool.h"

    pooling: Fixed[Pooling]

    def by_rows(self, most: int) -> RowForm | None:
        """A pool that makes just one pixel takes in its input by rows instead."""
        window, channels = self.window, self.window.input_channels
        if self.row_count * window.x.output != 1:
            return super().by_rows(most)
        rows, columns = _first_window(window.y), _first_window(window.x)
        image = Strided.of(self.input, (window.y.input, window.x.input, channels))
        covered = image.crop([rows, columns])
        if len(rows) == 1:
            covered = replace(covered, shape=covered.shape[1:], strides=covered.strides[1:])
        feed = RowInput.of(covered, most)
        if feed is None or self.pooling is Pooling.L2:
            return None
        if self.pooling is Pooling.AVERAGE:
            return self.average_of(feed, len(rows) * len(columns))
        maxima, point = feed.extremes(largest=True), Axis(input=1, output=1)
        one_pixel = Window.whole(1, point, point, (channels, channels))
        return maxima.then(replace(self, input=maxima.totals, window=one_pixel))

    @abc.abstractmethod
    def average_of(self, feed: RowInput, count: int) -> RowForm | None:
        """The row form of an average over `count` pixels."""


class Pool(PoolKernel):
    range: Range

    def compute(self, context: Context, taps: Iterator[Tap], shape: Shape) -> Array:
        if self.pooling is Pooling.MAX:
            return self.range.apply(_maximum(taps, shape))
        return self.range.apply(_rounded_average(*_sum_and_count(taps, shape, np.int64)))

    def average_of(self, feed: RowInput, count: int) -> RowForm:
        return feed.sums().finish(FinishAverage, self.output, count, range=self.range)


class FinishAverage(Finish):
    source = "kernels/pool.h"

    range: Range

    def simulate(self, context: Context) -> None:
        sums = context.read(self.sums).astype(np.int64)
        self.write(context, self.range.apply(_rounded_average(sums, self.count)))


class PoolFloat(PoolKernel):
    range: FloatRange

    def compute(self, context: Context, taps: Iterator[Tap], shape: Shape) -> Array:
        if self.pooling is Pooling.MAX:
            return self.range.apply(_maximum(taps, shape))
        is_l2 = self.pooling is Pooling.L2
        # An average adds in single precision, as in a stream, so that the plan changes no bit.
        precision = np.float64 if is_l2 else np.float32
        sums, counts = _sum_and_count(_squared(taps) if is_l2 else taps, shape, precision)
        return self.range.apply(np.sqrt(sums / counts) if is_l2 else sums / counts)

    def average_of(self, feed: RowInput, count: int) -> RowForm:
        sums = feed.float_sums(compensated=False)
        return sums.finish(FinishFloat, self.output, count, range=self.range)


class PoolScaling(Struct):
    input_zero_point: Level
    factor: Learned[float]
    zero_point: Level
    range: Range

    def apply(self, pooled: Array) -> Array:
        """From float32 values that have lost the input's zero point."""
        return self.range.apply(round_away(pooled * np.float32(self.factor)) + self.zero_point)


class PoolRescaled(PoolKernel):
    """For quantisers that give a pool's output its own scale, often far finer than its input's.

    `Pool` and then a change of scale would round away what that scale is there to keep.
    """

    scaling: PoolScaling

    def compute(self, context: Context, taps: Iterator[Tap], shape: Shape) -> Array:
        zero = np.float64(self.scaling.input_zero_point)
        taps = (replace(tap, inputs=tap.inputs - zero) for tap in taps)
        if self.pooling is Pooling.MAX:
            return self.scaling.apply(_maximum(taps, shape).astype(np.float32))
        is_l2 = self.pooling is Pooling.L2
        sums, counts = _sum_and_count(_squared(taps) if is_l2 else taps, shape, np.float64)
        means = sums.astype(np.float32) / counts.astype(np.float32)
        return self.scaling.apply(np.sqrt(means) if is_l2 else means)

    def average_of(self, feed: RowInput, count: int) -> RowForm | None:
        if not _sums_fit_int32(self.window, self.input.dtype):
            return None
        return feed.sums().finish(FinishRescaled, self.output, count, scaling=self.scaling)


class FinishRescaled(Finish):
    source = "kernels/pool.h"

    scaling: PoolScaling

    def simulate(self, context: Context) -> None:
        sums = context.read(self.sums).astype(np.int64) - self.scaling.input_zero_point * self.count
        self.write(context, self.scaling.apply(sums.astype(np.float32) / np.float32(self.count)))


def pool_window(layer: Layer) -> Window:
    options, shape = layer.options_as(Pool2DOptions), layer.input(0).shape
    channels = shape[-1] if shape else 1
    return Window.of(shape, (options.filter_height, options.filter_width), channels, options)


def _shapes(layer: Layer) -> list[Shape]:
    return [pool_window(layer).output_shape]


_FORMS = (
    *uniform(DType.FLOAT32, DType.INT8, DType.INT16),
    *uniform(DType.UINT8, reference=Reference.LITERT),
)
_NOTE = "An output with a scale of its own is rounded once, from float32."


@operator("AVERAGE_POOL_2D", forms=_FORMS, shapes=_shapes, note=_NOTE, scales=AVERAGED)
def lower_average_pool(layer: Layer, emit: Emitter) -> None:
    _emit_pool(layer, emit, Pooling.AVERAGE)


@operator("MAX_POOL_2D", forms=_FORMS, shapes=_shapes, note=_NOTE, scales=SAME_AS_INPUT)
def lower_max_pool(layer: Layer, emit: Emitter) -> None:
    _emit_pool(layer, emit, Pooling.MAX)


@operator(
    "L2_POOL_2D",
    forms=(*uniform(DType.FLOAT32), *uniform(*QUANTIZED, reference=Reference.FORMULA, steps=1)),
    shapes=_shapes,
    note="Integers are rounded from float32, so one next to a half may go either way.",
)
def lower_l2_pool(layer: Layer, emit: Emitter) -> None:
    _emit_pool(layer, emit, Pooling.L2)


def _keeps_scale(source: Tensor, result: Tensor) -> bool:
    if source.quantization is None or result.quantization is None:
        return True
    (scale, zero), (result_scale, result_zero) = scale_and_zero(source), scale_and_zero(result)
    # The reference overlooks this much, which would be a large part of an int16 scale.
    slack = 1e-6 if source.dtype is DType.INT8 else 0
    return zero == result_zero and math.isclose(scale, result_scale, rel_tol=1e-5, abs_tol=slack)


def _emit_pool(layer: Layer, emit: Emitter, pooling: Pooling) -> None:
    source, result, window = emit.view(layer.input(0)), emit.view(layer.output), pool_window(layer)
    activation = layer.options_as(Pool2DOptions).activation
    if result.dtype is DType.FLOAT32:
        bounds = FloatRange.of(activation)
        emit(PoolFloat(input=source, output=result, window=window, pooling=pooling, range=bounds))
        return
    limits = Range.of(activation, layer.output)
    is_plain = pooling is not Pooling.L2 and _sums_fit_int32(window, result.dtype)
    if is_plain and _keeps_scale(layer.input(0), layer.output):
        emit(Pool(input=source, output=result, window=window, pooling=pooling, range=limits))
        return
    (scale, zero), (result_scale, result_zero) = map(scale_and_zero, (layer.input(0), layer.output))
    require(scale / result_scale < 2**30, "its output scale is too small beside its input scale")
    scaling = PoolScaling(
        input_zero_point=zero, factor=scale / result_scale, zero_point=result_zero, range=limits
    )
    emit(PoolRescaled(input=source, output=result, window=window, pooling=pooling, scaling=scaling))
