"""Copies a layer's constants to RAM at the start of each call, to spare it the waits of flash."""

import abc
from dataclasses import dataclass, replace
from typing import Annotated, Self

from mcutool.ir.graph import DType
from mcutool.ir.program import Routine, Struct, View
from mcutool.ir.program.struct import Access, Learned, Mark, WordTable
from mcutool.ops.window import Window

_FLASH_WAIT_CYCLES = 2
_COPY_CYCLES = 6
"""For each word."""
_MOST_BYTES = 32 * 1024


class StagedTable(Struct):
    packed: Learned[WordTable]
    copy: Annotated[View | None, Access.WRITE, Mark.SCRATCH] = None
    copied_words: int = 0

    def in_ram(self) -> Self:
        words = len(self.packed)
        copy = View.allocate("staged weights", DType.UINT32, (words,))
        return replace(self, copy=copy, copied_words=words)

    def staging(self, window: Window, passes: int) -> "Staging":
        """For a layer that reads the whole table `passes` times."""
        calls = -(-window.output_rows // window.rows_a_call)
        saved = len(self.packed) * (_FLASH_WAIT_CYCLES * passes - _COPY_CYCLES * calls)
        pays = saved > len(self.packed) * passes and self.packed.nbytes <= _MOST_BYTES
        return Staging(self.packed.nbytes, saved) if pays else Staging()


@dataclass(frozen=True)
class Staging:
    """What staging costs a routine, and what it saves. Both are 0 where it would not pay."""

    nbytes: int = 0
    cycles: int = 0


class Stageable(Routine):
    """A routine with a `StagedTable`."""

    @abc.abstractmethod
    def staging(self) -> Staging: ...

    @abc.abstractmethod
    def staged(self) -> Self:
        """The same call, with the table in RAM."""
