"""Counts what one inference costs, from outside the firmware, so that counting adds nothing.

It sees each straight run of code and each read of a constant. The interpreter reads its table of
steps just before it runs one, which tells the meter whose turn it is.
"""

import io
import itertools
from array import array
from collections import Counter
from dataclasses import dataclass

from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection
from unicorn import UC_HOOK_BLOCK, Uc, arm_const

from mcutool.device.emulator import timing
from mcutool.device.toolchain import Firmware
from mcutool.device.toolchain.firmware import ELF

_THUMB = 1
_STEP_BYTES = 8  # sizeof(mcu_step_t), whose first member is the kernel
_SIZE_BITS = 16  # A block is kept as one integer: its address, and then its size.
_NOWHERE = -1
_PAINT = b"\xc5"


@dataclass(frozen=True)
class Tally:
    """The work of one inference. By step: the first and last bear the call and the return."""

    instructions: Counter[int]
    cycles: Counter[int] | None
    """Modelled. None for a core that the model does not describe."""
    stack_bytes: int


class Meter:
    """Watches the next inference of a core that is waiting. It slows the core for good."""

    def __init__(self, core: Uc, firmware: Firmware) -> None:
        self._core, self._board = core, firmware.board
        elf = ELFFile(io.BytesIO(firmware.files[ELF]))
        self._table = _extent(elf, "mcu_steps")[:-_STEP_BYTES:_STEP_BYTES]
        self._next_edge = _extent(elf, "invoke_model").start & ~_THUMB
        self._stack_pointer: int | None = None
        self._stack_bytes = 0

        self._step = 0
        self._blocks = array("Q")
        self._flash_reads = 0
        self._last_block = 0
        self._prices: dict[int, timing.Price] = {}
        self._lines: dict[int, range] = {}
        self._cache = timing.InstructionCache()
        self._instructions: Counter[int] = Counter()
        self._cycles: Counter[int] = Counter()

        # A hook on reads would corrupt IT blocks, so the constants become a peripheral instead.
        # The linker script starts them on a page of their own.
        self._constants_start = _extent(elf, "mcu_constants_start").start
        size = self._board.flash.end - self._constants_start
        self._constants = bytes(core.mem_read(self._constants_start, size))
        core.mem_unmap(self._constants_start, size)
        core.mmio_map(self._constants_start, size, self._on_read, None, None, None)
        core.hook_add(UC_HOOK_BLOCK, self._on_block)
        core.ctl_flush_tb()

    def tally(self) -> Tally:
        is_modelled = self._board.cpu.name == timing.MODELLED_CPU
        return Tally(self._instructions, self._cycles if is_modelled else None, self._stack_bytes)

    # These two run millions of times, and leave all that can wait to `_settle`.

    def _on_block(self, core: Uc, address: int, size: int, _: object) -> None:
        if address == self._next_edge:
            if self._stack_pointer is None:
                self._enter()
            else:
                self._leave(self._stack_pointer)
        self._blocks.append(address << _SIZE_BITS | size)

    def _on_read(self, core: Uc, offset: int, size: int, _: object) -> int:
        if (address := self._constants_start + offset) in self._table:
            self._settle()
            self._step = self._table.index(address)
        self._flash_reads += 1
        return int.from_bytes(self._constants[offset : offset + size], "little")

    def _enter(self) -> None:
        self._blocks, self._flash_reads = array("Q"), 0
        self._next_edge = self._core.reg_read(arm_const.UC_ARM_REG_LR) & ~_THUMB
        self._stack_pointer = top = self._core.reg_read(arm_const.UC_ARM_REG_SP)
        bottom = self._board.ram.origin
        self._core.mem_write(bottom, _PAINT * (top - bottom))

    def _leave(self, top: int) -> None:
        self._settle()
        self._next_edge = _NOWHERE
        bottom = self._board.ram.origin
        self._stack_bytes = len(self._core.mem_read(bottom, top - bottom).lstrip(_PAINT))

    def _settle(self) -> None:
        """Charges the current step with all that has been seen since the last call."""
        blocks, self._blocks = self._blocks, array("Q")
        flash_reads, self._flash_reads = self._flash_reads, 0
        cycles = timing.FLASH_READ_CYCLES * flash_reads
        arrivals = Counter(itertools.pairwise(itertools.chain([self._last_block], blocks)))
        for (previous, block), times in arrivals.items():
            price = self._price(block)
            is_jump = _span(previous).stop != _span(block).start
            self._instructions[self._step] += times * price.instructions
            cycles += times * (price.cycles + is_jump * timing.TAKEN_BRANCH_CYCLES)
        cycles += timing.CACHE_MISS_CYCLES * self._cache.misses(blocks, self._lines)
        self._cycles[self._step] += cycles
        self._last_block = blocks[-1] if blocks else self._last_block

    def _price(self, block: int) -> timing.Price:
        if block not in self._prices:
            span = _span(block)
            self._prices[block] = timing.price(bytes(self._core.mem_read(span.start, len(span))))
            self._lines[block] = timing.cache_lines(span.start, span.stop)
        return self._prices[block]


def _span(block: int) -> range:
    address, size = divmod(block, 1 << _SIZE_BITS)
    return range(address, address + size)


def _extent(elf: ELFFile, name: str) -> range:
    """The addresses of a symbol. A compiler may leave out the table of a model with no steps."""
    symbols = elf.get_section_by_name(".symtab")
    assert isinstance(symbols, SymbolTableSection)
    for symbol in symbols.get_symbol_by_name(name) or ():
        return range(symbol["st_value"], symbol["st_value"] + symbol["st_size"])
    return range(0)
