from dataclasses import replace

import numpy as np
import pytest

from mcutool.backend.variants.dsp.conv import ConvDsp
from mcutool.backend.variants.dsp.dense import DenseDsp
from mcutool.backend.variants.dsp.depthwise import DepthwiseDsp
from mcutool.backend.variants.dsp.depthwise_3x3 import Depthwise3x3Dsp
from mcutool.backend.variants.dsp.depthwise_column import DepthwiseColumnDsp
from mcutool.backend.variants.dsp.matmul import Matmul32Dsp
from mcutool.backend.variants.dsp.pointwise import PointwiseDsp
from mcutool.backend.variants.portable.matmul import Matmul32Portable
from mcutool.backend.variants.thumb1.conv import DepthwiseThumb1
from mcutool.ir.graph import DType
from mcutool.ir.program import View
from mcutool.ops.quantization import Range, Requantization
from mcutool.ops.window import Axis
from mcutool.targets.cpu import find_cpu
from tests.backend.variants.bench import Bench, Call
from tests.backend.variants.choice import fastest_routine
from tests.backend.variants.convolutions import POINT, Values, layer, same, weights_view

M4 = find_cpu("cortex-m4")


def uniform_layer(depth, weight_a, weight_b):
    """Its sums are as large as any can be, and an error of 2**24 in one shows in the output."""
    weights = np.repeat(np.array([weight_a, weight_b], np.int8), depth).reshape(2, 1, 1, depth)
    return replace(
        layer(POINT, same(5, 1), depth, 2).kernel(),
        weights=View.constant("weights", weights),
        input_zero_point=0,
        requantization=Requantization(
            multipliers=np.array([2**30], np.int32),
            shifts=np.array([-17], np.int8),
            per_channel=False,
            zero_point=0,
            range=Range.whole(DType.INT8),
        ),
    )


@pytest.mark.parametrize("variant", [ConvDsp, DenseDsp])
def test_channels_that_share_a_word_stay_exact_on_both_sides_of_overflow(variant):
    shapes = [(511, -128, 127), (512, -128, 127), (516, 127, -128), (517, -127, 1), (8, -128, -1)]
    bench = Bench([(variant, Call(uniform_layer(*shape), shape)) for shape in shapes])
    bench.assert_matches_simulator(bench.run_in_unicorn())


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        (layer(same(8, 3), same(8, 3), 16, 16), ConvDsp),
        (replace(layer(same(8, 1), same(8, 1), 16, 16), relu=True), PointwiseDsp),
        (replace(layer(same(8, 1), same(8, 1), 16, 16), values=Values.WILD), ConvDsp),
        (layer(same(8, 1), same(8, 1), 68, 16), ConvDsp),
        (layer(same(49, 10, 2), same(10, 4, 2), 1, 64), ConvDsp),
        (layer(same(8, 3), same(8, 3), 16, 16, groups=16), Depthwise3x3Dsp),
        (layer(same(8, 5), same(8, 5), 16, 16, groups=16), DepthwiseDsp),
        (layer(same(30, 5), POINT, 64, 64, groups=64), DepthwiseColumnDsp),
        (layer(POINT, POINT, 128, 128), DenseDsp),
        (layer(POINT, same(8, 1), 8, 1366), ConvDsp),
        (layer(POINT, Axis(input=2, output=1, padding=-1), 128, 128), ConvDsp),
        (layer(Axis(input=1, output=2), POINT, 128, 128), ConvDsp),
        (layer(same(8, 3), same(8, 3), 8, 1366), ConvDsp),
        (layer(same(8, 5), same(8, 5), 2048, 2048, groups=2048), DepthwiseColumnDsp),
        (layer(same(8, 3), same(8, 3), 2048, 4096, groups=2048), DepthwiseThumb1),
        (layer(same(8, 3), same(8, 3), 16, 16, groups=2), ConvDsp),
    ],
)
def test_geometry_chooses_the_routine(case, expected):
    assert type(fastest_routine(case.kernel(), M4)) is expected


@pytest.mark.parametrize(
    "change",
    [
        {"weights": View.allocate("weights", DType.INT8, (1, 1, 1, 1))},
        {"bias": View.allocate("bias", DType.INT32, (1,))},
        {"weight_zero_points": np.ones(1, np.int32)},
        {"weights_per_image": True},
        {"input": View.allocate("input", DType.INT8, (1, 0, 1))},
        {"input": View.allocate("input", DType.INT16, (1, 1, 1))},
        {"input": View.allocate("input", DType.UINT8, (1, 1, 1))},
        {"weights": weights_view(np.ones((1, 1, 1, 2**17)), DType.INT4)},
    ],
    ids=lambda change: next(iter(change)),
)
def test_what_cannot_be_packed_is_read_as_it_lies(change):
    kernel = layer(POINT, POINT, 1, 1).kernel()
    assert all(
        variant.cycles(kernel) for variant in (ConvDsp, DenseDsp, DepthwiseDsp, DepthwiseColumnDsp)
    )
    changed = replace(kernel, **change)
    assert type(fastest_routine(changed, M4)) in (type(changed), Matmul32Dsp, Matmul32Portable)
