import functools
from dataclasses import replace

import numpy as np
import pytest

from mcutool.board import load_board
from mcutool.cpu import find_cpu
from mcutool.graph import DType
from mcutool.graph.options import Padding
from mcutool.ops.conv import Conv
from mcutool.ops.quantization import Range, Requantization
from mcutool.ops.window import Axis, Window
from mcutool.program import View
from mcutool.toolchain.cross import find_cross_compiler
from mcutool.toolchain.workspace import CommandError, open_workspace
from mcutool.variants.dsp.conv import ConvDsp
from mcutool.variants.dsp.dense import DenseDsp
from mcutool.variants.dsp.depthwise import DepthwiseDsp
from mcutool.variants.dsp.narrow_depthwise import NarrowDepthwiseDsp
from mcutool.variants.select import fastest_routine, variants
from tests.variants import cases
from tests.variants.bench import Bench
from tests.variants.cases import POINT, Case

M4 = find_cpu("cortex-m4")


def same(size, taps, stride=1, dilation=1):
    return Axis.of(size, taps, stride, dilation, Padding.SAME)


def layer(y, x, inputs, outputs, groups=1):
    return Case(Window.whole(1, y, x, (inputs, outputs)), groups)


RANDOM_CASES = {
    ConvDsp: cases.convolutions(),
    DenseDsp: cases.dense_layers(),
    DepthwiseDsp: cases.depthwise_convolutions(),
    NarrowDepthwiseDsp: cases.narrow_depthwise_convolutions(),
}
# Sizes at which an offset fills its instruction, or a constant no longer fits in one.
LARGE_CASES = {
    ConvDsp: [
        layer(POINT, same(5, 1), 2, 1365),
        layer(POINT, same(5, 1), 4099, 3),
        layer(same(3, 3), same(3, 3), 64, 4),
    ],
    DenseDsp: [layer(POINT, POINT, 4103, 5), layer(POINT, POINT, 1, 4097)],
    DepthwiseDsp: [
        layer(POINT, same(7, 3), 585, 585, groups=585),
        layer(POINT, same(5, 3, stride=2), 1024, 1024, groups=1024),
        layer(POINT, same(3, 2), 2, 4100, groups=2),
        layer(POINT, same(70, 3, dilation=32), 2, 2, groups=2),
    ],
    NarrowDepthwiseDsp: [layer(same(2, 2), POINT, 4099, 4099, groups=4099)],
}


@functools.cache
def cases_of(variant):
    return cases.draw_examples(RANDOM_CASES[variant], 100) + LARGE_CASES[variant]


@pytest.mark.parametrize("variant", variants())
def test_every_variant_matches_the_simulator(variant, cc):
    chosen = cases_of(variant)
    bench = Bench(variant, [case.kernel() for case in chosen], [case.rows for case in chosen])
    bench.assert_matches_simulator(cc, chosen)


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
    bench = Bench(variant, [uniform_layer(*shape) for shape in shapes])
    bench.assert_matches_simulator(None, shapes)


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        (layer(same(8, 3), same(8, 3), 16, 16), ConvDsp),
        (layer(same(8, 1), same(8, 1), 16, 16), ConvDsp),
        (layer(same(49, 10, 2), same(10, 4, 2), 1, 64), ConvDsp),
        (layer(same(8, 3), same(8, 3), 16, 16, groups=16), DepthwiseDsp),
        (layer(same(30, 5), POINT, 64, 64, groups=64), NarrowDepthwiseDsp),
        (layer(POINT, POINT, 128, 128), DenseDsp),
        (layer(POINT, same(8, 1), 8, 1366), DenseDsp),
        (layer(POINT, Axis(input=2, output=1, padding=-1), 128, 128), ConvDsp),
        (layer(Axis(input=1, output=2), POINT, 128, 128), ConvDsp),
        (layer(same(8, 3), same(8, 3), 8, 1366), Conv),
        (layer(same(8, 3), same(8, 3), 2048, 2048, groups=2048), NarrowDepthwiseDsp),
        (layer(same(8, 3), same(8, 3), 2048, 4096, groups=2048), Conv),
        (layer(same(8, 3), same(8, 3), 16, 16, groups=2), Conv),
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
        {
            "weights": replace(
                View.constant("weights", np.ones((1, 1, 1, 1), np.int8)), dtype=DType.INT4
            )
        },
    ],
    ids=lambda change: next(iter(change)),
)
def test_what_cannot_be_packed_stays_portable(change):
    kernel = layer(POINT, POINT, 1, 1).kernel()
    assert all(variant.cycles(kernel) for variant in RANDOM_CASES)
    changed = replace(kernel, **change)
    assert fastest_routine(changed, M4) is changed


def test_a_core_without_the_extension_stays_portable():
    kernel = layer(POINT, POINT, 8, 8).kernel()
    assert fastest_routine(kernel, find_cpu("cortex-m3")) is kernel


def compile_variant(variant, cc, unit, *flags):
    compiler = find_cross_compiler(load_board("nrf52"), cc)
    library = Bench(variant, [layer(POINT, POINT, 1, 1).kernel()]).library
    files = {path: text.encode() for path, text in library.files.items()}
    with open_workspace(files) as workspace:
        workspace.run(*compiler.compile, *compiler.flags, *flags, "-c", unit, "-o", "unit.o")


@pytest.mark.parametrize("variant", variants())
@pytest.mark.parametrize("level", ["-O0", "-Os", "-O3"])
def test_the_c_has_no_warnings(variant, cc, level):
    warnings = "-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Werror"
    compile_variant(variant, cc, "bench.c", level, *warnings)


@pytest.mark.parametrize("variant", variants())
@pytest.mark.parametrize("unit", ["bench.c", "bench_kernels.S"])
def test_compiling_for_a_core_without_the_extension_says_so(variant, unit):
    with pytest.raises(CommandError, match="need the DSP extension"):
        compile_variant(variant, None, unit, "-mcpu=cortex-m3", "-mfloat-abi=soft")
