"""Transposed convolution, as ordinary convolutions that multiply by no inserted zeros.

Along an axis, tap `k` of input `i` adds to output `i * stride + k - padding`. So the outputs with
`output + padding == position * stride + phase` meet only every `stride`th tap from `phase`: they
are a stride-1 convolution with those taps reversed. Phases with the same taps and positions are
made in one call, as extra channels, which leaves at most four groups an axis for any stride.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from mcutool.ir.graph import DType, Layer, Shape
from mcutool.ir.graph.options import TransposeConvOptions
from mcutool.ir.program import View
from mcutool.ops.arguments import constant_ints
from mcutool.ops.copy import copy, scalar
from mcutool.ops.emitter import Emitter
from mcutool.ops.forms import INDEX, Form
from mcutool.ops.linear.layout import arranged, staged
from mcutool.ops.linear.product import (
    FLOAT,
    INT8,
    INT16,
    NOTE,
    Product,
    checked_weights,
    weighted_forms,
)
from mcutool.ops.refusal import UnsupportedLayerError, require
from mcutool.ops.registry import operator
from mcutool.ops.scale_rules import Weighted
from mcutool.ops.strided import Strided
from mcutool.ops.walk import dense_strides
from mcutool.ops.window import Axis, Window

_SOURCE, _BIAS = 2, 3


@dataclass(frozen=True)
class _Phases:
    """Adjacent phases of one axis, and the convolution that makes them."""

    count: int
    axis: Axis
    stride: int
    last_tap: int
    """The last tap of the first phase, which the convolution meets first."""
    first_output: int


def _phases(inputs: int, forward: Axis) -> Iterator[_Phases]:
    """`forward` is the convolution that is transposed. Phases that meet no tap are left out."""
    stride, padding, end = forward.stride, forward.padding, forward.input + forward.padding
    cuts = sorted({0, forward.taps % stride, padding % stride, end % stride, stride})
    for phase, next_phase in itertools.pairwise(cuts):
        taps = range(phase, forward.taps, stride)
        first, stop = (-((phase - bound) // stride) for bound in (padding, end))
        if taps and first < stop:
            axis = Axis(
                input=inputs, output=stop - first, taps=len(taps), padding=len(taps) - 1 - first
            )
            yield _Phases(
                next_phase - phase, axis, stride, taps[-1], first * stride + phase - padding
            )


def _forward_window(layer: Layer) -> Window:
    """The window of the convolution that this layer transposes, which sets the padding."""
    source = layer.input(_SOURCE)
    channels, height, width, depth = checked_weights(layer, 4, 0, _BIAS)
    require(source.rank == 4, f"its input must have 4 axes, not {source.rank}")
    if layer.input(0).data is None and len(layer.outputs) == 1:
        shape = source.shape[:1] + layer.output.shape[1:]
    else:
        shape = constant_ints(layer, 0, "output shape")
    require(
        len(shape) == 4
        and (shape[0], shape[3], depth) == (source.shape[0], channels, source.shape[3]),
        f"{source.describe()} and weights {list(layer.input(1).shape)} cannot give {list(shape)}",
    )
    return Window.of(shape, (height, width), depth, layer.options_as(TransposeConvOptions))


def _shapes(layer: Layer) -> list[Shape]:
    forward = _forward_window(layer)
    return [(forward.batches, forward.y.input, forward.x.input, forward.input_channels)]


def _bias(layer: Layer, emit: Emitter) -> View | None:
    bias = emit.optional_view(layer.optional_input(_BIAS))
    if bias is None or bias.dtype is not DType.INT16:
        return bias
    if not bias.is_constant:
        raise UnsupportedLayerError("its int16 bias is computed at run time")
    return View.constant(bias.buffer.name, bias.values().astype(np.int64))


@operator(
    "TRANSPOSE_CONV",
    forms=(
        *(
            replace(form, inputs=(INDEX, form.inputs[1], form.inputs[0], form.inputs[2]))
            for form in weighted_forms(in_tflite_micro=(FLOAT, INT8, INT16))
        ),
        Form((INDEX, DType.INT8, DType.INT16, DType.INT16), DType.INT16),
    ),
    shapes=_shapes,
    macs=lambda layer: layer.input(_SOURCE).size * math.prod(layer.input(1).shape[:3]),
    note=f"{NOTE} An output shape that is not known at build time is taken from the file.",
    scales=Weighted(source=_SOURCE, bias=3),
)
def lower_transposed_conv(layer: Layer, emit: Emitter) -> None:
    product, forward = Product.of(layer), _forward_window(layer)
    _, height, width, _ = product.source.shape
    groups = list(itertools.product(_phases(height, forward.y), _phases(width, forward.x)))
    bias = _bias(layer, emit)
    pixels = sum(y.count * y.axis.output * x.count * x.axis.output for y, x in groups)
    if pixels < forward.y.input * forward.x.input:
        _fill_with_bias(emit, product, bias)
    for y, x in groups:
        _emit_phases(emit, product, bias, y, x)


def _fill_with_bias(emit: Emitter, product: Product, bias: View | None) -> None:
    """A stride larger than the kernel leaves pixels that are like a window wholly in padding."""
    result, channels = emit.view(product.output), product.output.shape[3]
    outside = Axis(input=1, output=1, padding=1)
    window = Window.whole(1, outside, outside, (1, channels))
    source = scalar(0, result.dtype)
    weights = emit.view(product.weights).part(0, (channels, 1, 1, 1))
    pixel = emit.temporary("bias", result.dtype, (channels,))
    emit(product.kernel(window, source, weights, bias, pixel))
    copy(emit, Strided.of(pixel).broadcast(result.shape), result)


def _emit_phases(
    emit: Emitter, product: Product, bias: View | None, y: _Phases, x: _Phases
) -> None:
    channels, _, _, depth = product.weights.shape
    batches, phases = product.output.shape[0], y.count * x.count
    window = Window.whole(batches, y.axis, x.axis, (depth, phases * channels))

    channel, row, column, _ = dense_strides(product.weights.shape)
    taps = Strided(
        emit.view(product.weights),
        shape=(y.count, x.count, channels, y.axis.taps, x.axis.taps, depth),
        strides=(row, column, channel, -y.stride * row, -x.stride * column, 1),
        start=y.last_tap * row + x.last_tap * column,
    )
    weights = arranged(emit, taps, "weights").reshape((phases * channels, *taps.shape[3:]))
    biases = bias and arranged(emit, Strided(bias, (phases, channels), (0, 1)), "bias")

    image, row, column, _ = dense_strides(product.output.shape)
    target = Strided(
        emit.view(product.output),
        shape=(batches, y.axis.output, x.axis.output, y.count, x.count, channels),
        strides=(image, y.stride * row, x.stride * column, row, column, 1),
        start=y.first_output * row + x.first_output * column,
    )
    with staged(emit, target) as made:
        emit(product.kernel(window, emit.view(product.source), weights, biases, made))
