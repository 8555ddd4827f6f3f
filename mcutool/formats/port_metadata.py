"""Fits TFLITE_METADATA, which describes inputs and outputs by position, to a changed model.

It is a flatbuffer, whose offsets only point forward. So the new tables are put in front of the old
bytes and point into them, and the description of each tensor is kept without being understood.
"""

import struct
from collections.abc import Sequence

import flatbuffers
from flatbuffers.table import Table

_IDENTIFIER = b"M001"
# Fields of ModelMetadata, and of SubGraphMetadata. All hold offsets.
_MODEL_FIELDS, _SUBGRAPHS = 8, 3
_INPUTS, _OUTPUTS = 2, 3
_GENERAL_FIELDS = (0, 1, 4, 9)
_INPUT_FIELDS, _OUTPUT_FIELDS = (5, 7), (6, 8)
"""Process units and tensor groups, which hold only while all those tensors stay."""

Sources = Sequence[int | None]
"""For each new input or output, the position that it had, or None."""


def with_ports(metadata: bytes, inputs: Sources, outputs: Sources) -> bytes | None:
    """None if `metadata` is damaged."""
    try:
        return _Rewriter(metadata).rewrite(inputs, outputs)
    except (struct.error, IndexError, TypeError, ValueError):
        return None


class _Rewriter:
    def __init__(self, old: bytes) -> None:
        self._old = old
        self._builder = flatbuffers.Builder()
        self._builder.Prep(16, len(old))
        self._builder.CreateByteVector(old)
        self._origin = self._builder.Offset() - 4  # The vector starts with its length.

    def rewrite(self, inputs: Sources, outputs: Sources) -> bytes:
        root = self._follow(0)
        old = self._elements(root, _SUBGRAPHS)[0]
        subgraph = self._kept(old, _GENERAL_FIELDS)
        sides = (_INPUTS, inputs, _INPUT_FIELDS), (_OUTPUTS, outputs, _OUTPUT_FIELDS)
        for field, sources, dependent in sides:
            if tensors := self._elements(old, field):
                new = [self._table({}) if n is None else self._origin - tensors[n] for n in sources]
                subgraph[field] = self._vector(new)
            if list(sources) == list(range(len(tensors))):
                subgraph |= self._kept(old, dependent)
        model = self._kept(root, range(_MODEL_FIELDS))
        model[_SUBGRAPHS] = self._vector([self._table(subgraph)])
        self._builder.Finish(self._table(model), file_identifier=_IDENTIFIER)
        return bytes(self._builder.Output())

    def _follow(self, position: int) -> int:
        target = position + int(struct.unpack_from("<I", self._old, position)[0])
        if target >= len(self._old):
            raise IndexError(target)
        return target

    def _field(self, table: int, field: int) -> int | None:
        offset = Table(self._old, table).Offset(4 + 2 * field)
        return self._follow(table + offset) if offset else None

    def _elements(self, table: int, field: int) -> list[int]:
        if (vector := self._field(table, field)) is None:
            return []
        (count,) = struct.unpack_from("<I", self._old, vector)
        return [self._follow(vector + 4 + 4 * index) for index in range(count)]

    def _kept(self, table: int, fields: Sequence[int]) -> dict[int, int]:
        return {each: self._origin - at for each in fields if (at := self._field(table, each))}

    def _table(self, fields: dict[int, int]) -> int:
        self._builder.StartObject(max(fields, default=-1) + 1)
        for field, offset in fields.items():
            self._builder.PrependUOffsetTRelativeSlot(field, offset, 0)
        return int(self._builder.EndObject())

    def _vector(self, offsets: Sequence[int]) -> int:
        self._builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            self._builder.PrependUOffsetTRelative(offset)
        return int(self._builder.EndVector())
