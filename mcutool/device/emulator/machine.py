"""A core, its memories and its peripherals, on Unicorn."""

import random
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor, wait

import unicorn
from unicorn import Uc, UcError

from mcutool.device.architectures import SUPPORT
from mcutool.device.emulator.meter import Meter
from mcutool.device.emulator.nrf52 import nrf52_registers
from mcutool.device.emulator.peripheral import Flash, Latch, Register, SerialLine
from mcutool.device.emulator.virt import virt_registers
from mcutool.device.toolchain import Firmware
from mcutool.support.errors import BoardError
from mcutool.targets.board import Board

_CHIPS = {"nrf52": nrf52_registers, "virt": virt_registers}

_PAGE_BYTES = 0x1000
_ACCESSES = {
    unicorn.UC_MEM_READ_UNMAPPED: "a read from",
    unicorn.UC_MEM_WRITE_UNMAPPED: "a write to",
    unicorn.UC_MEM_WRITE_PROT: "a write to flash at",
    unicorn.UC_MEM_FETCH_UNMAPPED: "a jump to",
    unicorn.UC_MEM_FETCH_PROT: "a jump to",
}


class Machine:
    """A board that runs only inside `receive`, and there only until it waits for its UART again.

    The core is never interrupted and resumed, so a run does not depend on this computer's timing.
    """

    def __init__(
        self,
        board: Board,
        image: bytes,
        transmit: Callable[[bytes], object],
        hang_seconds: float,
        registers: Mapping[int, Register] | None = None,
    ) -> None:
        """`registers` add to the chip's own, or replace them."""
        self._board = board
        self._hang_seconds = hang_seconds
        self._is_waiting = False
        self._fault: str | None = None
        self._line = SerialLine(transmit, self._wait_for_input, board.uart, self._fail)
        self._cpu = cpu = SUPPORT[board.architecture].emulate(board)
        self._core = cpu.uc
        self._registers = {address: Latch().register() for address in cpu.system_registers}
        flash = Flash(self._core, range(board.flash.origin, board.flash.end))
        self._registers |= _CHIPS[board.chip](self._line, flash) | dict(registers or {})
        # Python cannot act on Ctrl-C or a deadline in a thread that is inside Unicorn.
        self._worker = ThreadPoolExecutor(max_workers=1)

        self._map_memories(image)
        for page in {address - address % _PAGE_BYTES for address in self._registers}:
            self._core.mmio_map(page, _PAGE_BYTES, self._on_read, page, self._on_write, page)
        # These hooks cost nothing until they fire, unlike those on code or on valid accesses.
        self._core.hook_add(unicorn.UC_HOOK_MEM_INVALID, self._on_bad_access)
        self._core.hook_add(unicorn.UC_HOOK_INTR, self._on_exception)
        cpu.reset(image, lambda address: self._registers[address].read(), self._fail)
        stack_bytes = cpu.stack_top(image) - board.ram.origin
        self._overflow = f"its stack of {stack_bytes:,} bytes overflowed"

    def receive(self, data: bytes) -> None:
        """Gives bytes to the UART, and returns when the firmware has dealt with them all."""
        if self._fault is None:
            self._line.received.extend(data)
            self._run()
        if self._fault is not None:
            pc = self._core.reg_read(self._cpu.pc)
            raise BoardError(
                f"The emulated {self._board.name} stopped at {pc:#010x}: {self._fault}.",
                "firmware.map, from `mcutool build`, shows the function at that address. "
                "If the code is as mcutool generated it, please report this as a bug.",
            )

    def attach_meter(self, firmware: Firmware) -> Meter:
        """Counts the next inference. `firmware` is that of the image which is running."""
        return Meter(self._cpu, firmware)

    def peek(self, addresses: range) -> bytes:
        return bytes(self._core.mem_read(addresses.start, len(addresses)))

    def close(self) -> None:
        self._worker.shutdown()

    def _map_memories(self, image: bytes) -> None:
        flash = self._board.flash
        self._core.mem_map(flash.origin, flash.size, unicorn.UC_PROT_READ | unicorn.UC_PROT_EXEC)
        self._core.mem_write(flash.origin, b"\xff" * flash.size)
        self._core.mem_write(self._board.image_origin, image)
        for ram in (self._board.ram, *self._board.slower_ram):
            self._core.mem_map(ram.origin, ram.size, unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE)
            self._core.mem_write(ram.origin, random.Random(0).randbytes(ram.size))  # Power-on junk.

    def _run(self) -> None:
        self._is_waiting = False
        running = self._worker.submit(self._cpu.resume)
        try:
            running.result(self._hang_seconds)
        except TimeoutError:
            self._fault = f"it was still busy after {self._hang_seconds:g} s"
        except UcError as error:
            is_undefined = error.errno == unicorn.UC_ERR_INSN_INVALID
            self._fault = self._fault or (
                "an undefined instruction" if is_undefined else str(error)
            )
        finally:
            while not running.done():  # A stop is lost if it comes before the core has started.
                self._fail("it was interrupted")
                wait([running], timeout=0.01)
        if not self._is_waiting:
            self._fault = self._fault or "it went to sleep, and nothing can wake it"

    def _wait_for_input(self) -> None:
        self._is_waiting = True
        self._cpu.pause()

    def _fail(self, fault: str) -> None:
        self._fault = self._fault or fault
        self._core.emu_stop()

    def _on_read(self, core: Uc, offset: int, size: int, page: int) -> int:
        if register := self._registers.get(page + offset):
            return register.read()
        self._fail(f"a read from {page + offset:#010x}, a register that is not emulated")
        return 0

    def _on_write(self, core: Uc, offset: int, size: int, value: int, page: int) -> None:
        if register := self._registers.get(page + offset):
            register.write(value)
        else:
            self._fail(f"a write to {page + offset:#010x}, a register that is not emulated")

    def _on_bad_access(
        self, core: Uc, access: int, address: int, size: int, value: int, _: object
    ) -> bool:
        # A push stores up to 32 registers below the stack pointer before it moves the pointer.
        stack_reach = core.reg_read(self._cpu.sp) - 32 * 4
        if stack_reach <= address < self._board.ram.origin:
            self._fail(self._overflow)
        else:
            self._fail(f"{_ACCESSES[access]} {address:#010x} faulted")
        return False

    def _on_exception(self, core: Uc, number: int, _: object) -> None:
        fault = self._cpu.name_exception(number)
        self._fail(
            self._overflow if core.reg_read(self._cpu.sp) < self._board.ram.origin else fault
        )
