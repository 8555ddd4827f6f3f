"""The rule that floating-point instructions need the FPU on, which Unicorn does not keep."""

import struct
from collections.abc import Callable
from typing import Protocol

from unicorn import UC_HOOK_EDGE_GENERATED, Uc

from mcutool.device.emulator.peripheral import Register

_PRIVILEGED_ACCESS = 0b0101 << 20
_FIRST_WIDE_OPCODE = 0xE800


class _Block(Protocol):
    pc: int
    size: int


def guard_fpu(core: Uc, cpacr: Register, fail: Callable[[str], None]) -> None:
    """Looks at each block of code just before it first runs, so that loops cost nothing more."""

    def on_translation(core: Uc, block: _Block, previous: _Block, _: object) -> None:
        is_on = cpacr.read() & _PRIVILEGED_ACCESS == _PRIVILEGED_ACCESS
        if not is_on and _uses_fpu(bytes(core.mem_read(block.pc, block.size))):
            fail("it used floating point with the FPU off")

    core.hook_add(UC_HOOK_EDGE_GENERATED, on_translation)


def _uses_fpu(code: bytes) -> bool:
    """Its instructions are the 32-bit ones for coprocessors 10 and 11."""
    halves = (half for (half,) in struct.iter_unpack("<H", code))
    for first in halves:
        if first >= _FIRST_WIDE_OPCODE:
            second = next(halves, 0)
            if first & 0xEC00 == 0xEC00 and second & 0x0E00 == 0x0A00:
                return True
    return False
