"""The custom options of a squashed layer: a header, then the subnet as a whole circle file.

`docs/formats.md` gives the layout. Only the first two fields are the same in every version.
"""

import struct
import zlib
from collections.abc import Callable

VERSION = 1
DEEPEST = 8
"""How many squashed layers may lie one inside another."""

_PIECE_BYTES = 4 << 20
_MAGIC = b"MCSQ"
# Magic, version, the file's length and its CRC-32. Sixteen bytes keep the file's weights aligned.
_HEADER = struct.Struct("<4sIII")


class PayloadError(Exception):
    """A squashed layer's subnet cannot be read."""


class NewerPayloadError(PayloadError):
    """A later mcutool wrote it."""


def wrap(file: bytes) -> bytes:
    return _HEADER.pack(_MAGIC, VERSION, len(file), zlib.crc32(file)) + file


def unwrap(payload: memoryview, release: Callable[[], None]) -> memoryview:
    """The file inside, with no copy. `release` frees each piece that the checksum has read."""
    if len(payload) < _HEADER.size or payload[: len(_MAGIC)] != _MAGIC:
        raise PayloadError("the subnet has no header")
    _, version, length, checksum = _HEADER.unpack_from(payload)
    if version > VERSION:
        raise NewerPayloadError(
            f"the subnet has format version {version}, and this mcutool reads {VERSION}"
        )
    if version != VERSION:
        raise PayloadError(f"the subnet has format version {version}, which does not exist")
    file = payload[_HEADER.size :]
    if len(file) != length:
        raise PayloadError(f"the subnet has {len(file):,} bytes where its header says {length:,}")
    found = 0
    for start in range(0, length, _PIECE_BYTES):
        found = zlib.crc32(file[start : start + _PIECE_BYTES], found)
        release()
    if found != checksum:
        raise PayloadError("the subnet does not match its checksum")
    return file
