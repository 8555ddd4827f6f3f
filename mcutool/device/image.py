"""Reads from a linked ELF file what goes into flash, how much RAM it takes, and its symbols."""

import io
import struct

from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection
from intelhex import IntelHex

from mcutool.targets.board import Board
from mcutool.targets.board.families import traits_of

ERASED = b"\xff"

# Two magic numbers, flags, address, size, number, count, family, data and a last magic number.
_UF2_BLOCK = struct.Struct("<8I476sI")
_UF2_START, _UF2_END = (0x0A32_4655, 0x9E5D_5157), 0x0AB1_6F30
_UF2_HAS_FAMILY, _UF2_RP2040, _UF2_PAGE_BYTES = 0x2000, 0xE48B_FF56, 256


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
    """From the origin of the board's `ram` to the end of the statics."""
    return symbol_extent(elf, "mcu_bss_end").start - board.ram.origin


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


def uf2(contents: bytes, board: Board) -> bytes:
    """For an RP2040's boot ROM, which takes only whole pages."""
    starts = range(0, len(contents), _UF2_PAGE_BYTES)
    return b"".join(
        _UF2_BLOCK.pack(
            *_UF2_START,
            _UF2_HAS_FAMILY,
            board.image_origin + start,
            _UF2_PAGE_BYTES,
            number,
            len(starts),
            _UF2_RP2040,
            contents[start : start + _UF2_PAGE_BYTES].ljust(_UF2_PAGE_BYTES, ERASED),
            _UF2_END,
        )
        for number, start in enumerate(starts)
    )


def with_boot_checksum(elf: bytes, board: Board) -> bytes:
    """Fills in the word without which some chips' boot ROMs start nothing."""
    contents, traits = flash_contents(elf, board), traits_of(board)
    if "BOOT2" in traits:
        position, checksum = 252, _crc32_mpeg2(contents[:252])
    elif "VECTOR_CHECKSUM" in traits:
        position, checksum = 28, -sum(struct.unpack_from("<7I", contents)) % 2**32
    else:
        return elf
    position += next(ELFFile(io.BytesIO(elf)).address_offsets(board.image_origin))
    return elf[:position] + checksum.to_bytes(4, "little") + elf[position + 4 :]


def _crc32_mpeg2(data: bytes) -> int:
    crc = 0xFFFF_FFFF
    for byte in data:
        crc ^= byte << 24
        for _ in range(8):
            crc = crc << 1 ^ (0x1_04C1_1DB7 if crc >> 31 else 0)
    return crc
