"""The functions of a linked image: which calls which, and whose address is taken."""

import bisect
import io
import itertools
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from elftools.elf.elffile import ELFFile
from elftools.elf.relocation import RelocationSection
from elftools.elf.sections import Symbol

from mcutool.device.image import flash_contents, symbol_table
from mcutool.targets.board import Board

_MODE_BIT = 1  # Of a code address, on cores that have one.


class UnboundedStackError(Exception):
    """The code recurses, or moves the stack pointer by an amount that is not a constant, or
    cannot be read."""


@dataclass(frozen=True)
class Subroutine:
    frame_bytes: int
    """The sum of all that it pushes. No path takes more, as no loop pushes more than it pops."""
    calls: frozenset[int]
    jumps: frozenset[int]
    calls_through_pointer: bool


@dataclass(frozen=True)
class InstructionSet:
    """How to read an architecture's code from an ELF file."""

    code_marker: str
    """What the names of the symbols that mark the start of code begin with. Data's have $d."""
    branches: Container[int]
    """The types of relocation that call or jump, and so take no function's address."""
    read_routine: Callable[[bytes, int, Iterable[range]], Subroutine]
    """From flash, its origin, and the addresses of a function's instructions."""


@dataclass(frozen=True)
class Function:
    frame_bytes: int
    callees: frozenset[int]
    calls_through_pointer: bool


@dataclass(frozen=True)
class CallGraph:
    """Functions, by their first address. Symbols whose code overlaps are one function."""

    functions: Mapping[int, Function]
    by_name: Mapping[str, int]
    pointers: Mapping[int, int]
    """The function whose address is stored or made at each address."""
    objects: Mapping[str, range]
    text_end: int

    def function_at(self, address: int) -> int | None:
        """The function whose code or literals hold an address. None for data."""
        starts = (start for start in self.functions if start <= address < self.text_end)
        return max(starts, default=None)


def read_call_graph(elf: bytes, board: Board, isa: InstructionSet) -> CallGraph:
    """`elf` was linked with --emit-relocs, which tells a pointer from a weight of equal value."""
    file = ELFFile(io.BytesIO(elf))
    symbols = list(symbol_table(file).iter_symbols())
    text = file.get_section_by_name(".text")
    assert text is not None
    entries = {
        index: symbol for index, symbol in enumerate(symbols) if _is_defined(symbol, "STT_FUNC")
    }
    starts = _function_starts(list(entries.values()))
    end = text["sh_addr"] + text["sh_size"]

    def owner(address: int) -> int:
        return starts[bisect.bisect_right(starts, address) - 1]

    def link(start: int, routine: Subroutine) -> Function:
        callees = {owner(address) for address in routine.calls | routine.jumps} - {start}
        recursion = routine.calls & {start}
        return Function(
            routine.frame_bytes, frozenset(callees | recursion), routine.calls_through_pointer
        )

    spans: dict[int, list[range]] = {start: [] for start in starts}
    for span in _instruction_spans(symbols, starts, end, isa.code_marker):
        spans[owner(span.start)].append(span)
    flash = flash_contents(elf, board)
    return CallGraph(
        functions={
            start: link(start, isa.read_routine(flash, board.image_origin, code))
            for start, code in spans.items()
        },
        by_name={symbol.name: owner(symbol["st_value"]) for symbol in entries.values()},
        pointers={
            relocation["r_offset"]: owner(entries[relocation["r_info_sym"]]["st_value"])
            for section in file.iter_sections()
            if isinstance(section, RelocationSection) and ".debug" not in section.name
            for relocation in section.iter_relocations()
            if relocation["r_info_sym"] in entries and relocation["r_info_type"] not in isa.branches
        },
        objects={
            symbol.name: range(symbol["st_value"], symbol["st_value"] + symbol["st_size"])
            # Users' files are linked last, and may have statics of the same names as ours.
            for symbol in reversed(symbols)
            if _is_defined(symbol, "STT_OBJECT")
        },
        text_end=end,
    )


def _is_defined(symbol: Symbol, kind: str) -> bool:
    return bool(symbol["st_info"]["type"] == kind and symbol["st_shndx"] != "SHN_UNDEF")


def _function_starts(entries: Sequence[Symbol]) -> list[int]:
    starts, end = [], 0
    for start, size in sorted((each["st_value"] & ~_MODE_BIT, each["st_size"]) for each in entries):
        if start >= end:
            starts.append(start)
        end = max(end, start + max(size, 1))
    return starts


def _instruction_spans(
    symbols: Sequence[Symbol], starts: list[int], end: int, code_marker: str
) -> Iterator[range]:
    is_code = {
        symbol["st_value"]: symbol.name.startswith(code_marker)
        for symbol in symbols
        if symbol.name.startswith((code_marker, "$d")) and starts[0] <= symbol["st_value"] < end
    } | dict.fromkeys(starts, True)
    for start, stop in itertools.pairwise([*sorted(is_code), end]):
        if is_code[start]:
            yield range(start, stop)
