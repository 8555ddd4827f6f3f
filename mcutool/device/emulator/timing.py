"""Modelled cycles of a Cortex-M4 that runs from an nRF52's flash. See docs/performance.md."""

from collections import OrderedDict
from collections.abc import Sequence
from typing import NamedTuple

from capstone import CS_ARCH_ARM, CS_MODE_MCLASS, CS_MODE_THUMB, Cs, CsInsn, arm_const

MODELLED_CPU = "cortex-m4"
TAKEN_BRANCH_CYCLES = 2
FLASH_READ_CYCLES = 2
CACHE_MISS_CYCLES = 3
CACHE_LINE_BYTES = 16
CACHE_LINES = 128

_LOADS = {"ldr", "ldrb", "ldrh", "ldrsb", "ldrsh", "vldr"}
_REGISTER_LISTS = {"push", "pop", "vpush", "vpop"}
_BASE_AND_REGISTER_LISTS = {"ldm", "ldmdb", "stm", "stmdb", "vldmia", "vldmdb", "vstmia", "vstmdb"}
_TWO_WORD_CYCLES = 3
_CYCLES = {
    "vstr": 2,
    **dict.fromkeys(("ldrd", "strd"), _TWO_WORD_CYCLES),
    **dict.fromkeys(("vmla", "vmls", "vnmla", "vnmls", "vfma", "vfms", "vfnma", "vfnms"), 3),
    **dict.fromkeys(("sdiv", "udiv"), 7),
    **dict.fromkeys(("vdiv", "vsqrt"), 14),
}

_DECODER = Cs(CS_ARCH_ARM, CS_MODE_THUMB | CS_MODE_MCLASS)
_DECODER.detail = True


class Cost(NamedTuple):
    instructions: int
    cycles: int


def block_cost(code: bytes) -> Cost:
    """The cost of a basic block, with no wait states."""
    instructions = list(_DECODER.disasm(code, 0))
    cycles, is_pipelined = 0, False
    for instruction in instructions:
        name = instruction.insn_name()
        if name in ("vldr", "vstr") and _words(instruction)[0] == 2:
            name = "ldrd"
        if name in _LOADS:
            cycles += 1 if is_pipelined else 2
        elif name in _REGISTER_LISTS:
            cycles += 1 + sum(_words(instruction))
        elif name in _BASE_AND_REGISTER_LISTS:
            cycles += 1 + sum(_words(instruction)[1:])
        else:
            cycles += _CYCLES.get(name, 1)
        is_pipelined = name in _LOADS
    return Cost(len(instructions), cycles)


def _words(instruction: CsInsn) -> list[int]:
    """The size of each operand that is a register."""
    return [
        2 if arm_const.ARM_REG_D0 <= operand.reg <= arm_const.ARM_REG_D31 else 1
        for operand in instruction.operands
        if operand.type == arm_const.ARM_OP_REG
    ]


def cache_lines(start: int, end: int) -> range:
    return range(start // CACHE_LINE_BYTES, -(-end // CACHE_LINE_BYTES))


class InstructionCache:
    """Fully associative, and drops the line that was used least recently. It starts empty."""

    def __init__(self) -> None:
        self._held: OrderedDict[int, None] = OrderedDict()

    def misses(self, blocks: Sequence[int], lines: dict[int, range]) -> int:
        """Fetches each block in turn. `lines` says which lines a block occupies."""
        by_first_use = dict.fromkeys(blocks)
        if len(by_first_use) == len(blocks):
            return sum(self._fetch(lines[block]) for block in blocks)
        if len(set().union(*(lines[block] for block in by_first_use))) > CACHE_LINES:
            half = len(blocks) // 2
            return self.misses(blocks[:half], lines) + self.misses(blocks[half:], lines)
        # These lines all fit, so only the first use of each can miss, and only the last decides
        # when it is dropped. That spares us the rounds of every loop.
        misses = sum(self._fetch(lines[block]) for block in by_first_use)
        for block in reversed(dict.fromkeys(reversed(blocks))):
            self._fetch(lines[block])
        return misses

    def _fetch(self, lines: range) -> int:
        held, misses = self._held, 0
        for line in lines:
            if line in held:
                held.move_to_end(line)
            else:
                misses += 1
                held[line] = None
                if len(held) > CACHE_LINES:
                    held.popitem(last=False)
        return misses
