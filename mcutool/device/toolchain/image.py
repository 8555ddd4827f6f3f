"""Reads from a linked ELF file what goes into flash, and how much RAM it takes."""

import io

from elftools.elf.elffile import ELFFile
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


def intel_hex(contents: bytes, board: Board) -> bytes:
    records, text = IntelHex(), io.StringIO()
    records.frombytes(contents, offset=board.image_origin)
    records.write_hex_file(text)
    return text.getvalue().encode()
