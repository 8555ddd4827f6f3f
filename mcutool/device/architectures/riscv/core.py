"""A 32-bit RISC-V core on Unicorn."""

import struct
from collections.abc import Callable, Sequence

from unicorn import UC_ARCH_RISCV, UC_MODE_RISCV32, Uc, riscv_const

from mcutool.device.architectures.riscv.instructions import (
    instructions,
    lower_immediate,
    upper_immediate,
)

_NEVER_REACHED = 0xFFFF_FFFE
_CAUSES = {2: "an undefined instruction", 7: "a write to protected memory"}
_WIDE_BYTES = 4


class RiscV:
    pc, sp = riscv_const.UC_RISCV_REG_PC, riscv_const.UC_RISCV_REG_SP
    return_address = riscv_const.UC_RISCV_REG_RA
    system_registers: Sequence[int] = ()
    can_hook_reads = True

    def __init__(self, entry: int) -> None:
        self._entry = entry
        self.uc = Uc(UC_ARCH_RISCV, UC_MODE_RISCV32)

    def reset(self, image: bytes, read: Callable[[int], int], fail: Callable[[str], None]) -> None:
        self.uc.reg_write(self.pc, self._entry)

    def resume(self) -> None:
        self.uc.emu_start(self.uc.reg_read(self.pc), _NEVER_REACHED)

    def pause(self) -> None:
        """The firmware is on its way to a WFI, at which Unicorn stops."""

    def stack_top(self, image: bytes) -> int:
        """The image's first two instructions load it."""
        upper, lower = struct.unpack_from("<II", image)
        return (upper_immediate(upper) + lower_immediate(lower)) % 2**32

    def name_exception(self, number: int) -> str:
        # Unicorn has stepped over the instruction, as if it were a system call.
        self.uc.reg_write(self.pc, self.uc.reg_read(self.pc) - _WIDE_BYTES)
        return _CAUSES.get(number, f"the core took an exception (mcause {number})")

    def count_instructions(self, code: bytes) -> int:
        return sum(1 for _ in instructions(code))
