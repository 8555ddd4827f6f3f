"""Float layers over the geometries of the int8 ones."""

import math
from dataclasses import replace

import numpy as np

from mcutool.backend.variants.fpu.conv import ConvFpu
from mcutool.ir.graph import DType
from mcutool.ir.program import View
from mcutool.ops.conv import ConvFloat
from mcutool.ops.quantization import FloatRange
from mcutool.ops.window import Axis, Window
from tests.backend.variants import convolutions
from tests.backend.variants.bench import Call
from tests.backend.variants.cases import calls_of
from tests.backend.variants.cases.portable_float import RANGES, unusual_values
from tests.backend.variants.convolutions import POINT, Case, draw_examples, layer, same

_WEIGHT_TYPES = np.float32, np.float16, np.float32, np.int8


def float_kernel(case, weight_type=np.float32, bounds=RANGES[0]):
    window, random = case.window, np.random.default_rng(case.seed)
    channels = window.output_channels
    shape = channels, window.y.taps, window.x.taps, window.input_channels // case.groups
    weights, scales = random.normal(size=shape) / math.sqrt(math.prod(shape[1:])), None
    if weight_type is np.int8:
        weights = random.integers(-128, 128, shape)
        scales = random.uniform(0.001, 0.01, random.choice([1, channels])).astype(np.float32)
    bias = random.normal(size=channels).astype(np.float32)
    input_shape = window.input_rows_held, window.x.input, window.input_channels
    output_shape = window.output_rows_held, window.x.output, channels
    return ConvFloat(
        input=View.allocate("input", DType.FLOAT32, input_shape),
        output=View.allocate("output", DType.FLOAT32, output_shape),
        window=window,
        weights=View.constant("weights", weights.astype(weight_type)),
        bias=View.constant("bias", bias) if random.integers(4) else None,
        groups=case.groups,
        range=FloatRange(low=bounds[0], high=bounds[1]),
        weight_scales=scales,
        scale_per_channel=scales is not None and len(scales) > 1,
    )


@calls_of(ConvFpu)
def random_layers(_):
    cases = [
        *draw_examples(convolutions.convolutions(), 20),
        *draw_examples(convolutions.depthwise_convolutions(), 12),
        *draw_examples(convolutions.dense_layers(), 6),
    ]
    for index, case in enumerate(cases):
        kernel = float_kernel(case, _WEIGHT_TYPES[index % 4], RANGES[index % 5])
        values = unusual_values(np.random.default_rng(index), kernel.input) if index % 3 else {}
        yield Call(kernel, case, case.rows, values)


@calls_of(ConvFpu)
def large_and_grouped_layers(_):
    """Offsets outgrow their instructions, and groups take one tile or several."""
    for case in (
        layer(POINT, same(6, 3), 300, 2),
        layer(POINT, same(3, 2), 1031, 3),
        layer(POINT, POINT, 1, 1028),
        layer(same(3, 2), same(17, 3, stride=2), 6, 20, groups=2),
        layer(POINT, same(20, 3, dilation=7), 9, 6, groups=3),
    ):
        yield Call(float_kernel(case), case)
    deep = layer(POINT, same(2, 3), 1100, 2)
    yield Call(float_kernel(deep, np.int8), deep)


@calls_of(ConvFpu)
def weights_computed_at_run_time(_):
    case = Case(Window.whole(3, POINT, same(5, 1), (7, 4)))
    weights = View.allocate("weights", DType.FLOAT32, (12, 1, 1, 7))
    bias = View.allocate("bias", DType.FLOAT32, (4,))
    yield Call(
        replace(float_kernel(case), weights=weights, bias=bias, weights_per_image=True), case
    )


@calls_of(ConvFpu)
def values_that_are_not_finite(_):
    """Corner taps are infinite, and leave finite the outputs for which they are padding."""
    case = layer(same(3, 3), Axis(input=7, output=10, taps=3, padding=3), 2, 4)
    for index, bounds in enumerate(RANGES):
        kernel = float_kernel(case, _WEIGHT_TYPES[index % 2], bounds)
        weights = kernel.weights.values().copy()
        weights[0, 0, 0, 0], weights[1, 2, 2, 1], weights[2, 0, 2, 0] = np.inf, -np.inf, np.nan
        inputs = np.random.default_rng(index).normal(size=kernel.input.shape)
        inputs[0, 0, 0], inputs[2, 3, 1], inputs[0, 6, 1] = 0, np.inf, np.nan
        kernel = replace(kernel, weights=View.constant("weights", weights))
        yield Call(kernel, (case, bounds), values={kernel.input.buffer: inputs})
