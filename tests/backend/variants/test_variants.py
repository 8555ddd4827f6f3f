"""What every variant must pass. A variant with no calls in cases/ fails."""

import functools

import pytest

from mcutool.backend.compiler import compile_graph
from mcutool.backend.variants.reasons import why_plain
from mcutool.backend.variants.registry import variants
from mcutool.codegen.generate import generate_library
from mcutool.device.toolchain.cross import find_cross_compiler
from mcutool.device.toolchain.workspace import CommandError, open_workspace
from mcutool.ir.graph import DType, Quantization
from mcutool.ir.graph.options import Conv2DOptions
from mcutool.targets.cpu import Feature, find_cpu
from tests.backend.variants.bench import Bench
from tests.backend.variants.cases import calls_for
from tests.backend.variants.qemu import board_for, run_in_qemu
from tests.helpers.checks import STRICT
from tests.helpers.maker import Maker
from tests.helpers.needs import need_program

FAMILIES = list(dict.fromkeys(variant.needs for variant in variants()))


@pytest.mark.parametrize("variant", variants())
def test_every_variant_matches_the_simulator(variant):
    bench = Bench([(variant, call) for call in calls_for(variant)])
    board = board_for(variant.needs)
    bench.assert_matches_simulator(run_in_qemu(bench, board, None))
    gcc = need_program(board.architecture.gcc)
    bench.assert_matches_simulator(run_in_qemu(bench, board, gcc, "-Os"))


@pytest.mark.parametrize("variant", [each for each in variants() if each.needs == Feature.FPU])
def test_the_fpu_kernels_make_no_unaligned_access(variant):
    """The portable and Thumb-1 ones show that by running on a Cortex-M0."""
    bench = Bench([(variant, call) for call in calls_for(variant)])
    results = run_in_qemu(bench, board_for(Feature.FPU), None, "-mno-unaligned-access")
    bench.assert_matches_simulator(results)


@functools.cache
def one_call_of_each(needs):
    return Bench([(each, calls_for(each)[0]) for each in variants() if each.needs == needs])


@pytest.mark.parametrize("needs", [Feature.DSP, Feature.FPU], ids=str)
def test_the_built_in_emulator_runs_every_variant_for_its_core(needs):
    bench = one_call_of_each(needs)
    bench.assert_matches_simulator(bench.run_in_unicorn())


def compile_family(needs, cc, unit, *flags):
    """Any `cc` stands for the GCC of the family's architecture."""
    board = board_for(needs)
    compiler = find_cross_compiler(board, cc and need_program(board.architecture.gcc))
    files = {path: text.encode() for path, text in one_call_of_each(needs).library.files.items()}
    with open_workspace(files) as workspace:
        workspace.run(*compiler.compile, *compiler.flags, *flags, "-c", unit, "-o", "unit.o")


@pytest.mark.parametrize("needs", FAMILIES, ids=str)
@pytest.mark.parametrize("level", ["-O0", "-Os", "-O3"])
def test_the_c_has_no_warnings(needs, cc, level):
    compile_family(needs, cc, "bench.c", level, *STRICT, "-Wshadow")


@pytest.mark.parametrize("needs", [each for each in FAMILIES if each], ids=str)
def test_the_assembly_has_no_warnings_and_fits_in_one_section(needs, cc):
    flags = *STRICT, "-Wa,--fatal-warnings", '-DMCU_CODE_SECTION=".fast"'
    compile_family(needs, cc, "bench_kernels.S", *flags)


@pytest.mark.parametrize("unit", ["bench.c", "bench_kernels.S"])
def test_compiling_for_a_core_without_the_extension_says_so(unit):
    with pytest.raises(CommandError, match="need the DSP extension"):
        compile_family(Feature.DSP, None, unit, "-mcpu=cortex-m3", "-mfloat-abi=soft")


@pytest.mark.parametrize("unit", ["bench.c", "bench_kernels.S"])
def test_compiling_for_a_risc_v_core_that_cannot_multiply_says_so(unit):
    with pytest.raises(CommandError, match="need an RV32IM core"):
        compile_family(Feature.RV32, None, unit, "-march=rv32ic")


@pytest.mark.parametrize("cpu", ["generic", "cortex-m4", "cortex-m55", "rv32imc"])
@pytest.mark.parametrize("far", [{"stride_w": 2**29}, {"dilation_w_factor": 2**28}], ids=str)
def test_offsets_beyond_int32_are_left_to_the_plain_kernel(cpu, far):
    m, cpu = Maker(), find_cpu(cpu)
    weights = m.constant(m.values((8, 3, 3, 16), DType.INT8), DType.INT8, Quantization.of(0.01))
    image = m.input((1, 4, 4, 16), DType.INT8, Quantization.of(0.1))
    plan = compile_graph(m.finish(m.layer("CONV_2D", [image, weights], Conv2DOptions(**far))), cpu)
    (step,) = plan.program.steps
    assert step.routine is step.kernel
    assert "32-bit offsets" in why_plain(step.kernel, cpu)
    assert "mcu_conv(" in generate_library(plan, "net").files["net.c"]
