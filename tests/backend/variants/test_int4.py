"""Int4 weights against int8's: the cycles that they cost, and the flash that they save."""

import functools
from dataclasses import replace

import numpy as np
import pytest

from mcutool.backend.plan.usage import flash_usage
from mcutool.backend.variants.dsp.conv import ConvAddDsp, ConvDsp, LeanConvDsp
from mcutool.backend.variants.dsp.dense import DenseDsp
from mcutool.backend.variants.dsp.depthwise import DepthwiseDsp
from mcutool.backend.variants.dsp.depthwise_3x3 import Depthwise3x3Dsp
from mcutool.backend.variants.dsp.depthwise_column import DepthwiseColumnDsp
from mcutool.backend.variants.dsp.pointwise import PointwiseDsp
from mcutool.backend.variants.portable.conv import ConvPortable, DensePortable
from mcutool.backend.variants.thumb1.conv import ConvThumb1, DenseThumb1
from mcutool.ir.graph import DType
from mcutool.ops.quantization import Range, Requantization
from mcutool.targets.cpu import find_cpu
from tests.backend.variants.bench import Bench, Call
from tests.backend.variants.choice import fastest_routine
from tests.backend.variants.convolutions import POINT, layer, same, weights_view
from tests.backend.variants.residuals import with_addition

MIXING = [
    (ConvDsp, layer(same(4, 3), same(8, 3), 32, 16)),
    (ConvDsp, layer(same(5, 1), same(5, 1), 64, 32)),
    (ConvDsp, layer(same(7, 3, 2), same(9, 3, 2), 3, 7)),
    (ConvDsp, layer(same(3, 2), same(7, 5), 10, 6, groups=2)),
    (ConvDsp, layer(same(1, 3), same(4, 3), 160, 8)),
    (PointwiseDsp, layer(same(5, 1), same(5, 1), 64, 32)),
    (PointwiseDsp, layer(same(4, 1), same(7, 1), 8, 15)),
    (LeanConvDsp, layer(same(3, 3), same(3, 3), 24, 16)),
    (ConvAddDsp, layer(same(4, 3), same(4, 3), 16, 16)),
    (DenseDsp, layer(POINT, POINT, 128, 64)),
    (DenseDsp, layer(POINT, POINT, 1500, 8)),
    (DenseDsp, layer(POINT, POINT, 13, 7)),
    (ConvThumb1, layer(same(2, 3), same(4, 3), 8, 16)),
    (DenseThumb1, layer(POINT, POINT, 64, 16)),
    (ConvPortable, layer(same(2, 3), same(4, 3), 8, 16)),
    (DensePortable, layer(POINT, POINT, 64, 16)),
]
DEPTHWISE = [
    (Depthwise3x3Dsp, layer(same(3, 3), same(3, 3), 32, 32, groups=32)),
    (Depthwise3x3Dsp, layer(same(9, 3, 2), same(9, 3, 2), 7, 7, groups=7)),
    (DepthwiseDsp, layer(same(7, 5), same(7, 5), 9, 9, groups=9)),
    (DepthwiseDsp, layer(same(4, 5), same(3, 5), 9, 9, groups=9)),
    (DepthwiseColumnDsp, layer(same(12, 12), POINT, 24, 24, groups=24)),
]
LAYERS = MIXING + DEPTHWISE


def kernel_of(variant, case, nibbles):
    kernel = replace(case, nibbles=nibbles, relu=variant is not ConvAddDsp).kernel()
    return with_addition(kernel, np.random.default_rng(1)) if variant is ConvAddDsp else kernel


@functools.cache
def modelled_cycles(nibbles):
    return Bench([(each, Call(kernel_of(each, case, nibbles))) for each, case in LAYERS]).cycles()


@pytest.mark.parametrize("number", range(len(LAYERS)))
def test_they_take_little_more_time(number):
    assert modelled_cycles(True)[number] <= 1.15 * modelled_cycles(False)[number]


def constant_bytes(variant, case, nibbles):
    return flash_usage(Bench([(variant, Call(kernel_of(variant, case, nibbles)))]).plan).nbytes


@pytest.mark.parametrize(("variant", "case"), LAYERS)
def test_they_stay_packed(variant, case):
    saved = constant_bytes(variant, case, False) - constant_bytes(variant, case, True)
    assert saved >= 0.4 * case.kernel().weights.size


@pytest.mark.parametrize("cpu", ["generic", "cortex-m0plus", "cortex-m4", "cortex-m55"])
def test_they_get_the_routine_that_int8_gets(cpu):
    for _, case in LAYERS:
        kernels = (replace(case, nibbles=nibbles).kernel() for nibbles in (False, True))
        assert len({type(fastest_routine(kernel, find_cpu(cpu))) for kernel in kernels}) == 1


@pytest.mark.parametrize("variant", [ConvDsp, LeanConvDsp, DenseDsp])
def test_sums_stay_exact_on_both_sides_of_overflow(variant):
    to = Requantization(
        multipliers=np.array([2**30], np.int32),
        shifts=np.array([-13], np.int8),
        per_channel=False,
        zero_point=0,
        range=Range.whole(DType.INT8),
    )
    calls = []
    for depth, pair in (511, (-8, 7)), (512, (-8, 7)), (512, (1, -8)), (586, (7, 7)):
        weights = weights_view(np.repeat(pair, depth).reshape(2, 1, 1, depth), DType.INT4)
        kernel = layer(POINT, same(7, 1), depth, 2).kernel()
        kernel = replace(kernel, weights=weights, input_zero_point=0, requantization=to)
        calls.append((variant, Call(kernel, (depth, pair))))
    random = replace(layer(same(2, 3), same(7, 3), 161, 3), nibbles=True)
    if variant is not DenseDsp:
        calls.append((variant, Call(random.kernel(), random)))
    bench = Bench([*calls, (variant, Call(kernel_of(variant, layer(POINT, POINT, 1500, 8), True)))])
    bench.assert_matches_simulator(bench.run_in_unicorn())
