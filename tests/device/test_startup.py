"""The start-up code in QEMU, which enforces the FPU enable and takes faults as Unicorn does not."""

import math
import struct

import pytest

from mcutool.device.harness import open_emulator
from mcutool.device.harness.qemu import ticks_per_instruction
from mcutool.device.toolchain import build_firmware
from mcutool.support.errors import BoardError
from mcutool.targets.architecture import CORTEX_M
from mcutool.targets.board import board_names, load_board
from tests.device.models import toy
from tests.helpers.needs import need_program

SQUARE_OR_FAULT = toy(
    """
    const float x = *IN(float, 0);
    if (x < 0) { __builtin_trap(); }
    *OUT(float, 0) = x * x;
    """,
    inputs=[4],
    outputs=[4],
)


# Two instructions a round, and long enough for SysTick to wrap.
COUNT_DOWN = toy(
    """
    uint32_t left = *IN(uint32_t, 0);
    __asm__ volatile(".syntax unified\\n1: subs %0, #1\\n bne 1b" : "+l"(left) : : "cc");
    """,
    inputs=[4],
    outputs=[4],
)


def emulate(library, board, cc=None):
    need_program(CORTEX_M.qemu)
    return open_emulator(build_firmware(library, load_board(board), cc))


def test_floats_run_and_a_fault_is_reported(cross_cc):
    with emulate(SQUARE_OR_FAULT, "mps2-an386", cross_cc) as device:
        assert device.infer([struct.pack("<f", 1.5)]).outputs == (struct.pack("<f", 2.25),)
        with pytest.raises(BoardError, match=r"hard fault.*undefined instruction"):
            device.infer([struct.pack("<f", -1)])


@pytest.mark.parametrize("board", [name for name in board_names() if load_board(name).qemu])
def test_the_timer_counts_instructions(board):
    with emulate(COUNT_DOWN, board) as device:
        few, many = (device.infer([struct.pack("<I", n)]).cycles for n in (10, 5_000_010))
    # Each wrap of SysTick runs a handler of a few instructions.
    wraps = math.ceil(10_000_000 * ticks_per_instruction(load_board(board)) / 2**24)
    assert 0 <= many - few - 10_000_000 <= 10 * wraps
