"""Fits TFLITE_METADATA, which describes inputs and outputs by position, to a changed model.

It is a flatbuffer, whose offsets only point forward. So the new tables are put in front of the old
bytes and point into them, and the description of each tensor is kept without being understood.
"""

from collections.abc import Sequence

import flatbuffers
from flatbuffers.table import Table

from mcutool.formats import flat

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
        return _Relinker(metadata).rewrite(flat.root(metadata), inputs, outputs)
    except flat.DAMAGE:
        return None


class _Relinker:
    def __init__(self, old: bytes) -> None:
        self._builder = flatbuffers.Builder()
        self._builder.Prep(16, len(old))
        self._builder.CreateByteVector(old)
        self._origin = self._builder.Offset() - 4  # The vector starts with its length.

    def rewrite(self, root: Table, inputs: Sources, outputs: Sources) -> bytes:
        old, *_ = flat.children(root, _SUBGRAPHS)
        subgraph = self._kept(old, _GENERAL_FIELDS)
        sides = (_INPUTS, inputs, _INPUT_FIELDS), (_OUTPUTS, outputs, _OUTPUT_FIELDS)
        for field, sources, dependent in sides:
            if tensors := [each.Pos for each in flat.children(old, field)]:
                new = [self._table({}) if n is None else self._origin - tensors[n] for n in sources]
                subgraph[field] = self._vector(new)
            if list(sources) == list(range(len(tensors))):
                subgraph |= self._kept(old, dependent)
        model = self._kept(root, range(_MODEL_FIELDS))
        model[_SUBGRAPHS] = self._vector([self._table(subgraph)])
        self._builder.Finish(self._table(model), file_identifier=_IDENTIFIER)
        return bytes(self._builder.Output())

    def _kept(self, table: Table, fields: Sequence[int]) -> dict[int, int]:
        return {each: self._origin - at.Pos for each in fields if (at := flat.child(table, each))}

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
