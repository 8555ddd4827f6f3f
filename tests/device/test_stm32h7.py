"""The STM32H7's set-up, against its registers as ST's reference manual RM0433 describes them."""

from dataclasses import replace

import pytest

from mcutool.device.toolchain import build_firmware
from mcutool.targets.board import load_board
from tests.device.models import RUNNING_SUM
from tests.device.registers import Registers, start

RCC = 0x5802_4400
CR, CFGR, D1CFGR, D2CFGR, D3CFGR = (RCC + at for at in (0x00, 0x10, 0x18, 0x1C, 0x20))
PLLCKSELR, PLLCFGR, PLL1DIVR, AHB4ENR, APB1LENR = (
    RCC + at for at in (0x28, 0x2C, 0x30, 0xE0, 0xE8)
)
FLASH_ACR, PWR_CSR1, PWR_D3CR = 0x5200_2000, 0x5802_4804, 0x5802_4818
GPIOD, USART3 = 0x5802_0C00, 0x4000_4800
SCB_CCR, SCB_CLIDR = 0xE000_ED14, 0xE000_ED78
MHZ = 1_000_000
FASTEST_CORE = {1: 200 * MHZ, 2: 300 * MHZ, 3: 400 * MHZ}  # By VOS.
FASTEST_BUS = (70 * MHZ, 140 * MHZ, 210 * MHZ)  # By wait states.

AT_RESET = {CR: 0b101, FLASH_ACR: 0x37, PWR_D3CR: 1 << 14, PWR_CSR1: 1 << 13, SCB_CLIDR: 0b11}
AFTER_A_BOOTLOADER = AT_RESET | {
    CR: 3 << 24 | 0b101,
    CFGR: 0x1B,
    D1CFGR: 0x48,
    D2CFGR: 0x440,
    D3CFGR: 0x40,
    PLLCKSELR: 8 << 4,
    PLLCFGR: 1 << 16 | 3 << 2,
    PLL1DIVR: 1 << 9 | 49,
}


class Chip(Registers):
    def write(self, address, value):
        is_locked = (
            (address in (PLLCKSELR, PLLCFGR, PLL1DIVR) and self.field(CR, 24, 1))
            or (GPIOD <= address < GPIOD + 0x400 and not self.field(AHB4ENR, 3, 1))
            or (USART3 <= address < USART3 + 0x400 and not self.field(APB1LENR, 18, 1))
        )
        if address == CR:
            value = value & ~(1 << 25 | 1 << 2) | (value & 1 << 24) << 1 | (value & 1) << 2
        if address == CFGR:
            value = value & 7 | (value & 7) << 3
        if address == PWR_D3CR:
            value |= 1 << 13
        if not is_locked:
            super().write(address, value)
        assert self.core_hz() <= FASTEST_CORE[self.field(PWR_D3CR, 14, 2)]
        assert self.ahb_hz() <= min(200 * MHZ, FASTEST_BUS[min(self.field(FLASH_ACR, 0, 4), 2)])
        for divider in ((D1CFGR, 4), (D2CFGR, 4), (D2CFGR, 8), (D3CFGR, 4)):
            assert self.apb_hz(*divider) <= 100 * MHZ

    def core_hz(self):
        if self.field(CFGR, 3, 3) == 0:
            return 64 * MHZ
        assert (self.field(CR, 25, 1), self.field(PLLCFGR, 16, 1)) == (1, 1)
        reference, lowest = 64 * MHZ / self.field(PLLCKSELR, 4, 6), MHZ << self.field(PLLCFGR, 2, 2)
        vco = reference * (self.field(PLL1DIVR, 0, 9) + 1)
        assert lowest <= reference <= 2 * lowest
        assert 192 * MHZ <= vco <= 836 * MHZ
        return vco / (self.field(PLL1DIVR, 9, 7) + 1)

    def ahb_hz(self):
        return self.core_hz() / 2 ** max(self.field(D1CFGR, 0, 4) - 7, 0)

    def apb_hz(self, register, bit):
        return self.ahb_hz() / 2 ** max(self.field(register, bit, 3) - 3, 0)


@pytest.mark.parametrize("clock_hz", [100 * MHZ, 400 * MHZ])
def test_the_clock_caches_pins_and_baud_rate_are_the_boards(clock_hz, cross_cc):
    board = replace(load_board("nucleo-h753zi"), clock_hz=clock_hz)
    firmware = build_firmware(RUNNING_SUM, board, cross_cc)
    for words in AT_RESET, AFTER_A_BOOTLOADER:
        chip = Chip(words)
        start(chip, firmware)
        assert chip.core_hz() == clock_hz
        assert chip.field(SCB_CCR, 16, 2) == 0b11
        assert chip.apb_hz(D2CFGR, 4) / chip.words[USART3 + 0xC] == pytest.approx(115_200, rel=0.01)
        assert chip.field(USART3, 0, 4) == 0b1101
        for pin in (8, 9):
            assert chip.field(GPIOD, 2 * pin, 2) == 2
            assert chip.field(GPIOD + 0x24, 4 * (pin - 8), 4) == 7
