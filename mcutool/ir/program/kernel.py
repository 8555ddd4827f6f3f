"""The contract between a C function and the rest of the compiler."""

import abc
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, Generic, Self, TypeVar

from mcutool.ir.program.buffers import Buffer, View
from mcutool.ir.program.context import Context
from mcutool.ir.program.struct import Hint, Struct
from mcutool.targets.cpu import Cpu, Feature

_CYCLES_PER_ELEMENT = 12


class Routine(Struct, abc.ABC):
    """One call of a C function. `ConvFloat` is `mcu_conv_float`, and takes `mcu_conv_float_t`."""

    source: ClassVar[str]
    """The header under firmware/ that defines the function."""
    alignment: ClassVar[int] = 1
    """What each operand's address must be a multiple of, beyond the size of its elements."""
    over_read: ClassVar[int] = 0
    """How many bytes past the end of an input the function may load and ignore."""
    may_overlap: ClassVar[bool] = False
    """Whether its output may lie anywhere on its input, as with `memmove`."""

    def in_place(self) -> tuple[View, ...]:
        """The inputs that the output may replace, starting at the same address."""
        return ()

    def rows_at_once(self) -> int:
        """How many output rows a window kernel makes together, counting from a call's first row.

        It takes such groups in order, and writes none of a group before it has read all that the
        earlier ones need. That sets how far its output may run into its input. It is at its
        fastest when a call asks for a multiple of this.
        """
        return 1


class Kernel(Routine):
    """A computation: its meaning in NumPy, and the portable C that runs it on any core."""

    always_jumps: ClassVar[bool] = False

    is_updatable: Hint[bool] = False
    """Whether its code must serve any other weights and scales too."""

    @abc.abstractmethod
    def simulate(self, context: Context) -> None:
        """Written from the mathematics, not from the C, so that each checks the other."""

    @property
    def row_count(self) -> int:
        """How many rows it makes, if it can make any range of them. Otherwise 0."""
        return 0

    def plain_cycles(self) -> int:
        """A rough idea of what its own C takes, against which to weigh the cost of saving RAM."""
        return _CYCLES_PER_ELEMENT * max((o.view.size for o in self.operands()), default=1)

    def updatable(self) -> Self:
        """The same call, in a form whose tables' sizes do not depend on what was learned."""
        return replace(self, is_updatable=True)

    def overflow(self) -> str | None:
        """How some input could make its quantised arithmetic wrap, if any could."""
        return None

    def by_rows(self, most: int) -> "RowForm | None":
        """The form in which a stream calls it, for up to `most` rows a call, if it has one."""
        return None

    def in_line_buffers(self, lines: Mapping[Buffer, Buffer]) -> Self:
        """The same call, on the line buffers that replace some of its operands' buffers."""
        return self.with_views(lambda v: replace(v, buffer=lines.get(v.buffer, v.buffer)))


@dataclass(frozen=True)
class RowForm:
    """A kernel as a stream calls it: for `count` of its `rows` at a time."""

    kernel: Kernel
    rows: int
    count: int = 1
    before: tuple[Kernel, ...] = ()
    """What must run before the stream, such as clearing a sum."""
    after: tuple[Kernel, ...] = ()


KernelT = TypeVar("KernelT", bound=Kernel)


class Variant(Routine, Generic[KernelT]):
    """Faster C that gives the same result as a kernel, with its own packing and scratch."""

    replaces: ClassVar[type[Kernel]]
    needs: ClassVar[Feature]
    is_costly: ClassVar[bool] = False
    """Whether it spends so much flash or RAM that only `--optimize speed` may choose it."""
    suits_updates: ClassVar[bool] = False
    """Whether, for an updatable kernel, all that depends on what was learned is marked as such.
    Its estimate, its scratch and its constant arguments must then follow from the geometry."""

    @classmethod
    @abc.abstractmethod
    def cycles(cls, kernel: KernelT) -> int | None:
        """An estimate for the core that it was tuned on, or None where it does not apply."""

    @classmethod
    def cost(cls, kernel: KernelT, cpu: Cpu) -> int | None:
        """The cycles that the scheduler weighs. Override it where cores differ in speed."""
        return cls.cycles(kernel) if cls.needs in cpu.features else None

    @classmethod
    @abc.abstractmethod
    def of(cls, kernel: KernelT) -> Self:
        """The call that stands in for `kernel`."""


@dataclass(frozen=True)
class Assembly:
    """A function that an assembler macro writes for one set of constants.

    As a `Fixed` field, it reaches the C function as a pointer. The macro takes the symbol to
    define and then `arguments`; calls with equal arguments share one copy.
    """

    source: str
    """The file under firmware/ that defines the macro."""
    macro: str
    signature: str
    """The typedef of the function's type, from the routine's own header."""
    arguments: "tuple[int | tuple[int, ...] | Assembly, ...]" = ()
    """In the order of the macro's parameters. A tuple is a list for `.irp`, and another function
    is given by its symbol."""

    def with_callees(self) -> "Iterator[Assembly]":
        yield self
        for each in self.arguments:
            yield from each.with_callees() if isinstance(each, Assembly) else ()


@dataclass(frozen=True)
class UserFunction:
    """A C function that the user supplies. As a `Fixed` field, it reaches a kernel as a pointer."""

    symbol: str
    author: str
    """What declared it, such as a plugin, as the subject of a sentence."""
    sources: tuple[Path, ...]
    """The files and folders that a build needs for it."""
