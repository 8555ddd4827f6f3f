"""Reads a FlatBuffer that has no generated bindings. A field is named by its place in its table.

Damaged data raises one of `DAMAGE`.
"""

import struct
from collections.abc import Iterator

from flatbuffers.table import Table

DAMAGE = (struct.error, IndexError, TypeError, ValueError)


def root(data: bytes) -> Table:
    return _follow(data, 0)


def scalar(table: Table, field: int, code: str, default: int = 0) -> int:
    """An integer field. `code` is its type, as the `struct` module spells it."""
    at = _position(table, field)
    return default if at is None else int(struct.unpack_from(f"<{code}", table.Bytes, at)[0])


def child(table: Table, field: int) -> Table | None:
    """What a field points to. Of a vector or a string, only the position means anything."""
    at = _position(table, field)
    return None if at is None else _follow(table.Bytes, at)


def children(table: Table, field: int) -> Iterator[Table]:
    return (_follow(table.Bytes, at) for at in _elements(table, field))


def floats(table: Table, field: int) -> tuple[float, ...]:
    return tuple(struct.unpack_from("<f", table.Bytes, at)[0] for at in _elements(table, field))


def _position(table: Table, field: int) -> int | None:
    offset: int = table.Offset(4 + 2 * field)
    return table.Pos + offset if offset else None


def _follow(data: bytes, position: int) -> Table:
    target = position + struct.unpack_from("<I", data, position)[0]
    if target >= len(data):
        raise struct.error(f"an offset leads to byte {target} of {len(data)}")
    return Table(data, target)


def _elements(table: Table, field: int) -> range:
    """Where the four-byte elements of a vector are."""
    if (vector := child(table, field)) is None:
        return range(0)
    (count,) = struct.unpack_from("<I", table.Bytes, vector.Pos)
    return range(vector.Pos + 4, vector.Pos + 4 + 4 * count, 4)
