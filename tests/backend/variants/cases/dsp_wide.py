"""The int8 cases, turned into int16 and uint8 layers."""

import itertools
from dataclasses import fields, replace

import numpy as np

from mcutool.backend.variants.dsp.wide_conv import WideConv32Dsp, WideConv64Dsp
from mcutool.backend.variants.dsp.wide_depthwise import WideDepthwise32Dsp, WideDepthwise64Dsp
from mcutool.backend.variants.dsp.wide_strips import WideStrips32Dsp, WideStrips64Dsp
from mcutool.ir.graph import DType
from mcutool.ir.program import View
from mcutool.ops.conv import ConvWide
from mcutool.ops.quantization import Range
from tests.backend.variants import convolutions
from tests.backend.variants.bench import Call
from tests.backend.variants.cases import calls_of
from tests.backend.variants.convolutions import POINT, Values, calls, layer, same, weights_view

# Of the activations and the weights.
_TYPES = (DType.UINT8, DType.UINT8), (DType.INT16, DType.INT8)
_WIDE_TYPES = *_TYPES, (DType.INT16, DType.INT16), (DType.INT16, DType.INT8)


def _widened(call, kind, dtype, weight_type, random):
    kernel, to, values = call.kernel, call.kernel.requantization, call.label.values
    weights, zero_points = kernel.weights.values().astype(np.int64), None
    bias = None if kernel.bias is None else kernel.bias.values()
    shifts, ends = to.shifts.astype(np.int64), np.array([to.range.low, to.range.high])
    is_int4 = call.label.nibbles and weight_type is DType.INT8
    if dtype is DType.UINT8:
        input_zero, output_zero = kernel.input_zero_point + 128, to.zero_point + 128
        ends += 128
    else:
        input_zero, output_zero = random.choice([0, 0, 0, 0, -300, 77], 2).tolist()
        ends = np.where(ends == 127, 2**15 - 1, 256 * ends)
    if weight_type is DType.UINT8:
        spread = 0 if values is Values.TIES else 30
        zero_points = 128 + random.integers(-spread, spread + 1, len(weights))
        if values is Values.EXTREME:
            zero_points = random.choice([0, 255], len(weights))
        weights, zero_points = weights + 128, zero_points.astype(np.int32)
    elif weight_type is DType.INT16:
        weights, shifts = 256 * weights + (values is Values.TYPICAL) * (weights % 251), shifts - 8
        if values is not Values.TIES and random.integers(3):
            ends_of_int16 = DType.INT16.limits if values is Values.EXTREME else ()
            zero_points = random.choice([-7000, 500, *ends_of_int16], len(weights)).astype(np.int32)
    if kind is ConvWide and bias is not None:
        bias = bias.astype(np.int64) << (random.choice([0, 14]) if values is Values.WILD else 0)
    changes = {
        "input": View.allocate("input", dtype, kernel.input.shape),
        "output": View.allocate("output", dtype, kernel.output.shape),
        "weights": weights_view(weights, DType.INT4)
        if is_int4
        else View.constant("weights", weights.astype(weight_type.numpy)),
        "weight_zero_points": zero_points,
        "bias": None if bias is None else View.constant("bias", bias),
        "input_zero_point": input_zero,
        "requantization": replace(
            to,
            shifts=np.clip(shifts, -31, 0 if kind is ConvWide else -1).astype(np.int8),
            zero_point=output_zero,
            range=Range(low=int(ends[0]), high=int(ends[1])),
        ),
    }
    return kind(**{each.name: getattr(kernel, each.name) for each in fields(kernel)} | changes)


def _wide_calls(variant, int8_calls):
    random, kind = np.random.default_rng(0), variant.replaces
    for call, types in zip(
        int8_calls, itertools.cycle(_WIDE_TYPES if kind is ConvWide else _TYPES)
    ):
        kernel = _widened(call, kind, *types, random)
        if variant.cycles(kernel):
            yield Call(kernel, (call.label, types), call.rows)


@calls_of(WideConv32Dsp, WideConv64Dsp)
def windows(variant):
    # The second lane is at the largest offset that a load takes, and then beyond it.
    large = [layer(POINT, same(2, 1), depth, 3) for depth in (2044, 2047, 2048, 2049)]
    large += [layer(POINT, same(5, 1), depth, 3) for depth in (682, 683)]
    large.append(layer(POINT, same(4, 1), 1, 683))  # The same for the last lane's output.
    windowed = calls(convolutions.convolutions(), *large, count=44)
    return _wide_calls(variant, windowed + calls(convolutions.dense_layers(), count=16))


@calls_of(WideStrips32Dsp, WideStrips64Dsp)
def strips(variant):
    many = layer(same(2, 3), same(7, 3), 293, 293, groups=293)
    square = calls(convolutions.depthwise_3x3_convolutions(), count=60)
    return _wide_calls(
        variant, calls(convolutions.depthwise_convolutions(), many, many, count=120) + square
    )


@calls_of(WideDepthwise32Dsp, WideDepthwise64Dsp)
def depthwise(variant):
    wide = calls(convolutions.depthwise_convolutions(), count=30)
    return _wide_calls(
        variant, wide + calls(convolutions.narrow_depthwise_convolutions(), count=30)
    )
