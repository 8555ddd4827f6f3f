"""Keeps every tensor whole for observers, though the arena may hold only a few of its rows."""

import numpy as np

from mcutool.ir.program import Buffer, Context
from mcutool.ir.program.context import Heap


class Record(Heap):
    def copy_from(self, context: Context, buffer: Buffer, span: range) -> None:
        """Takes bytes that have just been written."""
        whole, held = self.bytes_of(buffer.stands_for or buffer), context.bytes_of(buffer)
        whole[span.start : span.stop] = held.take(np.arange(span.start, span.stop), mode="wrap")
