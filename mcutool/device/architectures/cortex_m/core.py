"""A Cortex-M on Unicorn."""

import struct
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from unicorn import UC_ARCH_ARM, UC_HOOK_EDGE_GENERATED, UC_MODE_THUMB, Uc, arm_const

from mcutool.targets.cpu import Cpu

DWT_CTRL, DWT_CYCCNT, DCB_DEMCR = 0xE000_1000, 0xE000_1004, 0xE000_EDFC
SCB_VTOR, SCB_CCR, SCB_CPACR = 0xE000_ED08, 0xE000_ED14, 0xE000_ED88

# UC_MODE_MCLASS would make every core an M33, so the model is chosen in plain Thumb mode.
_MODELS = {"cortex-m4": arm_const.UC_CPU_ARM_CORTEX_M4}
_THUMB = 1
_NEVER_REACHED = 0xFFFF_FFFE
_FPU_ACCESS = 0b0101 << 20
_FIRST_WIDE_OPCODE = 0xE800


class CortexM:
    """Its cycle counter stands still, since Unicorn knows nothing of cycles."""

    pc, sp = arm_const.UC_ARM_REG_PC, arm_const.UC_ARM_REG_SP
    return_address = arm_const.UC_ARM_REG_LR
    system_registers: Sequence[int] = DWT_CTRL, DWT_CYCCNT, DCB_DEMCR, SCB_VTOR, SCB_CCR, SCB_CPACR
    can_hook_reads = False  # It would corrupt IT blocks.

    def __init__(self, cpu: Cpu) -> None:
        self.uc = Uc(UC_ARCH_ARM, UC_MODE_THUMB)
        self.uc.ctl_set_cpu_model(_MODELS[cpu.name])

    def reset(self, image: bytes, read: Callable[[int], int], fail: Callable[[str], None]) -> None:
        # Unicorn ignores CPACR. Checking each block once, as it is translated, costs loops nothing.
        def check_fpu(uc: Uc, block: Any, *_: object) -> None:
            is_on = read(SCB_CPACR) & _FPU_ACCESS == _FPU_ACCESS
            if not is_on and _uses_fpu(bytes(uc.mem_read(block.pc, block.size))):
                fail("it used floating point with the FPU off")

        self.uc.hook_add(UC_HOOK_EDGE_GENERATED, check_fpu)
        stack_top, entry = struct.unpack_from("<II", image)
        self.uc.reg_write(self.sp, stack_top)
        self.uc.reg_write(self.pc, entry)

    def resume(self) -> None:
        self.uc.emu_start(self.uc.reg_read(self.pc) | _THUMB, _NEVER_REACHED)

    def pause(self) -> None:
        self.uc.emu_stop()

    def stack_top(self, image: bytes) -> int:
        return int.from_bytes(image[:4], "little")

    def name_exception(self, number: int) -> str:
        return f"the core took an exception (Unicorn's number {number})"

    def count_instructions(self, code: bytes) -> int:
        return sum(1 for _ in _instructions(code))


def _instructions(code: bytes) -> Iterator[tuple[int, int]]:
    """The two halfwords of each. A 16-bit one's second is 0."""
    halves = (half for (half,) in struct.iter_unpack("<H", code))
    for first in halves:
        yield first, next(halves, 0) if first >= _FIRST_WIDE_OPCODE else 0


def _uses_fpu(code: bytes) -> bool:
    """Its instructions are the 32-bit ones for coprocessors 10 and 11."""
    return any(
        first & 0xEC00 == 0xEC00 and second & 0x0E00 == 0x0A00
        for first, second in _instructions(code)
    )
