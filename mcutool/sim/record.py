"""Keeps every tensor whole for observers, though the arena may hold only a few of its rows."""

import numpy as np

from mcutool.ir.program import Buffer, Machine
from mcutool.ir.program.machine import Heap


class Record(Heap):
    def copy_from(self, machine: Machine, buffer: Buffer, span: range) -> None:
        """Takes bytes that have just been written."""
        whole, held = self.bytes_of(buffer.stands_for or buffer), machine.bytes_of(buffer)
        whole[span.start : span.stop] = held.take(np.arange(span.start, span.stop), mode="wrap")
