"""Reads from a linked ELF file what goes into flash, how much RAM it takes, and its symbols."""

import io

from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection
from intelhex import IntelHex

from mcutool.targets.board import Board

ERASED = b"\xff"


def flash_contents(elf: bytes, board: Board) -> bytes:
    """Flash from the image's origin to the last byte that the image sets."""
    contents = bytearray()
    segments = ELFFile(io.BytesIO(elf)).iter_segments("PT_LOAD")
    for segment in sorted(segments, key=lambda segment: segment["p_paddr"]):
        if segment["p_filesz"]:
            contents = contents.ljust(segment["p_paddr"] - board.image_origin, ERASED)
            contents += segment.data()
    return bytes(contents)


def ram_bytes(elf: bytes, board: Board) -> int:
    """RAM from its origin to the end of the last section in it."""
    sections = ELFFile(io.BytesIO(elf)).iter_sections()
    ends: list[int] = [section["sh_addr"] + section["sh_size"] for section in sections]
    if board.flash.origin > board.ram.origin:
        ends = [end for end in ends if end <= board.flash.origin]
    return max(ends) - board.ram.origin


def symbol_table(file: ELFFile) -> SymbolTableSection:
    table = file.get_section_by_name(".symtab")
    assert isinstance(table, SymbolTableSection)
    return table


def symbol_extent(elf: bytes, name: str) -> range:
    """The addresses of a symbol. Empty if it is absent, as the table of no steps may be."""
    for symbol in symbol_table(ELFFile(io.BytesIO(elf))).get_symbol_by_name(name) or ():
        return range(symbol["st_value"], symbol["st_value"] + symbol["st_size"])
    return range(0)


def intel_hex(contents: bytes, board: Board) -> bytes:
    records, text = IntelHex(), io.StringIO()
    records.frombytes(contents, offset=board.image_origin)
    records.write_hex_file(text)
    return text.getvalue().encode()
