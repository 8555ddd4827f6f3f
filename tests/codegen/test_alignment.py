"""What the header says of unaligned accesses, on a core in QEMU that traps them."""

import subprocess

import numpy as np
import pytest

import mcutool
from mcutool.ir.graph import DType
from mcutool.ir.graph.options import Conv2DOptions, FullyConnectedOptions
from tests.codegen.projects.machine import MACHINE, run_on
from tests.helpers import layers
from tests.helpers.firmware import arm_compiler, m4
from tests.helpers.maker import Maker, save

FAULTED = 99
MAIN = """
#include "net.h"
static net_t model;
static NET_ALIGNED uint8_t arena[NET_ARENA_BYTES];
static const NET_INPUT_0_TYPE input[] = {%s};
static const float expected[] = {%s};
int main(void)
{
    *(volatile uint32_t *)0xE000ED14 |= TRAP << 3; /* CCR.UNALIGN_TRP */
    __asm__ volatile("dsb; isb" ::: "memory");
    net_init(&model, arena, sizeof arena);
    volatile NET_INPUT_0_TYPE *to = net_input(&model, 0);
    for (int i = 0; i < NET_INPUT_0_ELEMENTS; i++) to[i] = input[i];
    if (net_invoke(&model)) return 1;
    const NET_OUTPUT_0_TYPE *output = net_output(&model, 0);
    for (int i = 0; i < NET_OUTPUT_0_ELEMENTS; i++) {
        if (!(__builtin_fabsf(output[i] - expected[i]) < 1e-3f)) return 2;
    }
    return 0;
}
"""


def generate(folder, cpu, dtype=DType.INT8):
    """Odd sizes put rows and pixels at every alignment."""
    m = Maker(1)
    image = layers.weighted(
        m, "CONV_2D", m.source((1, 7, 7, 3), dtype), (5, 3, 3, 3), Conv2DOptions()
    )
    dense = layers.weighted(m, "FULLY_CONNECTED", image, (7, image.size), FullyConnectedOptions())
    path = save(m.finish(dense), folder / "net.circle")
    mcutool.generate(path, folder, cpu=cpu)
    (tensor,) = mcutool.load(path).inputs
    sample = np.random.default_rng(0).integers(-9, 9, tensor.shape).astype(tensor.dtype)
    (expected,) = mcutool.run(path, [sample])
    assert len(np.unique(expected)) > 1
    (folder / "main.c").write_text(
        MAIN % tuple(str(each.ravel().tolist())[1:-1] for each in (sample, expected))
    )


def status(folder, compiler, *flags):
    units = [*folder.glob("*.[cS]"), MACHINE / "startup.c"]
    command = [*arm_compiler(compiler), *m4("hard"), "-O2", *flags, "-c", *units]
    subprocess.run(command, cwd=folder, check=True)
    return run_on("mps2-an386", folder, *m4("hard"), *folder.glob("*.o"))


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("cpu", ["cortex-m4", "cortex-m55"])
def test_kernels_that_make_unaligned_accesses_refuse_the_flag(tmp_path, compiler, cpu):
    generate(tmp_path, cpu)
    flags = f"-mcpu={cpu}", "-mfloat-abi=hard", "-mno-unaligned-access", "-E", tmp_path / "net.c"
    command = [*arm_compiler(compiler), *flags]
    assert b"--cpu cortex-m3" in subprocess.run(command, capture_output=True).stderr
    subprocess.run([*command, "-munaligned-access"], capture_output=True, check=True)
    for file in ("net.h", "README.md"):
        assert "Normal memory" in (tmp_path / file).read_text()


def test_they_fault_only_if_the_core_traps(tmp_path):
    generate(tmp_path, "cortex-m4")
    assert [status(tmp_path, "gcc", f"-DTRAP={trap}") for trap in (0, 1)] == [0, FAULTED]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize(
    ("cpu", "dtype"),
    [("cortex-m3", DType.INT8), ("generic", DType.INT8), ("cortex-m4", DType.FLOAT32)],
)
def test_all_other_kernels_honour_the_flag(tmp_path, compiler, cpu, dtype):
    generate(tmp_path, cpu, dtype)
    assert status(tmp_path, compiler, "-DTRAP=1", "-mno-unaligned-access") == 0
