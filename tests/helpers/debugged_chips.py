"""Chips of three makers as a debugger sees them, with their flash controllers and locks.

One Unicorn core runs both pyOCD's flash algorithm and the image. It runs for a moment whenever the
debugger polls it, and its counters follow this computer's time at the chip's clock.
"""

import ctypes
import random
import struct
import time
from collections import defaultdict

import numpy as np
import unicorn
from pyocd.core.exceptions import TransferFaultError
from unicorn import arm_const

from tests.helpers import debugged_nrf52 as arm

DWT_CYCCNT, SYST_CSR, SYST_CVR, ISAR3 = 0xE000_1004, 0xE000_E010, 0xE000_E018, 0xE000_ED6C
SYSTICK_VECTOR, SYSTICK_PERIOD, HAS_DSP = 60, 1 << 24, 0x30
PERIPHERALS, NOWHERE = 0x4000_0000, 0xFFFF_FFFE
SLICE_INSTRUCTIONS, IDLE_COUNTER_READS = 200_000, 24


class DebuggedChip:
    target_id, lock_hides_port = 0, False
    flash_origin, ram_origin = 0, 0x2000_0000
    peripherals = (range(PERIPHERALS, 0x6000_0000), range(0xE000_0000, 0xE010_0000))

    def __init__(self):
        self.flash = np.full(self.flash_bytes, 0xFF, np.uint8)
        self.ram = np.frombuffer(bytearray(random.Random(0).randbytes(self.ram_bytes)), np.uint8)
        self._bus_flash = self.flash.copy()
        self.erased_pages, self.mass_erases, self.boots = [], 0, 0
        self.is_locked = False
        self.on_request = lambda: None
        """Called as the host completes each request in the mailbox."""
        self.words = defaultdict(int, self.identity())
        self.power_cycle()

    def identity(self):
        return {
            **arm.component(arm.ROM_TABLE, 1, 0x4C4),
            **arm.component(arm.SCS, 14, 0x00C),
            arm.ROM_TABLE: (arm.SCS - arm.ROM_TABLE) % 2**32 | 3,
            arm.CPUID: self.cpuid,
        }

    def close(self):
        self._core = None

    def read_port(self, address):
        return 0

    def write_port(self, address, value):
        pass

    def on_register_write(self, address, value):
        """The flash controller."""

    @property
    def mailbox(self):
        return self._flash_word(0)

    def power_cycle(self):
        self.words[arm.DEMCR] = self.words[arm.DHCSR] = 0
        self.reset()

    def reset(self):
        self.boots += 1
        self.words[SYST_CSR] = 0
        self._started, self._wraps = time.perf_counter(), 0
        self._core = core = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB)
        core.ctl_set_cpu_model(self.model)
        core.ctl_set_tcg_buffer_size(4 << 20)
        # Flash also shows at 0, where pyOCD reads it for its checksums.
        memories = {
            0: self._bus_flash,
            self.flash_origin: self._bus_flash,
            self.ram_origin: self.ram,
        }
        for origin, memory in memories.items():
            pointer = ctypes.c_void_p(memory.ctypes.data)
            core.mem_map_ptr(origin, memory.size, unicorn.UC_PROT_ALL, pointer)
        for each in self.peripherals:
            core.mmio_map(each.start, len(each), self._load, each.start, self._store, each.start)
        core.hook_add(unicorn.UC_HOOK_INTR, self._on_exception)
        core.reg_write(arm_const.UC_ARM_REG_SP, self._flash_word(0) & ~3)
        core.reg_write(arm_const.UC_ARM_REG_PC, self._flash_word(4) | 1)
        is_caught = self.words[arm.DEMCR] & arm.CATCH_RESET
        self.is_halted = bool(self.words[arm.DHCSR] & arm.C_DEBUGEN and is_caught)
        self.has_crashed = False
        self._start_running()

    def erase_page(self, offset):
        offset -= offset % self.page_bytes
        self.erased_pages.append(offset)
        for memory in self.flash, self._bus_flash:
            memory[offset : offset + self.page_bytes] = 0xFF

    def erase_all(self):
        self.mass_erases += 1
        self.flash[:] = self._bus_flash[:] = 0xFF
        self.is_locked = False

    def read(self, address):
        if address in (arm.DHCSR, self.mailbox):
            self.run()
        for origin, memory in (self.flash_origin, self.flash), (self.ram_origin, self.ram):
            if 0 <= address - origin < memory.size:
                return struct.unpack_from("<I", memory, address - origin)[0]
        if address == arm.DHCSR:
            halted = self.is_halted * (arm.S_HALT | arm.C_HALT)
            return self.words[address] & arm.C_DEBUGEN | arm.S_REGRDY | halted
        if not any(address in each for each in self.peripherals):
            raise TransferFaultError(fault_address=address)
        return self.words[address]

    def write(self, address, value):
        if 0 <= address - self.ram_origin < self.ram.size:
            struct.pack_into("<I", self.ram, address - self.ram_origin, value)
            if address == self.mailbox + 8:
                self.on_request()
            return
        if not any(address in each for each in self.peripherals):
            raise TransferFaultError(fault_address=address)
        self.words[address] = value
        if address == arm.AIRCR and value == arm.SYSTEM_RESET:
            self.reset()
        elif address == arm.DCRSR:
            self._transfer_register(value & 0x7F, value & arm.REGISTER_WRITE)
        elif address == arm.DHCSR and value & arm.C_HALT:
            self.is_halted = True
        elif address == arm.DHCSR and self.is_halted:
            self.is_halted = self.has_crashed = False
            self._start_running()
        else:
            self.on_register_write(address, value)

    def run(self):
        if self.is_halted or self.has_crashed:
            return
        core = self._core
        self._now, self._reads = int((time.perf_counter() - self._started) * self.clock_hz), 0
        try:
            while self.words[SYST_CSR] & 1 and self._wraps < self._now // SYSTICK_PERIOD:
                self._wraps += 1
                self._interrupt(self._flash_word(SYSTICK_VECTOR))
            pc = core.reg_read(arm_const.UC_ARM_REG_PC)
            core.emu_start(pc | 1, NOWHERE, count=SLICE_INSTRUCTIONS)
        except unicorn.UcError:
            self.has_crashed = True
        if self.is_halted:
            self._take_writes()

    def _take_writes(self):
        self.flash &= self._bus_flash  # Programming can only clear bits.

    def _start_running(self):
        """Only a flash algorithm, which runs in RAM, may write to flash."""
        self._bus_flash[:] = self.flash
        pc = self._core.reg_read(arm_const.UC_ARM_REG_PC)
        access = unicorn.UC_PROT_READ | unicorn.UC_PROT_EXEC
        access |= unicorn.UC_PROT_WRITE * (pc >= self.ram_origin)
        self._core.mem_protect(self.flash_origin, self.flash.size, access)
        self._core.ctl_flush_tb()

    def _flash_word(self, offset):
        return struct.unpack_from("<I", self.flash, offset)[0]

    def _transfer_register(self, number, is_write):
        if number >= len(arm.CORE_REGISTERS):
            self.words[arm.DCRDR] = 1 << 24 if number == arm.XPSR else 0
        elif is_write:
            self._core.reg_write(arm.CORE_REGISTERS[number], self.words[arm.DCRDR])
        else:
            self.words[arm.DCRDR] = self._core.reg_read(arm.CORE_REGISTERS[number])

    def _interrupt(self, handler):
        core, end = self._core, self.flash_origin + self.flash.size - 4
        context = core.context_save()
        core.reg_write(arm_const.UC_ARM_REG_LR, end | 1)
        core.emu_start(handler, end, count=100)
        core.context_restore(context)

    def _on_exception(self, core, number, _):
        self.is_halted = number == arm.BREAKPOINT
        self.has_crashed = not self.is_halted
        core.emu_stop()

    def _load(self, core, offset, size, origin):
        address = origin + offset
        if address not in (DWT_CYCCNT, SYST_CVR):
            return self.words[address & ~3] >> 8 * (address % 4) & (1 << 8 * size) - 1
        self._reads += 1
        if self._reads == IDLE_COUNTER_READS:
            core.emu_stop()  # It is probably idle, and each of these reads is slow.
        ticks = self._now + self._reads
        return ticks % 2**32 if address == DWT_CYCCNT else -ticks % SYSTICK_PERIOD

    def _store(self, core, offset, size, value, origin):
        address, shift = origin + offset, 8 * (offset % 4)
        kept = self.words[address & ~3] & ~((1 << 8 * size) - 1 << shift)
        self.words[address & ~3] = kept | value << shift
        self.on_register_write(address, value)


class Kl25z(DebuggedChip):
    """NXP's Cortex-M0+. A byte of its flash locks it at reset, unless it is 0xFE or the like."""

    target, model, cpuid = "kl25z", arm_const.UC_CPU_ARM_CORTEX_M0, 0x410C_C600
    clock_hz, flash_bytes, page_bytes = 20_970_000, 128 << 10, 1024
    ram_origin, ram_bytes = 0x1FFF_F000, 16 << 10
    peripherals = (*DebuggedChip.peripherals, range(0xF000_0000, 0xF000_4000))
    FSTAT, FCCOB, SIM_FCFG1, SIM_COPC, FSEC = (
        0x4002_0000,
        0x4002_0004,
        0x4004_804C,
        0x4004_8100,
        0x40C,
    )
    MDM_STATUS, MDM_CTRL, MDM_IDR = 1 << 24, 1 << 24 | 4, 1 << 24 | 0xFC

    def __init__(self):
        super().__init__()
        self.flash[self.FSEC], self.is_locked = 0xFE, False

    def identity(self):
        return super().identity() | {self.FSTAT: 0x80, self.SIM_FCFG1: 7 << 24}

    def reset(self):
        self.words[self.SIM_COPC] = 0xC
        self.is_locked = self.flash[self.FSEC] & 3 != 2
        super().reset()

    def lock(self):
        self.flash[self.FSEC] = 0
        self.power_cycle()

    def read_port(self, address):
        status = 0b10_0011 | self.is_locked << 2
        return {self.MDM_IDR: 0x001C_0020, self.MDM_STATUS: status}.get(address, 0)

    def write_port(self, address, value):
        if address == self.MDM_CTRL and value & 1:
            self.erase_all()
            self.flash[self.FSEC] = 0xFE

    def on_register_write(self, address, value):
        if address != self.FSTAT:
            return
        self.words[address] = 0x80
        command, at = divmod(self.words[self.FCCOB], 1 << 24)
        if value & 0x80 and command == 0x09:
            self.erase_page(at)
        elif value & 0x80 and command == 0x06:
            struct.pack_into("<I", self._bus_flash, at, self.words[self.FCCOB + 4])


class Stm32l475(DebuggedChip):
    """ST's Cortex-M4."""

    target, model, cpuid = "stm32l475xg", arm_const.UC_CPU_ARM_CORTEX_M4, 0x410F_C241
    clock_hz, flash_bytes, page_bytes, ram_bytes = 4_000_000, 1 << 20, 2048, 96 << 10
    flash_origin = 0x0800_0000
    SR, CR, PER, MASS_ERASE, STRT = 0x4002_2010, 0x4002_2014, 2, 0x8004, 1 << 16

    def identity(self):
        return super().identity() | {arm.MVFR0: arm.SINGLE_PRECISION, 0xE004_2000: 0x1007_6415}

    def on_register_write(self, address, value):
        if address == self.SR:
            self.words[address] = 0
        elif address == self.CR and value & self.STRT and value & self.PER:
            self.erase_page((value >> 3 & 0x1FF) * self.page_bytes)
        elif address == self.CR and value & self.STRT and value & self.MASS_ERASE:
            self.erase_all()


class Nrf9160(DebuggedChip):
    """Nordic's Cortex-M33."""

    target, model, cpuid = "nrf91", arm_const.UC_CPU_ARM_CORTEX_M33, 0x410F_D212
    clock_hz, flash_bytes, page_bytes, ram_bytes = 64_000_000, 1 << 20, 4096, 256 << 10
    target_id = 0x2009_0289
    peripherals = (*DebuggedChip.peripherals, range(0x00FF_0000, 0x00FF_9000))
    READY, READYNEXT, CONFIG = 0x5003_9400, 0x5003_9408, 0x5003_9504

    def identity(self):
        v8m_debug = arm.component(arm.SCS, 9, 0xD21) | {arm.SCS + 0xFBC: 0x4770_2A04}
        return {
            **super().identity(),
            **v8m_debug,
            arm.MVFR0: arm.SINGLE_PRECISION,
            ISAR3: HAS_DSP,
            self.READY: 1,
            self.READYNEXT: 1,
            0x00FF_0220: self.page_bytes,
            0x00FF_0224: self.flash_bytes // self.page_bytes,
        }

    def read_port(self, address):
        port, register = divmod(address, 1 << 24)
        if register == 0xFC:
            return {4: 0x1288_0000, 1: 1 << 28, 2: 1 << 28, 3: 1 << 28}.get(port, 0)
        return 3 if (port, register) == (4, 0x0C) else 0  # APPROTECTSTATUS: it is open.

    def _start_running(self):
        """Writing ones to a page erases it. Zeros at each page's start let that be seen."""
        super()._start_running()
        self._is_erasing = self.words[self.CONFIG] == arm.MAY_ERASE
        if self._is_erasing:
            self._bus_flash[:: self.page_bytes] = 0

    def _take_writes(self):
        if not self._is_erasing:
            super()._take_writes()
            return
        for page in np.flatnonzero(self._bus_flash[:: self.page_bytes]):
            self.erase_page(int(page) * self.page_bytes)
