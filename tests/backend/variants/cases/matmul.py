"""Products of matrices that are both computed."""

from dataclasses import fields, replace

import numpy as np

from mcutool.backend.variants.dsp.matmul import Matmul32Dsp, Matmul64Dsp
from mcutool.backend.variants.portable.matmul import Matmul32Portable, Matmul64Portable
from mcutool.ir.graph import DType
from mcutool.ir.program import View
from mcutool.ops.conv import ConvWide
from mcutool.ops.linear.matrix import matrix_window
from mcutool.ops.quantization import Range
from tests.backend.variants.bench import Call
from tests.backend.variants.cases import calls_of
from tests.backend.variants.cases.dsp_elementwise import pick
from tests.backend.variants.convolutions import Case, Values


def _draw(random, kind, depth):
    images, pixels, channels = random.integers(1, (4, 5, 14)).tolist()
    values = Values.TYPICAL if kind is ConvWide else pick(random, Values.TYPICAL, *Values)
    like = Case(matrix_window(images, pixels, depth, channels), 1, values, depth).kernel()
    dtype = DType.INT16 if kind is ConvWide else pick(random, DType.INT8, DType.UINT8)
    to, lift = like.requantization, 128 * (dtype is DType.UINT8)
    is_plain = pick(random, True, True, False)
    if is_plain:
        to = replace(to, multipliers=to.multipliers[:1], shifts=to.shifts[:1], per_channel=False)
    limits = Range(low=to.range.low + lift, high=to.range.high + lift)
    to = replace(to, zero_point=to.zero_point + lift, range=limits)
    if kind is ConvWide:
        to = replace(
            to, shifts=to.shifts - np.int8(pick(random, 4, 8, 10)), range=Range.whole(dtype)
        )
    zero_points = np.resize(random.integers(*dtype.limits, 1 if is_plain else channels), channels)
    sets, bias_type = pick(random, 1, images), DType.INT64 if kind is ConvWide else DType.INT32
    biases = random.integers(-5000, 5000, channels).astype(bias_type.numpy)
    changes = {
        "input": View.allocate("input", dtype, like.input.shape),
        "output": View.allocate("output", dtype, like.output.shape),
        "weights": View.allocate("weights", dtype, (sets * channels, 1, 1, depth)),
        "weights_per_image": sets > 1,
        "weight_zero_points": pick(random, None, zero_points.astype(np.int32)),
        "bias": None if is_plain else View.constant("bias", biases),
        "input_zero_point": like.input_zero_point + lift,
        "requantization": to,
    }
    if kind is ConvWide and is_plain:
        changes |= {"input_zero_point": 0, "weight_zero_points": None}
    kernel = kind(**{each.name: getattr(like, each.name) for each in fields(like)} | changes)
    if images == 1 and pixels > 1 and pick(random, True, False):
        return Call(kernel.upright(), kernel, range(1, 3))
    return Call(kernel, kernel)


@calls_of(Matmul32Dsp, Matmul64Dsp, Matmul32Portable, Matmul64Portable)
def products(variant):
    random = np.random.default_rng(0)
    drawn = (_draw(random, variant.replaces, depth) for depth in [*range(1, 46), 150])
    return [call for call in drawn if variant.cycles(call.kernel)]
