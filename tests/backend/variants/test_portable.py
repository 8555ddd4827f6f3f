"""What is particular to the variants for cores without the DSP extension."""

from dataclasses import replace

import numpy as np
import pytest

from mcutool.backend.variants.portable.conv import ConvPortable, DensePortable, DepthwisePortable
from mcutool.backend.variants.registry import variants
from mcutool.backend.variants.thumb1.conv import ConvThumb1, DenseThumb1, DepthwiseThumb1
from mcutool.device.harness import open_host
from mcutool.device.toolchain import build_host
from mcutool.ir.graph import DType
from mcutool.ir.program import View
from mcutool.ops.conv import Conv
from mcutool.ops.quantization import Range, Requantization
from mcutool.targets.cpu import Feature, find_cpu
from tests.backend.variants.bench import Bench, Call
from tests.backend.variants.cases import calls_for
from tests.backend.variants.choice import fastest_routine
from tests.backend.variants.convolutions import POINT, layer, same
from tests.backend.variants.qemu import board_for, run_in_qemu
from tests.helpers.checks import SANITIZED, STRICT
from tests.helpers.needs import need_program


def test_the_portable_variants_are_clean_under_the_sanitizers():
    portable = [variant for variant in variants() if variant.needs is Feature.NONE]
    bench = Bench([(variant, call) for variant in portable for call in calls_for(variant)])
    with open_host(build_host(bench.library, need_program("gcc"), STRICT + SANITIZED)) as device:
        results = [device.infer([sample.tobytes()]).outputs[0] for sample in bench.samples()]
    bench.assert_matches_simulator(results)


def rescaling(multiplier, shift, zero_point):
    """Sums at the ends of each half of a word, and just where the two roundings meet a half."""
    halves = 0, 1, 0x7FFF, 0x8000, 0x8001, 0xFFFF
    corners = [upper << 16 | lower for upper in halves for lower in halves]
    first_rounding = 2**30 if shift < 0 else 0
    ties = [
        (((2 * step + 1) << (30 - shift)) - first_rounding) // multiplier + nudge
        for step in (-100, -64, -2, -1, 0, 1, 63, 100)
        for nudge in (-1, 0, 1, 2)
    ]
    sums = np.array(corners + ties).astype(np.int32)
    return replace(
        layer(POINT, POINT, 1, len(sums)).kernel(),
        weights=View.constant("weights", np.zeros((len(sums), 1, 1, 1), np.int8)),
        bias=View.constant("bias", sums),
        requantization=Requantization(
            multipliers=np.array([multiplier], np.int32),
            shifts=np.array([shift], np.int8),
            per_channel=False,
            zero_point=zero_point,
            range=Range.whole(DType.INT8),
        ),
    )


def test_multiplying_by_halves_is_exact_on_a_core_with_no_long_multiply():
    scales = [
        (multiplier, shift, zero_point)
        for multiplier in (2**30, 0x4000_8000, 0x5A82_799A, 0x7FFF_7FFF, 0x7FFF_8000, 2**31 - 1)
        for shift in (0, -1, -9, -24)
        for zero_point in (-128, 5)
    ]
    forms = DensePortable, DenseThumb1
    bench = Bench([(form, Call(rescaling(*scale), scale)) for form in forms for scale in scales])
    bench.assert_matches_simulator(run_in_qemu(bench, board_for(Feature.THUMB1), None))


@pytest.mark.parametrize(
    ("case", "portable", "thumb1"),
    [
        (layer(same(8, 3), same(8, 3), 16, 16), ConvPortable, ConvThumb1),
        (layer(same(8, 1), same(8, 1), 16, 16), ConvPortable, ConvThumb1),
        (layer(same(8, 3), same(8, 3), 16, 32, groups=16), DepthwisePortable, DepthwiseThumb1),
        (layer(POINT, POINT, 128, 128), DensePortable, DenseThumb1),
        (layer(same(8, 3), same(8, 3), 16, 16, groups=2), Conv, Conv),
    ],
)
def test_geometry_and_core_choose_the_routine(case, portable, thumb1):
    expected = {"generic": portable, "cortex-m0plus": thumb1, "cortex-m23": thumb1}
    chosen = {cpu: type(fastest_routine(case.kernel(), find_cpu(cpu))) for cpu in expected}
    assert chosen == expected
