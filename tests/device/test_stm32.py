"""The STM32F4's set-up, against its registers as ST's reference manual RM0090 describes them."""

import struct
from collections import defaultdict

import pytest
import unicorn
from unicorn import arm_const

from tests.device.models import running_sum_firmware

RCC_CR, RCC_PLLCFGR, RCC_CFGR = 0x4002_3800, 0x4002_3804, 0x4002_3808
RCC_AHB1ENR, RCC_APB1ENR, FLASH_ACR = 0x4002_3830, 0x4002_3840, 0x4002_3C00
GPIOD, USART3 = 0x4002_0C00, 0x4000_4800
OSCILLATORS_ON = 1 << 0 | 1 << 16 | 1 << 24  # HSI, HSE and PLL. Each is ready in the next bit.
MHZ = 1_000_000

AT_RESET = {RCC_CR: 0x83, RCC_PLLCFGR: 0x2400_3010}
AFTER_A_BOOTLOADER = {RCC_CR: 0x0303_0080, RCC_PLLCFGR: 0x2740_5408, RCC_CFGR: 0x940A, FLASH_ACR: 5}


class Registers:
    """They hold what is written and no more, as in QEMU from 9.2."""

    def __init__(self, words=()):
        self.words = defaultdict(int, words)

    def write(self, address, value):
        self.words[address] = value

    def field(self, address, bit, width):
        return self.words[address] >> bit & (1 << width) - 1


class Chip(Registers):
    def write(self, address, value):
        is_locked = (
            (address == RCC_PLLCFGR and self.field(RCC_CR, 24, 1))
            or (GPIOD <= address < GPIOD + 0x400 and not self.field(RCC_AHB1ENR, 3, 1))
            or (USART3 <= address < USART3 + 0x400 and not self.field(RCC_APB1ENR, 18, 1))
        )
        if address == RCC_CR:
            value = value & ~(OSCILLATORS_ON << 1) | (value & OSCILLATORS_ON) << 1
        if address == RCC_CFGR:
            value = value & ~0b1100 | (value & 0b11) << 2
        if not is_locked:
            super().write(address, value)
        assert self.core_hz() <= 30 * MHZ * (self.field(FLASH_ACR, 0, 4) + 1)
        assert self.bus_hz(10) <= 45 * MHZ
        assert self.bus_hz(13) <= 90 * MHZ

    def core_hz(self):
        if self.field(RCC_CFGR, 2, 2) == 0:
            return 16 * MHZ
        assert self.field(RCC_CR, 25, 1)
        source = 8 * MHZ if self.field(RCC_PLLCFGR, 22, 1) else 16 * MHZ
        reference = source / self.field(RCC_PLLCFGR, 0, 6)
        vco = reference * self.field(RCC_PLLCFGR, 6, 9)
        assert MHZ <= reference <= 2 * MHZ
        assert 192 * MHZ <= vco <= 432 * MHZ
        return vco / (2 * self.field(RCC_PLLCFGR, 16, 2) + 2)

    def bus_hz(self, bit):
        return self.core_hz() / 2 ** max(self.field(RCC_CFGR, bit, 3) - 3, 0)


def start(registers):
    """Runs the image until it sleeps for a byte, and returns its board."""
    firmware = running_sum_firmware("nucleo-f429zi", None)
    board = firmware.board
    core = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB)
    core.ctl_set_cpu_model(arm_const.UC_CPU_ARM_CORTEX_M4)
    for memory in (board.flash, board.ram):
        core.mem_map(memory.origin, memory.size)
    core.mem_write(board.image_origin, firmware.image)

    def read(core, offset, size, base):
        return registers.words[base + offset]

    def write(core, offset, size, value, base):
        registers.write(base + offset, value)

    for base in (0x4000_0000, 0xE000_0000):
        core.mmio_map(base, 0x3_0000, read, base, write, base)
    stack_top, entry = struct.unpack_from("<II", firmware.image)
    core.reg_write(arm_const.UC_ARM_REG_SP, stack_top)
    core.emu_start(entry, 0, count=50_000)
    return board


@pytest.mark.parametrize("words", [AT_RESET, AFTER_A_BOOTLOADER], ids=["reset", "bootloader"])
def test_the_clock_pins_and_baud_rate_are_the_boards(words):
    chip = Chip(words)
    board = start(chip)
    assert chip.core_hz() == board.clock_hz
    assert chip.bus_hz(10) / chip.words[USART3 + 8] == pytest.approx(board.uart.baud, rel=0.01)
    for pin in (8, 9):
        mode, function = chip.field(GPIOD, 2 * pin, 2), chip.field(GPIOD + 0x24, 4 * (pin - 8), 4)
        assert (mode, function) == (2, 7)


def test_it_does_not_wait_for_a_pll_that_is_not_emulated():
    registers = Registers()
    start(registers)
    assert registers.field(USART3 + 0xC, 13, 1)
