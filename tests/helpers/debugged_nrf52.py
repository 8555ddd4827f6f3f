"""An nRF52 as a debugger sees it: its core, flash controller, factory data and lock.

What a debugger starts in RAM, as pyOCD does its flash algorithm, runs here on Unicorn. When the
core starts from reset, what flash holds boots on mcutool's emulated board.
"""

import struct
from collections import defaultdict

import unicorn
from pyocd.core.exceptions import TransferFaultError
from unicorn import arm_const

from mcutool.device.emulator import Machine
from mcutool.device.emulator.peripheral import Register
from mcutool.support.errors import BoardError
from mcutool.targets.board import Board

PAGE = 0x1000
FICR, UICR, RAM, PERIPHERALS = 0x1000_0000, 0x1000_1000, 0x2000_0000, 0x4000_0000
UICR_APPROTECT, APPROTECT_DISABLE, OPEN = 0x1000_1208, 0x4000_0558, 0x5A
READY, CONFIG, ERASEPAGE, ERASEALL, ERASEUICR = (
    0x4001_E000 + offset for offset in (0x400, 0x504, 0x508, 0x50C, 0x514)
)
CTRL_RESET, CTRL_ERASEALL, CTRL_APPROTECTSTATUS, CTRL_IDR = (
    1 << 24 | offset for offset in (0x00, 0x04, 0x0C, 0xFC)
)
CHIP_ID = 0xF000_0000
MAY_WRITE, MAY_ERASE = 1, 2
SCS, ROM_TABLE, CPUID, AIRCR = 0xE000_E000, 0xE00F_F000, 0xE000_ED00, 0xE000_ED0C
DHCSR, DCRSR, DCRDR, DEMCR = range(0xE000_EDF0, 0xE000_EE00, 4)
C_DEBUGEN, C_HALT, S_REGRDY, S_HALT = 1, 2, 1 << 16, 1 << 17
SYSTEM_RESET, REGISTER_WRITE, CATCH_RESET, TRCENA = 0x05FA_0004, 1 << 16, 1, 1 << 24
MVFR0, SINGLE_PRECISION = 0xE000_EF40, 0x20
PC, XPSR, BREAKPOINT = 15, 16, 7
CORE_REGISTERS = [
    getattr(arm_const, f"UC_ARM_REG_{name}")
    for name in (*(f"R{number}" for number in range(13)), "SP", "LR", "PC")
]

# Flash and RAM in KB, and the first build that locks itself.
PARTS = {
    0x52810: (192, 24, "E"),
    0x52832: (512, 64, "G"),
    0x52833: (512, 128, "B"),
    0x52840: (1024, 256, "F"),
}


def component(base, kind, part):
    """The identification registers of one of Arm's CoreSight components."""
    values = [4, 0, 0, 0, part & 0xFF, 0xB0 | part >> 8, 0x0B, 0, 0x0D, kind << 4, 0x05, 0xB1]
    return {base + 0xFD0 + 4 * index: value for index, value in enumerate(values)}


class DebuggedNrf52:
    """`is_recent` chooses the first build that locks itself, or else the one before it."""

    target_id, has_control_port, lock_hides_port = 0, True, True

    def __init__(self, board: Board, part: int, is_recent: bool, transmit):
        flash_kb, ram_kb, build = PARTS[part]
        if not is_recent:
            build = chr(ord(build) - 1)
        self.board, self.is_recent, self._transmit = board, is_recent, transmit
        self.flash = bytearray(b"\xff" * 1024 * flash_kb)
        self.uicr = bytearray(b"\xff" * PAGE)
        self.ram = bytearray(1024 * ram_kb)
        self.ficr = {
            FICR + 0x010: PAGE,
            FICR + 0x014: len(self.flash) // PAGE,
            FICR + 0x100: part,
            FICR + 0x104: int.from_bytes(f"AA{build}0".encode(), "big"),
        }
        self.words = defaultdict(int, component(ROM_TABLE, 1, 0x4C4) | component(SCS, 14, 0x00C))
        self.words |= {ROM_TABLE: (SCS - ROM_TABLE) % 2**32 | 3, CPUID: 0x410F_C241, READY: 1}
        self.words[MVFR0] = SINGLE_PRECISION
        self.stuck_at_zero = {}
        """Masks of the bits that no erase sets, by address."""
        self.erased_pages, self.written_words, self.mass_erases, self.halts = [], 0, 0, 0
        self.is_locked = self.is_halted = False
        self._registers = defaultdict(int)
        self._machine = None

    def close(self):
        if self._machine:
            self._machine.close()
            self._machine = None

    def lock(self):
        self.uicr[UICR_APPROTECT - UICR] = 0
        self.power_cycle()

    def power_cycle(self):
        """Only now does the lock take effect: a reset by software leaves it as it is."""
        self.words[DEMCR] = self.words[DHCSR] = self.words[APPROTECT_DISABLE] = 0
        self.reset()
        setting = self.uicr[UICR_APPROTECT - UICR]
        if self.is_recent:
            self.is_locked = not setting == self.words[APPROTECT_DISABLE] & 0xFF == OPEN
        else:
            self.is_locked = setting != 0xFF

    def erase_all(self):
        self.close()
        self.mass_erases += 1
        for address in range(0, len(self.flash), PAGE):
            self._erase_page(address)
        self.uicr[:] = b"\xff" * PAGE
        self.is_locked = False

    def reset(self):
        self.close()
        self.words[CONFIG] = 0
        self._registers |= {PC: 0, XPSR: 1 << 24}
        self.is_halted = bool(self.words[DHCSR] & C_DEBUGEN and self.words[DEMCR] & CATCH_RESET)
        if not self.is_halted:
            self._boot()

    def receive(self, data):
        """Gives bytes to the UART. As on a real board, firmware that has crashed says nothing."""
        if self._machine and not self.is_halted:
            try:
                self._machine.receive(data)
            except BoardError:
                self.close()

    def read_port(self, address):
        """A register of an access port other than the memory's."""
        return {
            CTRL_IDR: 0x0288_0000 * self.has_control_port,
            CTRL_APPROTECTSTATUS: int(not self.is_locked),
        }.get(address, 0)

    def write_port(self, address, value):
        if address == CTRL_ERASEALL and value:
            self.erase_all()
        elif address == CTRL_RESET and not value:
            self.reset()

    def read(self, address):
        for origin, memory in ((0, self.flash), (UICR, self.uicr), (RAM, self.ram)):
            if 0 <= address - origin < len(memory):
                return struct.unpack_from("<I", memory, address - origin)[0]
        if FICR <= address < UICR:
            return self.ficr.get(address, 0xFFFF_FFFF)
        if address == DHCSR:
            return self.words[DHCSR] & C_DEBUGEN | S_REGRDY | self.is_halted * (S_HALT | C_HALT)
        if address < PERIPHERALS:
            raise TransferFaultError(fault_address=address)
        return self.words[address]

    def write(self, address, value):
        if 0 <= address - RAM < len(self.ram):
            struct.pack_into("<I", self.ram, address - RAM, value)
        elif address < len(self.flash):
            self._program(self.flash, address, value)
        elif 0 <= address - UICR < PAGE:
            self._program(self.uicr, address - UICR, value)
        elif address < PERIPHERALS:
            raise TransferFaultError(fault_address=address)
        else:
            self.words[address] = value
            self._act_on(address, value)

    def _act_on(self, address, value):
        may_erase = self.words[CONFIG] == MAY_ERASE
        if address == ERASEPAGE and may_erase:
            self._erase_page(value)
        elif address == ERASEALL and may_erase:
            self.erase_all()
        elif address == ERASEUICR and may_erase:
            self.uicr[:] = b"\xff" * PAGE
        elif address == AIRCR and value == SYSTEM_RESET:
            self.reset()
        elif address == DCRSR and value & REGISTER_WRITE:
            self._registers[value & 0x7F] = self.words[DCRDR]
        elif address == DCRSR:
            self.words[DCRDR] = self._registers[value & 0x7F]
        elif address == DHCSR and value & C_HALT:
            self.halts += not self.is_halted
            self.is_halted = True
        elif address == DHCSR and self.is_halted:
            self.is_halted = False
            if self._registers[PC] >= RAM:
                self._run_to_breakpoint()
            elif not self._machine:
                self._boot()

    def _erase_page(self, page):
        self.erased_pages.append(page)
        self.flash[page : page + PAGE] = b"\xff" * PAGE
        for address, mask in self.stuck_at_zero.items():
            self.flash[address] &= ~mask

    def _program(self, memory, offset, value):
        if self.words[CONFIG] == MAY_WRITE:
            (old,) = struct.unpack_from("<I", memory, offset)
            struct.pack_into("<I", memory, offset, old & value)  # Writing can only clear bits.
            self.written_words += 1

    def _boot(self):
        """Any bootloader is taken to jump straight to the application."""
        registers = {
            address: Register(
                lambda address=address: self.read(address),
                lambda value, address=address: self.write(address, value),
            )
            for address in (UICR_APPROTECT, APPROTECT_DISABLE, DEMCR)
        }
        image = bytes(self.flash[self.board.image_origin : self.board.flash.end])
        if image[:8] != b"\xff" * 8:
            self._machine = Machine(self.board, image, self._transmit, 60, registers)
            self.receive(b"")

    def _run_to_breakpoint(self):
        def on_read(core, offset, size, origin):
            word = self.read((origin + offset) & ~3)
            return word >> 8 * (offset % 4) & (1 << 8 * size) - 1

        def on_write(core, offset, size, value, origin):
            self.write(origin + offset, value)

        def on_exception(core, number, _):
            self.is_halted = number == BREAKPOINT
            core.emu_stop()

        core = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB)
        core.ctl_set_cpu_model(arm_const.UC_CPU_ARM_CORTEX_M4)
        core.ctl_set_tcg_buffer_size(1 << 20)
        windows = {0: len(self.flash), FICR: 2 * PAGE, PERIPHERALS: 0x20 * PAGE, CHIP_ID: PAGE}
        for origin, size in windows.items():
            core.mmio_map(origin, size, on_read, origin, on_write, origin)
        core.mem_map(RAM, len(self.ram))
        core.mem_write(RAM, bytes(self.ram))
        core.hook_add(unicorn.UC_HOOK_INTR, on_exception)
        for number, register in enumerate(CORE_REGISTERS):
            core.reg_write(register, self._registers[number])
        core.emu_start(self._registers[PC] | 1, 0xFFFF_FFFE, count=50_000_000)
        self._registers |= dict(enumerate(map(core.reg_read, CORE_REGISTERS)))
        self.ram[:] = core.mem_read(RAM, len(self.ram))
