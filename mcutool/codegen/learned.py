"""Moves what was learned from a model's steps to its blob."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mcutool.codegen.blob import BlobBuilder
from mcutool.codegen.table import Entry
from mcutool.ir.graph import Array, DType
from mcutool.ir.program import View
from mcutool.ir.program.buffers import WORD
from mcutool.ir.program.struct import Domain, Member

_INDEX_TYPES = (DType.INT32, DType.INT64, DType.BOOL)


@dataclass(frozen=True)
class Load:
    """A field of a step's parameters that is filled from the blob."""

    field: str
    function: str
    offset: int


def is_learned(member: Member, constant: View) -> bool:
    """Wide integers may be indices or sizes, so they stay in the code unless they are marked."""
    return member.domain is not None or constant.dtype not in _INDEX_TYPES


class LearnedValues(BlobBuilder):
    def operand(self, entry: Entry, path: tuple[str, ...], view: View) -> int:
        routine = entry.routine
        source = _source(entry), path
        return self.add_once(source, view.stored(), routine.alignment, routine.over_read)

    def field(self, entry: Entry, path: tuple[str, ...], member: Member, value: Any) -> Load:
        assert member.domain is not None
        if member.pointer:
            function, offset = "mcu_blob_at", self.add_once((_source(entry), path), value, WORD, 0)
        else:
            is_real = member.kind is float
            value = np.array([value], np.float32 if is_real else np.int32)
            function, offset = "mcu_blob_real" if is_real else "mcu_blob_integer", self.add(value)
        self._bound(offset, value.ravel(), member.domain, entry)
        return Load(".".join(path), function, offset)

    def _bound(self, offset: int, values: Array, domain: Domain, entry: Entry) -> None:
        if bounds := _levels(entry) if domain.is_level else domain.bounds:
            self.bound(offset, values, *bounds)
        if domain.first is not None:
            self.bound(offset, values[:1], domain.first, domain.first)


def _source(entry: Entry) -> object:
    """What a step's tables are made from. Layers with the same weights may share theirs."""
    views = (operand.view for operand in entry.step.kernel.operands())
    return tuple(view.buffer for view in views if view.is_constant) or entry.origins


def _levels(entry: Entry) -> tuple[int, int]:
    """What the call's integers can be, leaving out the biases."""
    operands = (each for each in entry.step.kernel.operands() if not each.is_scratch)
    types = {o.view.dtype for o in operands if not o.view.is_constant or o.view.dtype.nbytes() <= 2}
    limits = [each.limits for each in types if each.numpy.kind in "iu"]
    (least, most), ends = DType.INT32.limits, [0, *(end for pair in limits for end in pair)]
    return max(min(ends), least), min(max(ends), most)
