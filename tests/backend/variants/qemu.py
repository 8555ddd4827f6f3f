"""Runs a bench in QEMU. Its serial input is slow, so samples come and go by semihosting."""

from dataclasses import replace
from unittest import mock

from mcutool.device.toolchain import build_firmware, cross, sources
from mcutool.device.toolchain.firmware import ELF
from mcutool.device.toolchain.workspace import open_workspace
from mcutool.targets.architecture import RISCV
from mcutool.targets.board import Qemu, Region, load_board
from mcutool.targets.cpu import Feature
from tests.helpers.needs import need_program

_MAIN = b"""
#include "bench.h"
#include "mcu_runner.h"

enum { OPEN = 1, WRITE = 5, READ = 6, EXIT = 0x18, FOR_READING = 1, FOR_WRITING = 5 };

static uintptr_t ask(uintptr_t operation, const void *arguments)
{
#ifdef __riscv
    register uintptr_t r0 __asm__("a0") = operation;
    register const void *r1 __asm__("a1") = arguments;
    __asm__ volatile(".balign 16; .option push; .option norvc;"
                     "slli zero, zero, 31; ebreak; srai zero, zero, 7; .option pop"
                     : "+r"(r0) : "r"(r1) : "memory");
#else
    register uintptr_t r0 __asm__("r0") = operation;
    register const void *r1 __asm__("r1") = arguments;
    __asm__ volatile("bkpt 0xAB" : "+r"(r0) : "r"(r1) : "memory");
#endif
    return r0;
}
#define ASK(operation, a, b, c) ask(operation, (uintptr_t[]){(uintptr_t)(a), (uintptr_t)(b), c})

void mcu_runner_report_fault(uint32_t instruction, uint32_t cause, uint32_t address)
{
    ask(EXIT, (const void *)0x20026);
}

void mcu_runner_serve(const mcu_runner_model_t *model, const mcu_runner_port_t *port)
{
    const uintptr_t in = ASK(OPEN, "in", FOR_READING, 2), out = ASK(OPEN, "out", FOR_WRITING, 3);
    (void)port;
#if __ARM_ARCH_ISA_THUMB >= 2 && !defined(__ARM_FEATURE_UNALIGNED)
    *(volatile uint32_t *)0xE000ED14 |= 1u << 3; /* CCR.UNALIGN_TRP */
    __asm__ volatile("dsb; isb" ::: "memory");
#endif
    model->init();
    while (ASK(READ, in, model->input(0), BENCH_INPUT_0_BYTES) == 0 && model->invoke() == 0) {
        ASK(WRITE, out, model->output(0), BENCH_OUTPUT_0_BYTES);
    }
    ask(EXIT, (const void *)0x20026);
}
"""


def board_for(needs):
    """The least core that has the features. The Cortex-M0 faults on every unaligned access."""
    if Feature.RV32 in needs:
        return replace(load_board("riscv-virt"), qemu=Qemu("virt"))
    if Feature.MVE in needs:
        return load_board("mps3-an547")
    if needs & (Feature.DSP | Feature.FPU):
        return load_board("mps2-an386")
    small, size = load_board("microbit"), 1 << 20
    sizes = f"nrf51-soc.sram-size={size}", f"nrf51-soc.flash-size={size}"
    return replace(
        small,
        flash=Region(small.flash.origin, size),
        ram=Region(small.ram.origin, size),
        qemu=replace(small.qemu, globals=sizes),
    )


def run_in_qemu(bench, board, cc, *flags):
    """`flags` follow the compiler's usual ones."""
    files = sources.board_runner(board) | {"runner/mcu_runner.c": _MAIN}
    with (
        mock.patch.object(sources, "board_runner", return_value=files),
        mock.patch.object(cross, "_FIRMWARE_FLAGS", (*cross._FIRMWARE_FLAGS, *flags)),
    ):
        image = build_firmware(bench.library, board, cc).files[ELF]
    samples = b"".join(sample.tobytes() for sample in bench.samples())
    with open_workspace({ELF: image, "in": samples}) as workspace:
        workspace.run(
            *(
                need_program(board.architecture.qemu),
                "-machine",
                board.qemu.machine,
                "-kernel",
                ELF,
            ),
            *(word for setting in board.qemu.globals for word in ("-global", setting)),
            *(("-bios", "none") if board.architecture == RISCV else ()),
            *("-display", "none", "-monitor", "none", "-semihosting", "-no-reboot"),
        )
        results = workspace.read("out")
    assert len(results) == len(samples), "the core faulted, or a kernel returned a status"
    size = bench.library.input_bytes[0]
    return [results[start : start + size] for start in range(0, len(results), size)]
