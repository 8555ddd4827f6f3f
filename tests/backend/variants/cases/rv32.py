"""The RISC-V variants take the calls of their counterparts, and some of their own."""

from dataclasses import replace

import numpy as np

from mcutool.backend.variants.rv32.add import AddRv32
from mcutool.backend.variants.rv32.conv import ConvRv32
from mcutool.backend.variants.rv32.dense import DenseRv32
from mcutool.backend.variants.rv32.depthwise import DepthwisePixelRv32, DepthwiseRv32
from mcutool.backend.variants.rv32.pool import PoolRv32
from mcutool.ir.graph import DType
from mcutool.ir.program import View
from mcutool.ops.quantization import Range, Requantization
from tests.backend.variants import convolutions
from tests.backend.variants.bench import Call
from tests.backend.variants.cases import calls_of, mve_pool, portable
from tests.backend.variants.convolutions import POINT, calls, layer, same

calls_of(ConvRv32)(portable.windows)
calls_of(DenseRv32)(portable.dense_layers)
calls_of(AddRv32)(portable.sums)
calls_of(PoolRv32)(mve_pool.pools)


@calls_of(ConvRv32)
def grouped(_):
    fixed = layer(same(3, 2), same(7, 5), 10, 6, 2), layer(same(4, 3), same(9, 1), 9, 21, 3)
    return calls(convolutions.depthwise_convolutions(), *fixed, count=12)


@calls_of(DenseRv32)
def several_blocks(_):
    for channels in 15, 16, 17, 31, 37:
        for nibbles in False, True:
            case = replace(layer(POINT, POINT, 22, channels), nibbles=nibbles)
            yield Call(case.kernel(), case)


@calls_of(DepthwiseRv32, DepthwisePixelRv32)
def depthwise_windows(variant):
    fixed = [
        layer(same(3, 3), same(37, 3), 19, 19, 19),
        layer(same(3, 3, 2), same(50, 3, 2), 5, 10, 5),
        layer(same(2, 2), same(45, 13), 3, 3, 3),
        # Inputs further apart than a load can reach.
        layer(POINT, same(13, 3), 700, 700, 700),
        layer(POINT, same(9, 7, 1, 2), 2100, 2100, 2100),
    ]
    drawn = calls(convolutions.depthwise_convolutions(), *fixed, count=70)
    drawn += calls(convolutions.narrow_depthwise_convolutions(), count=20)
    return [call for call in drawn if variant.cycles(call.kernel) is not None]


@calls_of(DenseRv32)
def roundings(_):
    """Sums where the two roundings meet a half, and on both sides of the short form's limits."""
    limits = [
        sign * (2**bits - less) for sign in (1, -1) for bits in (29, 30, 31) for less in (1, 2)
    ]
    for multiplier in 2**30, 0x5A82_799A, 2**31 - 1:
        for right_shift, zero_point in (0, 5), (1, -128), (9, 3), (17, 127), (17, -128), (18, 127):
            ties = [
                (((2 * step + 1) << (30 + right_shift)) - 2**30) // multiplier + nudge
                for step in (-200, -64, -2, -1, 0, 1, 63, 200)
                for nudge in (-1, 0, 1, 2)
            ]
            sums = np.array([*ties, *limits, -2, -1, 0, 1], np.int32)
            to = Requantization(
                multipliers=np.array([multiplier], np.int32),
                shifts=np.array([-right_shift], np.int8),
                per_channel=False,
                zero_point=zero_point,
                range=Range.whole(DType.INT8),
            )
            kernel = replace(
                layer(POINT, POINT, 1, len(sums)).kernel(),
                weights=View.constant("weights", np.zeros((len(sums), 1, 1, 1), np.int8)),
                bias=View.constant("bias", sums),
                requantization=to,
            )
            yield Call(kernel, (multiplier, right_shift, zero_point))
