"""Sums, means, products, extremes and logical reductions over any set of axes."""

import numpy as np

from mcutool.ir.graph import DType, Layer, Shape
from mcutool.ir.graph.options import ReducerOptions
from mcutool.ir.graph.rounding import round_away
from mcutool.ir.program import Kernel, View
from mcutool.ops.arguments import constant_ints, positive_axis
from mcutool.ops.copy import Copy
from mcutool.ops.emitter import Emitter
from mcutool.ops.fixedpoint import LARGEST_WIDE_SHIFT
from mcutool.ops.forms import INDEX, QUANTIZED, Form, Reference, uniform
from mcutool.ops.quantization import Scale, scale_and_zero, scale_ratio
from mcutool.ops.reduce.groups import Groups
from mcutool.ops.reduce.kernels import (
    QuantizedProduct,
    QuantizedSum,
    Reduce,
    ReduceFloat,
    Reduction,
)
from mcutool.ops.reduce.rescaling import Rescaling
from mcutool.ops.refusal import UnsupportedLayerError
from mcutool.ops.registry import operator
from mcutool.ops.scale_rules import AVERAGED, SAME_AS_INPUT

_PLAIN = (DType.INT32, DType.INT64)


def _forms(*, tflm: tuple[DType, ...] = (), litert: tuple[DType, ...] = ()) -> tuple[Form, ...]:
    return (
        *uniform(*tflm, then=(INDEX,)),
        *uniform(*litert, then=(INDEX,), reference=Reference.LITERT),
    )


_SUMS = _forms(tflm=(DType.FLOAT32, DType.INT8, DType.INT16), litert=(DType.UINT8, *_PLAIN))
_EXTREMES = _forms(tflm=(DType.FLOAT32, DType.INT8), litert=(DType.UINT8, DType.INT16, *_PLAIN))
_PRODUCTS = (
    *_forms(litert=(DType.FLOAT32, DType.INT8, DType.INT16, *_PLAIN)),
    *uniform(DType.UINT8, then=(INDEX,), reference=Reference.FORMULA),
)


def reduced_axes(layer: Layer) -> set[int]:
    """A scalar has nothing to reduce, whatever axes are listed."""
    listed, rank = constant_ints(layer, 1, "list of axes"), layer.input(0).rank
    return {positive_axis(axis, rank) for axis in listed if rank}


def _shapes(layer: Layer) -> list[Shape]:
    axes, shape = reduced_axes(layer), layer.input(0).shape
    if layer.options_as(ReducerOptions).keep_dims:
        return [tuple(1 if axis in axes else size for axis, size in enumerate(shape))]
    return [tuple(size for axis, size in enumerate(shape) if axis not in axes)]


@operator(
    "SUM", forms=_SUMS, shapes=_shapes, note="As in the reference, quantised sums wrap at 32 bits."
)
def lower_sum(layer: Layer, emit: Emitter) -> None:
    _lower(layer, emit, Reduction.SUM)


@operator(
    "MEAN",
    forms=_SUMS,
    shapes=_shapes,
    note="The mean of no elements is zero.",
    scales=AVERAGED,
)
def lower_mean(layer: Layer, emit: Emitter) -> None:
    _lower(layer, emit, Reduction.MEAN)


@operator(
    "REDUCE_PROD",
    forms=_PRODUCTS,
    shapes=_shapes,
    note="A quantised product is rounded after each factor, and uint8 gives what int8 would.",
)
def lower_product(layer: Layer, emit: Emitter) -> None:
    _lower(layer, emit, Reduction.PRODUCT)


@operator("REDUCE_ANY", forms=_forms(litert=(DType.BOOL,)), shapes=_shapes)
@operator(
    "REDUCE_MAX", forms=_EXTREMES, shapes=_shapes, note="NaN is passed over.", scales=SAME_AS_INPUT
)
def lower_max(layer: Layer, emit: Emitter) -> None:
    _lower(layer, emit, Reduction.MAX)


@operator("REDUCE_ALL", forms=_forms(tflm=(DType.BOOL,)), shapes=_shapes)
@operator(
    "REDUCE_MIN", forms=_EXTREMES, shapes=_shapes, note="NaN is passed over.", scales=SAME_AS_INPUT
)
def lower_min(layer: Layer, emit: Emitter) -> None:
    _lower(layer, emit, Reduction.MIN)


def _lower(layer: Layer, emit: Emitter, reduction: Reduction) -> None:
    source, result = emit.view(layer.input(0)), emit.view(layer.output)
    groups = Groups.of(source.shape, reduced_axes(layer))
    if source.dtype not in QUANTIZED:
        emit(_plain(source, result, groups, reduction))
    elif reduction in (Reduction.SUM, Reduction.MEAN):
        divisor = max(groups.size, 1) if reduction is Reduction.MEAN else 1
        emit(_quantized_sum(layer, source, result, groups, divisor))
    elif reduction is Reduction.PRODUCT:
        emit(_quantized_product(layer, source, result, groups))
    elif layer.input(0).quantization == layer.output.quantization:
        emit(_plain(source, result, groups, reduction))
    else:
        # An extreme keeps the input's scale, and a sum of one element changes that.
        extremes = emit.temporary("extremes", result.dtype, result.shape)
        emit(_plain(source, extremes, groups, reduction))
        emit(_quantized_sum(layer, extremes, result, Groups.of(result.shape, ()), 1))


def _plain(
    source: View, result: View, groups: Groups, reduction: Reduction
) -> Reduce | ReduceFloat:
    identity = reduction.identity(source.dtype)
    if source.dtype is DType.FLOAT32:
        return ReduceFloat(
            input=source, output=result, groups=groups, reduction=reduction, identity=identity
        )
    stored = View.constant("identity", np.array([identity], source.dtype.numpy))
    return Reduce(input=source, output=result, groups=groups, reduction=reduction, identity=stored)


def _quantized_sum(
    layer: Layer, source: View, result: View, groups: Groups, divisor: int
) -> QuantizedSum:
    scale = Scale.of(scale_ratio(layer))
    # The reference divides the multiplier after rounding it, and truncates the quotient.
    bits = min(divisor.bit_length() - 1, 31 + scale.shift)
    scale = Scale(multiplier=(scale.multiplier << bits) // divisor, shift=scale.shift - bits)
    rescaling = Rescaling.of(layer, scale)
    return QuantizedSum(input=source, output=result, groups=groups, rescaling=rescaling)


def _quantized_product(layer: Layer, source: View, result: View, groups: Groups) -> Kernel:
    output_scale, zero_point = scale_and_zero(layer.output)
    if not groups.size:
        one = np.clip(round_away(1 / output_scale) + zero_point, *result.dtype.limits)
        ones = View.constant("ones", np.full(result.shape, one, result.dtype.numpy))
        return Copy.whole(ones, result)
    scale = Scale.of(scale_and_zero(layer.input(0))[0] / output_scale ** (1 / groups.size))
    if scale.shift > LARGEST_WIDE_SHIFT:
        raise UnsupportedLayerError("its output scale is too small beside its input scale")
    rescaling = Rescaling.of(layer, scale)
    return QuantizedProduct(input=source, output=result, groups=groups, rescaling=rescaling)
