"""The STM32F4's set-up, against its registers as ST's reference manual RM0090 describes them."""

from dataclasses import replace

import pytest

from mcutool.device.toolchain import build_firmware
from mcutool.targets.board import load_board
from tests.device.models import RUNNING_SUM, running_sum_firmware
from tests.device.registers import Registers, start

RCC_CR, RCC_PLLCFGR, RCC_CFGR = 0x4002_3800, 0x4002_3804, 0x4002_3808
RCC_AHB1ENR, RCC_APB1ENR, FLASH_ACR = 0x4002_3830, 0x4002_3840, 0x4002_3C00
PWR_CR, PWR_CSR, RCC_APB1RSTR, DBGMCU_CR = 0x4000_7000, 0x4000_7004, 0x4002_3820, 0xE004_2004
GPIOD, USART3 = 0x4002_0C00, 0x4000_4800
OSCILLATORS_ON = 1 << 0 | 1 << 16 | 1 << 24  # HSI, HSE and PLL. Each is ready in the next bit.
MHZ = 1_000_000

F401, F405 = {1: 60, 2: 84}, {0: 144, 1: 168}
F411, F429 = {1: 64, 2: 84, 3: 100}, {1: 120, 2: 144, 3: 168}

AT_RESET = {RCC_CR: 0x83, RCC_PLLCFGR: 0x2400_3010}
AFTER_A_BOOTLOADER = {RCC_CR: 0x0303_0080, RCC_PLLCFGR: 0x2740_5408, RCC_CFGR: 0x940A, FLASH_ACR: 5}


class Chip(Registers):
    """`scales` has the fastest clock in MHz for each value of VOS."""

    def __init__(self, words, scales=F429, vos_at_reset=3):
        super().__init__({PWR_CR: vos_at_reset << 14, PWR_CSR: 1 << 14} | words)
        self.scales, self.vos_at_reset = scales, vos_at_reset

    def write(self, address, value):
        if address == RCC_APB1RSTR and value >> 28 & 1:
            self.words[PWR_CR] = self.vos_at_reset << 14
        is_locked = (
            (address == RCC_PLLCFGR and self.field(RCC_CR, 24, 1))
            or (
                address == PWR_CR
                and (self.field(RCC_CR, 24, 1) or not self.field(RCC_APB1ENR, 28, 1))
            )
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
        assert self.core_hz() <= self.scales[self.field(PWR_CR, 14, 2)] * MHZ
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


@pytest.fixture
def firmware():
    return running_sum_firmware("nucleo-f429zi", None)


@pytest.mark.parametrize("words", [AT_RESET, AFTER_A_BOOTLOADER], ids=["reset", "bootloader"])
def test_the_clock_pins_and_baud_rate_are_the_boards(firmware, words):
    chip, board = Chip(words), firmware.board
    start(chip, firmware)
    assert chip.core_hz() == board.clock_hz
    assert chip.bus_hz(10) / chip.words[USART3 + 8] == pytest.approx(board.uart.baud, rel=0.01)
    for pin in (8, 9):
        mode, function = chip.field(GPIOD, 2 * pin, 2), chip.field(GPIOD + 0x24, 4 * (pin - 8), 4)
        assert (mode, function) == (2, 7)


def test_it_does_not_wait_for_a_pll_that_is_not_emulated(firmware):
    registers = Registers()
    start(registers, firmware)
    assert registers.field(USART3 + 0xC, 13, 1)


@pytest.mark.parametrize(("scales", "vos"), [(F401, 2), (F405, 1), (F411, 2), (F429, 3)])
def test_the_voltage_suits_each_parts_fastest_clock(scales, vos):
    board = replace(load_board("nucleo-f429zi"), clock_hz=max(scales.values()) * MHZ)
    firmware = build_firmware(RUNNING_SUM, board)
    for left_by_a_bootloader in ({}, {PWR_CR: min(scales) << 14}):
        chip = Chip(AT_RESET | left_by_a_bootloader, scales, vos)
        start(chip, firmware)
        assert chip.core_hz() == board.clock_hz


def test_a_probe_can_reach_the_chip_while_it_sleeps(firmware):
    chip = Chip(AT_RESET)
    start(chip, firmware)
    assert chip.field(DBGMCU_CR, 0, 1)
