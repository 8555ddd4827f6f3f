"""Runs an image's start-up code against a test's model of the registers."""

import struct
from collections import defaultdict

import unicorn
from unicorn import arm_const


class Registers:
    """They hold what is written and no more, as in QEMU from 9.2."""

    def __init__(self, words=()):
        self.words = defaultdict(int, words)

    def write(self, address, value):
        self.words[address] = value

    def field(self, address, bit, width):
        return self.words[address] >> bit & (1 << width) - 1


def start(registers, firmware):
    """Runs the image until it sleeps for a byte."""
    board = firmware.board
    core = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB)
    core.ctl_set_cpu_model(arm_const.UC_CPU_ARM_CORTEX_M7)
    for memory in (board.flash, board.ram):
        core.mem_map(memory.origin, memory.size)
    core.mem_write(board.image_origin, firmware.image)

    def read(core, offset, size, base):
        return registers.words[base + offset]

    def write(core, offset, size, value, base):
        registers.write(base + offset, value)

    for base, size in ((0x4000_0000, 0x2000_0000), (0xE000_0000, 0x5_0000)):
        core.mmio_map(base, size, read, base, write, base)
    stack_top, entry = struct.unpack_from("<II", firmware.image)
    core.reg_write(arm_const.UC_ARM_REG_SP, stack_top)
    core.emu_start(entry, 0, count=100_000)
