"""QUANTIZE, DEQUANTIZE and CAST. Only these kernels cross between floats and integers."""

import math
from dataclasses import replace

import numpy as np

from mcutool.ir.graph import Array, DType, Layer, Tensor
from mcutool.ir.graph.rounding import quantize
from mcutool.ir.program import RowForm, View
from mcutool.ir.program.struct import FloatTable, Int32Table, Learned, Level, Levels
from mcutool.ops.emitter import Emitter
from mcutool.ops.forms import QUANTIZED, STORABLE, Form, Reference
from mcutool.ops.quantization import (
    Range,
    channel_quantization,
    quantization_of,
    require_real_values,
    scale_and_zero,
    scale_ratio,
    zero_points_of,
)
from mcutool.ops.refusal import UnsupportedLayerError, require
from mcutool.ops.unary.mapping import MapKernel, unary_operator
from mcutool.ops.unary.ramps import emit_ramp


class Quantize(MapKernel):
    source = "kernels/convert.h"

    scale: Learned[float]
    zero_point: Level
    range: Range

    def apply(self, values: Array) -> Array:
        integers = quantize(values, self.scale, self.zero_point)
        return self.range.apply(np.nan_to_num(integers, nan=self.zero_point))


class Dequantize(MapKernel):
    source = "kernels/convert.h"

    scales: Learned[FloatTable]
    zero_points: Levels[Int32Table]
    channels: int
    run: int
    """How many consecutive elements share a channel."""

    def by_rows(self, most: int) -> RowForm | None:
        form = super().by_rows(most)
        if form is None or self.channels > 1:
            return None
        assert isinstance(form.kernel, Dequantize)
        return replace(form, kernel=replace(form.kernel, run=form.kernel.count))

    def apply(self, values: Array) -> Array:
        centred = values.reshape(-1, self.channels, self.run) - self.zero_points[:, np.newaxis]
        return np.ravel(centred.astype(np.float32) * self.scales[:, np.newaxis])


class Cast(MapKernel):
    source = "kernels/convert.h"

    def apply(self, values: Array) -> Array:
        dtype = self.output.dtype
        if not self.input.dtype.is_float or dtype.is_float or dtype is DType.BOOL:
            return values.astype(dtype.numpy)
        (least, greatest), reals = dtype.limits, np.nan_to_num(values.astype(np.float64))
        # The greatest int64 is not a float, so it cannot be a bound for clipping.
        beyond = reals >= greatest + 1
        within = np.where(beyond, 0, np.maximum(reals, least)).astype(dtype.numpy)
        return np.where(beyond, greatest, within)


_SIGNED = (DType.INT8, DType.INT16)


@unary_operator(
    "QUANTIZE",
    Form(((DType.FLOAT32, *_SIGNED, DType.INT32),), _SIGNED),
    Form((_SIGNED,), DType.INT32),
    Form((DType.INT8,), DType.UINT8),
    Form((DType.UINT8,), DType.INT8),
    Form(((DType.FLOAT32, DType.UINT8),), DType.UINT8, Reference.LITERT),
    Form((DType.UINT8,), DType.INT16, Reference.LITERT),
    Form(((DType.INT16, DType.INT32),), DType.UINT8, Reference.FORMULA, steps=1),
    note="Infinities saturate, and NaN gives the zero point. Requantising rounds twice. "
    "A scale per channel is for float constants only.",
)
def lower_quantize(layer: Layer, emit: Emitter) -> None:
    source = layer.input(0)
    if source.dtype.is_float and source.is_constant and quantization_of(layer.output).per_channel:
        emit.bind(layer.output, _quantize_channels(source, layer.output))
    elif source.dtype.is_float:
        scale, zero_point = scale_and_zero(layer.output)
        limits = Range.whole(layer.output.dtype)
        emit(Quantize.over(layer, emit, scale=scale, zero_point=zero_point, range=limits))
    else:
        emit_ramp(layer, emit, scale_ratio(layer), scale_ratio(layer))


def _quantize_channels(weights: Tensor, result: Tensor) -> View:
    """Quantisation-aware training leaves this in a model that is converted with no optimisation."""
    require_real_values(result)
    reals = np.nan_to_num(weights.values(), posinf=np.inf, neginf=-np.inf)
    stored = Range.whole(result.dtype).apply(result.quantize(reals))
    return View.constant(result.name, stored.astype(result.dtype.numpy))


@unary_operator(
    "DEQUANTIZE",
    Form((QUANTIZED,), DType.FLOAT32),
    Form((DType.FLOAT16,), DType.FLOAT32, Reference.LITERT),
    Form(((DType.INT4, DType.INT32),), DType.FLOAT32, Reference.FORMULA),
    note="float16, int4 and a scale per channel are for constants only.",
)
def lower_dequantize(layer: Layer, emit: Emitter) -> None:
    source = layer.input(0)
    if source.dtype.is_float:
        emit(Cast.over(layer, emit))
        return
    quantization, run = quantization_of(source), source.size
    if quantization.per_channel:
        if not source.is_constant:
            raise UnsupportedLayerError(f"{source.name!r} has a scale per channel but is computed")
        axis = quantization.axis
        require(0 <= axis < source.rank, f"{source.name!r} has scales along no axis of its own")
        quantization, run = channel_quantization(source, axis), math.prod(source.shape[axis + 1 :])
    scales = np.array(quantization.scales, np.float32)
    zero_points = np.array(zero_points_of(source), np.int32)
    emit(
        Dequantize.over(
            layer, emit, scales=scales, zero_points=zero_points, channels=len(scales), run=run
        )
    )


_CAST_BY_TFLM = (DType.FLOAT32, *_SIGNED, DType.INT32)


@unary_operator(
    "CAST",
    Form(((*_CAST_BY_TFLM, DType.BOOL),), _CAST_BY_TFLM),
    Form(((DType.UINT8, DType.INT64),), _CAST_BY_TFLM, Reference.LITERT),
    Form((STORABLE,), (DType.UINT8, DType.INT64, DType.BOOL), Reference.LITERT),
    Form((DType.FLOAT16,), DType.FLOAT32, Reference.LITERT),
    Form((_CAST_BY_TFLM,), DType.UINT32),
    Form((DType.UINT32,), _CAST_BY_TFLM),
    note="Scales are ignored. Integers wrap. Floats round towards zero and saturate, "
    "and NaN gives 0. uint32 is for the signal operators, and no input or output of a model.",
)
def lower_cast(layer: Layer, emit: Emitter) -> None:
    emit(Cast.over(layer, emit))
