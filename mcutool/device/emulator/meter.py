"""Counts what one inference costs, from outside the firmware, so that counting adds nothing.

It hooks each basic block and reads of constants. The interpreter reads a step's entry in its
table just before it runs that step, which tells the meter which step to charge.
"""

import itertools
from array import array
from collections import Counter
from dataclasses import dataclass

from unicorn import UC_HOOK_BLOCK, UC_HOOK_MEM_READ, Uc

from mcutool.device.architectures.interface import EmulatedCore
from mcutool.device.emulator import timing
from mcutool.device.image import symbol_extent
from mcutool.device.toolchain import Firmware

_MODE_BIT = 1  # Of a code address, on cores that have one.
_STEP_BYTES = 8  # sizeof(mcu_step_t), whose first member is the kernel
_SIZE_BITS = 16  # A block is kept as one integer: its address, and then its size.
_NOWHERE = -1
_PAINT = b"\xc5"


@dataclass(frozen=True)
class Tally:
    """The work of one inference. By step: the first includes the call, and the last the return."""

    instructions: Counter[int]
    cycles: Counter[int] | None
    """Modelled. None for a core that the model does not describe."""
    stack_bytes: int
    calls: tuple[tuple[int, int], ...]
    """Each call in turn: its step, and its modelled cycles."""


class Meter:
    """Counts the next inference of an idle core. Its hooks slow that core from then on."""

    def __init__(self, cpu: EmulatedCore, firmware: Firmware) -> None:
        self._cpu, self._core, self._board = cpu, cpu.uc, firmware.board
        self._is_modelled = self._board.cpu.name == timing.MODELLED_CPU
        core, elf = cpu.uc, firmware.elf
        self._table = symbol_extent(elf, "mcu_steps")[:-_STEP_BYTES:_STEP_BYTES]
        self._breakpoint = symbol_extent(elf, "invoke_model").start & ~_MODE_BIT
        self._stack_pointer: int | None = None
        self._stack_bytes = 0

        self._step = 0
        self._blocks = array("Q")
        self._flash_reads = 0
        self._last_block = 0
        self._costs: dict[int, timing.Cost] = {}
        self._lines: dict[int, range] = {}
        self._cache = timing.InstructionCache()
        self._instructions: Counter[int] = Counter()
        self._cycles: Counter[int] = Counter()
        self._calls: list[tuple[int, int]] = []

        if not cpu.can_hook_reads:
            self._serve_constants(symbol_extent(elf, "mcu_constants_start").start)
        elif self._table:
            core.hook_add(UC_HOOK_MEM_READ, self._on_table, None, self._table[0], self._table[-1])
        core.hook_add(UC_HOOK_BLOCK, self._on_block)
        core.ctl_flush_tb()

    def _serve_constants(self, start: int) -> None:
        """Makes them a peripheral. The linker script starts them on a page of their own."""
        size = self._board.flash.end - start
        self._constants_start, self._constants = start, bytes(self._core.mem_read(start, size))
        self._core.mem_unmap(start, size)
        self._core.mmio_map(start, size, self._on_read, None, None, None)

    def tally(self) -> Tally:
        cycles = self._cycles if self._is_modelled else None
        return Tally(self._instructions, cycles, self._stack_bytes, tuple(self._calls))

    # These two run millions of times, and leave all that can wait to `_charge_step`.

    def _on_block(self, core: Uc, address: int, size: int, _: object) -> None:
        if address == self._breakpoint:
            if self._stack_pointer is None:
                self._enter()
            else:
                self._leave(self._stack_pointer)
        self._blocks.append(address << _SIZE_BITS | size)

    def _on_read(self, core: Uc, offset: int, size: int, _: object) -> int:
        if (address := self._constants_start + offset) in self._table:
            self._start_step(address)
        self._flash_reads += 1
        return int.from_bytes(self._constants[offset : offset + size], "little")

    def _on_table(self, core: Uc, access: int, address: int, *_: object) -> None:
        if address in self._table:
            self._start_step(address)

    def _start_step(self, entry: int) -> None:
        self._charge_step()
        self._step = self._table.index(entry)

    def _enter(self) -> None:
        self._blocks, self._flash_reads = array("Q"), 0
        self._breakpoint = self._core.reg_read(self._cpu.return_address) & ~_MODE_BIT
        self._stack_pointer = top = self._core.reg_read(self._cpu.sp)
        bottom = self._board.ram.origin
        self._core.mem_write(bottom, _PAINT * (top - bottom))

    def _leave(self, top: int) -> None:
        self._charge_step()
        self._breakpoint = _NOWHERE
        bottom = self._board.ram.origin
        self._stack_bytes = len(self._core.mem_read(bottom, top - bottom).lstrip(_PAINT))

    def _charge_step(self) -> None:
        """Charges the current step with all that has been seen since the last call."""
        blocks, self._blocks = self._blocks, array("Q")
        flash_reads, self._flash_reads = self._flash_reads, 0
        cycles = timing.FLASH_READ_CYCLES * flash_reads
        arrivals = Counter(itertools.pairwise(itertools.chain([self._last_block], blocks)))
        for (previous, block), times in arrivals.items():
            cost = self._cost(block)
            is_jump = _span(previous).stop != _span(block).start
            self._instructions[self._step] += times * cost.instructions
            cycles += times * (cost.cycles + is_jump * timing.TAKEN_BRANCH_CYCLES)
        if self._is_modelled:
            cycles += timing.CACHE_MISS_CYCLES * self._cache.misses(blocks, self._lines)
        self._cycles[self._step] += cycles
        self._calls.append((self._step, cycles))
        self._last_block = blocks[-1] if blocks else self._last_block

    def _cost(self, block: int) -> timing.Cost:
        if block not in self._costs:
            span = _span(block)
            code = bytes(self._core.mem_read(span.start, len(span)))
            self._costs[block] = (
                timing.block_cost(code)
                if self._is_modelled
                else timing.Cost(self._cpu.count_instructions(code), cycles=0)
            )
            self._lines[block] = timing.cache_lines(span.start, span.stop)
        return self._costs[block]


def _span(block: int) -> range:
    address, size = divmod(block, 1 << _SIZE_BITS)
    return range(address, address + size)
