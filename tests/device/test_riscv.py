"""The RISC-V image, on the built-in emulator and in QEMU."""

import functools
import re
import struct
from dataclasses import replace

import numpy as np
import pytest

import mcutool
from mcutool.backend.compiler import compile_graph
from mcutool.codegen.runner import translation_units
from mcutool.device.architectures.callgraph import UnboundedStackError
from mcutool.device.architectures.riscv.instructions import read_routine
from mcutool.device.harness import Timeouts, meter_inference, open_emulator
from mcutool.device.toolchain import build_firmware, sources
from mcutool.device.toolchain.cross import find_cross_compiler
from mcutool.device.toolchain.firmware import firmware_for
from mcutool.device.toolchain.workspace import open_workspace
from mcutool.device.toolchain.zig import ZIG
from mcutool.ir.graph import DType
from mcutool.support.errors import BoardError, ToolchainError, UsageError
from mcutool.support.resources import FIRMWARE
from mcutool.targets.architecture import RISCV
from mcutool.targets.board import Qemu, load_board
from mcutool.targets.cpu import find_cpu
from tests.device.boards import own_board, with_offset
from tests.device.models import (
    MULTIPLY_ADD,
    RUNNING_SUM,
    STRICT_WARNINGS,
    assert_sums_correctly,
    toy,
)
from tests.helpers import layers
from tests.helpers.maker import Maker
from tests.helpers.needs import need_program

VIRT = load_board("riscv-virt")
IN_QEMU = ("# [qemu]\n# machine", "[qemu]\nmachine")

MISBEHAVING = toy(
    """
    switch (*IN(int, 0)) {
    case 1: __asm__ volatile("unimp"); break;
    case 2: (void)*(volatile int *)0x90000000; break;
    case 3: *(volatile int *)0x80000400 = 0; break;
    case 4: recurse(100000); break;
    }
    *OUT(int, 0) = 7;
    """,
    [4],
    [4],
    "static int recurse(int n) { volatile int k = n; return n ? recurse(n - 1) + k : 0; }",
)
COUNT_DOWN = toy(
    """
    uint32_t left = *IN(uint32_t, 0);
    __asm__ volatile("1: addi %0, %0, -1\\n bnez %0, 1b" : "+r"(left));
    """,
    [4],
    [4],
)


@pytest.fixture(params=[None, RISCV.gcc], ids=["clang", "gcc"])
def cc(request):
    return request.param and need_program(request.param)


def in_qemu(board):
    """On a core with no more extensions than the board names."""
    need_program(RISCV.qemu)
    absent = {"d", "zba", "zbb", "zbc", "zbs", "a", "f"} - set(board.cpu.name[4:])
    return replace(board, qemu=Qemu("virt", tuple(f"rv32-riscv-cpu.{x}=false" for x in absent)))


@pytest.fixture(params=["unicorn", "qemu"])
def board(request):
    return in_qemu(VIRT) if request.param == "qemu" else VIRT


@pytest.mark.parametrize("cpu", ["rv32imc", "rv32imac", "rv32imafc"])
def test_each_core_rounds_floats_after_every_operation(cpu, cc):
    board = replace(VIRT, cpu=find_cpu(cpu))
    firmware = build_firmware(MULTIPLY_ADD, board, cc)
    assert (b"__mulsf3" in firmware.elf) == (cpu != "rv32imafc")
    assert firmware.inference_stack_bytes is not None
    for emulated in board, in_qemu(board):
        with open_emulator(replace(firmware, board=emulated)) as device:
            for sample in np.random.default_rng(0).normal(size=(20, 3)).astype("<f4"):
                a, b, c = sample
                assert device.infer([sample.tobytes()]).outputs == ((a * b + c).tobytes(),)


@functools.cache
def misbehaving():
    return build_firmware(MISBEHAVING, VIRT)


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        (1, "undefined instruction"),
        (2, "0x90000000"),
        (3, "0x80000400|a write to protected"),
        (4, "stack.* overflowed"),
    ],
)
def test_a_trap_is_reported_and_the_image_starts_again(board, action, cause):
    firmware = replace(misbehaving(), board=board)
    with open_emulator(firmware, Timeouts(reply_seconds=0.1, attempts=300)) as device:
        with pytest.raises(BoardError, match=cause):
            device.infer([struct.pack("<i", action)])
        assert device.infer([bytes(4)]).outputs == (struct.pack("<i", 7),)


def test_both_emulators_put_an_undefined_instruction_at_one_address():
    addresses = set()
    for board in VIRT, in_qemu(VIRT):
        firmware = replace(misbehaving(), board=board)
        with open_emulator(firmware) as device, pytest.raises(BoardError) as caught:
            device.infer([struct.pack("<i", 1)])
        addresses.add(re.search(r" at (0x\w+)", caught.value.cause)[1])
    assert len(addresses) == 1


def test_both_emulators_count_instructions_exactly():
    firmware = build_firmware(COUNT_DOWN, VIRT)
    inputs = [[struct.pack("<I", rounds)] for rounds in (10, 5010)]
    few, many = (meter_inference(firmware, each) for each in inputs)
    assert (many.instructions.total() - few.instructions.total(), many.cycles) == (10_000, None)
    with open_emulator(replace(firmware, board=in_qemu(VIRT))) as device:
        few, many = (device.infer(each).cycles for each in inputs)
    assert many - few == 10_000


def test_both_emulators_profile_a_model_alike(tmp_path):
    need_program(RISCV.qemu)
    model = FIRMWARE.parent / "examples" / "digits" / "digits.circle"
    built_in, qemu = (
        mcutool.profile(model, board=board, on="emulator")
        for board in ("riscv-virt", own_board(tmp_path, "riscv-virt", IN_QEMU))
    )
    assert built_in.instructions == pytest.approx(qemu.instructions, abs=40)
    assert built_in.milliseconds is None


@pytest.mark.parametrize("dtype", [DType.INT8, DType.FLOAT32], ids=str)
def test_a_models_stack_stays_within_its_bounds(dtype, cc):
    m = Maker("stack")
    graph = layers.small_network(m, dtype)
    firmware = firmware_for(compile_graph(graph, VIRT.cpu), VIRT, cc)
    inputs = [values.tobytes() for values in m.inputs_for(graph)[0]]
    used = meter_inference(firmware, inputs).stack_bytes
    assert used <= firmware.inference_stack_bytes <= 1.25 * used + 128
    with open_emulator(firmware) as device:
        device.stack_use()
        device.infer(inputs)
        assert used < device.stack_use() <= firmware.stack_bytes


def test_a_large_frame_behind_a_function_pointer_is_counted(cc):
    preamble = """
        static int deep(int index)
        {
            volatile char frame[9000];
            frame[index] = 1;
            return frame[index];
        }
        static int (*volatile pointer)(int) = deep;
    """
    library = toy("*OUT(int, 0) = pointer(*IN(int, 0));", [4], [4], preamble)
    firmware = build_firmware(library, VIRT, cc)
    used = meter_inference(firmware, [bytes(4)]).stack_bytes
    assert 9000 < used <= firmware.inference_stack_bytes < 9200


def test_recursion_has_no_bound():
    assert misbehaving().inference_stack_bytes is None


def read(text):
    """What is read from the code that an assembler makes of `text`, at 0x10000."""
    with open_workspace({"a.s": text.encode()}) as workspace:
        target = "--target=riscv32", "-march=rv32imafc", "-mno-relax"
        workspace.run(ZIG, "clang", *target, "-c", "a.s", "-o", "a.o")
        workspace.run(ZIG, "ld.lld", "--oformat=binary", "--image-base=0", "a.o", "-o", "a.bin")
        code = workspace.read("a.bin")
    return read_routine(code, 0x10000, [range(0x10000, 0x10000 + len(code))])


def test_each_way_of_taking_stack_is_read():
    routine = read(
        """
        addi sp, sp, -16; addi sp, sp, -496; addi sp, sp, -2032; addi sp, sp, 496
        li t0, -5008; add sp, sp, t0; li a0, 70000; sub sp, sp, a0; add sp, sp, a0
        flw f2, 0(sp); fadd.s f2, f1, f1; sw a0, 2(a1); addi a0, sp, 8; ret
        """
    )
    assert routine.frame_bytes == 16 + 496 + 2032 + 5008 + 70_000
    assert not routine.calls_through_pointer


@pytest.mark.parametrize(
    ("form", "reach"),
    [("c.j", 11), ("c.jal", 11), ("c.beqz a0,", 8), ("blt a0, a1,", 12), ("jal", 20)],
)
def test_every_bit_of_a_jump_is_read(form, reach):
    offsets = [*(1 << bit for bit in range(1, reach)), -(1 << reach)]
    routine = read(".option exact\n" + "".join(f"{form} {offset}\n" for offset in offsets))
    size = 2 if form.startswith("c.") else 4
    targets = {(0x10000 + size * i + offset) % 2**32 for i, offset in enumerate(offsets)}
    assert (routine.calls if "jal" in form else routine.jumps) == targets


def test_far_and_indirect_calls_are_told_apart():
    far = read("auipc ra, 1; jalr -8(ra); auipc t1, 2; jr 4(t1)")
    assert (far.calls, far.jumps, far.calls_through_pointer) == ({0x10FF8}, {0x1200C}, False)
    assert read("li a0, 8; bnez a1, 1f; li a0, 16; 1: jalr a0").calls_through_pointer


@pytest.mark.parametrize("text", ["mv sp, a0", "sub sp, sp, a0", "andi sp, sp, -64", "lw sp, (a0)"])
def test_a_stack_pointer_that_follows_data_has_no_bound(text):
    with pytest.raises(UnboundedStackError):
        read(text)


def test_the_firmware_compiles_without_warnings(cc):
    compiler = find_cross_compiler(VIRT, cc)
    files, *_ = sources.bind(RUNNING_SUM, sources.board_runner(VIRT), ())
    with open_workspace(files) as workspace:
        for unit in translation_units(files):
            workspace.run(*compiler.compile, *compiler.flags, *STRICT_WARNINGS, "-c", unit)


def test_a_board_of_ones_own_with_a_driver_and_a_bootloader(tmp_path):
    need_program(RISCV.qemu)
    edits = IN_QEMU, with_offset(0x2_0000), ('chip = "virt"', 'chip = "acme"')
    # With -icount, QEMU's mcycle counts nanoseconds.
    folder = own_board(tmp_path, "riscv-virt", *edits, ("10_000_000", "1_000_000_000"))
    driver = (FIRMWARE / "chips" / "virt.c").read_text(encoding="utf-8")
    uart = driver.partition("static uint32_t read_timer")[0]
    (folder / "acme.c").write_text(uart + '#include "mcycle.h"\n', encoding="utf-8")
    board = load_board(folder)
    with open_emulator(build_firmware(RUNNING_SUM, board)) as device:
        assert_sums_correctly(device)
    with open_emulator(build_firmware(COUNT_DOWN, board)) as device:
        few, many = (device.infer([struct.pack("<I", n)]).cycles for n in (10, 5010))
    assert many - few == 10_000


@pytest.mark.parametrize(
    ("like", "edit", "fault"),
    [
        ("riscv-virt", ('"rv32imc"', '"cortex-m3"'), "takes one of rv32imc, "),
        ("riscv-virt", ('"rv32imc"', '"rv32imafc"\nfpu = "auto"'), "takes no fpu key"),
        ("riscv-virt", ("0x8400_0000", "0x8400_0400"), "whole pages"),
        ("riscv-virt", ("# [qemu]", '[programming]\ntarget = "x"'), "cannot reach a RISC-V"),
        ("mps2-an386", ('"cortex-m4"', '"rv32imc"'), "takes one of cortex-m0, "),
    ],
)
def test_a_board_file_that_mixes_architectures_is_refused(tmp_path, like, edit, fault):
    with pytest.raises(UsageError, match=fault):
        load_board(own_board(tmp_path, like, edit))


def test_a_gcc_for_the_other_architecture_is_refused():
    with pytest.raises(ToolchainError, match="not for a rv32imc") as caught:
        build_firmware(RUNNING_SUM, VIRT, need_program("arm-none-eabi-gcc"))
    assert RISCV.gcc in caught.value.remedy
    with pytest.raises(ToolchainError, match="not for a cortex-m4"):
        build_firmware(RUNNING_SUM, load_board("nrf52"), need_program(RISCV.gcc))
