from dataclasses import replace

import numpy as np
import pytest

from mcutool.backend.variants.fpu.conv import ConvFpu
from mcutool.ir.graph import DType
from mcutool.ir.program import View
from mcutool.targets.board import load_board
from mcutool.targets.cpu import find_cpu
from tests.backend.variants.bench import Bench
from tests.backend.variants.cases.fpu_conv import float_kernel, values_that_are_not_finite
from tests.backend.variants.choice import fastest_routine
from tests.backend.variants.convolutions import POINT, layer, same
from tests.backend.variants.qemu import run_in_qemu
from tests.helpers.needs import need_program

M4 = find_cpu("cortex-m4")
SOFTFP = "-mfpu=fpv4-sp-d16", "-mfloat-abi=softfp"


@pytest.mark.parametrize(
    "flags", [("-O0",), ("-O2",), (*SOFTFP, "-O0"), (*SOFTFP, "-ffp-contract=fast")], ids=" ".join
)
def test_the_same_folder_is_right_with_soft_float_and_softfp(flags):
    bench = Bench([(ConvFpu, call) for call in values_that_are_not_finite(ConvFpu)])
    board = replace(load_board("mps2-an386"), fpu=None)
    gcc = need_program("arm-none-eabi-gcc")
    bench.assert_matches_simulator(run_in_qemu(bench, board, gcc, *flags))


@pytest.mark.parametrize(
    "change",
    [
        {"weights": View.constant("weights", np.ones((1, 1, 1, 1), np.uint8))},
        {"weights": View.constant("weights", np.ones((1, 1, 1, 1), np.int16))},
        {"weight_zero_points": np.ones(1, np.int32)},
        {"input": View.allocate("input", DType.FLOAT32, (1, 0, 1))},
    ],
    ids=lambda change: next(iter(change)),
)
def test_what_the_assembly_cannot_read_stays_portable(change):
    kernel = float_kernel(layer(POINT, POINT, 1, 1), np.int8)
    assert isinstance(fastest_routine(kernel, M4), ConvFpu)
    changed = replace(kernel, **change)
    assert fastest_routine(changed, M4) is changed


def test_a_window_that_would_take_too_much_code_stays_portable():
    kernel = float_kernel(layer(POINT, same(1000, 250), 1, 1))
    assert fastest_routine(kernel, M4) is kernel
