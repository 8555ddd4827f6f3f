"""The blob of an updatable model: all that was learned, as docs/formats.md lays it out."""

import struct
import zlib
from dataclasses import dataclass

import numpy as np

from mcutool.ir.graph import Array
from mcutool.ir.program.buffers import WORD

MAGIC = b"MCUW"
VERSION = 1
ID_BYTES = 8
HEADER = struct.Struct(f"<4sI{ID_BYTES}sII")
"""The magic, the version, the layout's id, the whole length, and the checksum of what follows."""


@dataclass(frozen=True)
class BlobBounds:
    """Some adjacent integers, and the range that loading holds them to."""

    offset: int
    count: int
    width: int
    low: int
    high: int


class BlobBuilder:
    """Where a value lies depends on the sizes of those before it, and never on their contents."""

    def __init__(self) -> None:
        self.alignment = WORD
        self.bounds: list[BlobBounds] = []
        self._content = bytearray(HEADER.size)
        self._shared: dict[object, int] = {}

    @property
    def nbytes(self) -> int:
        return len(self._content) + -len(self._content) % WORD

    def add(self, values: Array, alignment: int = WORD, over_read: int = 0) -> int:
        """The offset of `values`, which at least `over_read` bytes follow."""
        alignment = max(alignment, values.itemsize, WORD)
        self.alignment = max(self.alignment, alignment)
        self._content += bytes(-len(self._content) % alignment)
        offset = len(self._content)
        self._content += values.tobytes() + bytes(over_read)
        return offset

    def add_once(self, source: object, values: Array, alignment: int, over_read: int) -> int:
        """Steps that make equal tables from the same `source` share one."""
        key = source, values.dtype, values.tobytes(), alignment, over_read
        if key not in self._shared:
            self._shared[key] = self.add(values, alignment, over_read)
        return self._shared[key]

    def bound(self, offset: int, values: Array, low: int, high: int) -> None:
        assert values.dtype in (np.int8, np.int32)
        assert np.all((low <= values) & (values <= high)), "its own blob would be refused"
        if values.size:
            self.bounds.append(BlobBounds(offset, values.size, values.itemsize, low, high))

    def sealed(self, layout_id: bytes) -> bytes:
        payload = self._content[HEADER.size :].ljust(self.nbytes - HEADER.size, b"\0")
        return HEADER.pack(MAGIC, VERSION, layout_id, self.nbytes, zlib.crc32(payload)) + payload
