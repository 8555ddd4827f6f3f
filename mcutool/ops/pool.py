"""Average and maximum pooling. Padding takes no part in either."""

import enum
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mcutool.graph import Array, DType, Layer, Shape
from mcutool.graph.options import Pool2DOptions
from mcutool.ops.emitter import Emitter
from mcutool.ops.forms import uniform
from mcutool.ops.quantization import FloatRange, Range, require_same_quantization
from mcutool.ops.registry import operator
from mcutool.ops.window import Tap, Window, WindowKernel
from mcutool.program import Machine
from mcutool.program.struct import Fixed


class Pooling(enum.Enum):
    AVERAGE = enum.auto()
    MAX = enum.auto()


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


@dataclass(frozen=True, eq=False, kw_only=True)
class Pool(WindowKernel):
    source = "kernels/pool.h"

    pooling: Fixed[Pooling]
    range: Range

    def compute(self, machine: Machine, taps: Iterator[Tap], shape: Shape) -> Array:
        if self.pooling is Pooling.MAX:
            return self.range.apply(_maximum(taps, shape))
        sums, counts = _sum_and_count(taps, shape, np.int64)
        return self.range.apply(np.sign(sums) * ((np.abs(sums) + counts // 2) // counts))


@dataclass(frozen=True, eq=False, kw_only=True)
class PoolFloat(WindowKernel):
    source = "kernels/pool.h"

    pooling: Fixed[Pooling]
    range: FloatRange

    def compute(self, machine: Machine, taps: Iterator[Tap], shape: Shape) -> Array:
        if self.pooling is Pooling.MAX:
            return self.range.apply(_maximum(taps, shape))
        sums, counts = _sum_and_count(taps, shape, np.float64)
        return self.range.apply(sums / counts)


def _window(layer: Layer) -> Window:
    options, shape = layer.options_as(Pool2DOptions), layer.input(0).shape
    channels = shape[-1] if shape else 1
    return Window.of(shape, (options.filter_height, options.filter_width), channels, options)


def _shapes(layer: Layer) -> list[Shape]:
    return [_window(layer).output_shape]


@operator("AVERAGE_POOL_2D", forms=uniform(DType.FLOAT32, DType.INT8), shapes=_shapes)
def lower_average_pool(layer: Layer, emit: Emitter) -> None:
    _emit_pool(layer, emit, Pooling.AVERAGE)


@operator("MAX_POOL_2D", forms=uniform(DType.FLOAT32, DType.INT8), shapes=_shapes)
def lower_max_pool(layer: Layer, emit: Emitter) -> None:
    _emit_pool(layer, emit, Pooling.MAX)


def _emit_pool(layer: Layer, emit: Emitter, pooling: Pooling) -> None:
    source, result, window = emit.view(layer.input(0)), emit.view(layer.output), _window(layer)
    activation = layer.options_as(Pool2DOptions).activation
    if result.dtype is DType.FLOAT32:
        bounds = FloatRange.of(activation)
        emit(PoolFloat(input=source, output=result, window=window, pooling=pooling, range=bounds))
    else:
        require_same_quantization(layer.input(0), layer.output)
        limits = Range.of(activation, layer.output)
        emit(Pool(input=source, output=result, window=window, pooling=pooling, range=limits))
