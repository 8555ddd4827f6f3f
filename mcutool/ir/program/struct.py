"""Declares a kernel's parameters once, for the C struct, its initialiser and the simulator.

A `Struct` is a frozen dataclass whose annotations give each field's place in C:

| Annotation                           | In C                                                  |
|--------------------------------------|-------------------------------------------------------|
| `int`, `float`, `bool`               | `int32_t`, `float`, `bool`                            |
| another `Struct`                     | that struct, by value                                 |
| `Input`, `Output`, `Scratch`, ...    | `mcu_ref_t`, which the kernel resolves to an address  |
| `Inputs`, `Outputs`                  | a pointer to one `mcu_ref_t` for each                 |
| `Int32Table`, ...                    | a pointer to constants                                |
| `Label`                              | `int32_t`, the number of the step that follows it     |
| `Typed[Input]`, ...                  | the same, and its element type as a constant argument |
| `Fixed[...]`                         | no member: a constant argument of the C function      |
| `Hint[...]`                          | nothing: it only helps to choose a variant            |
| `Learned[...]`, `Level`, ...         | the same; an updatable library has it in its blob     |

Constant arguments are what let one always-inlined C function serve many types and operations.
"""

import enum
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from typing import Annotated, Any, Self, TypeVar, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

from mcutool.ir.graph import DType
from mcutool.ir.program.access import AccessPattern
from mcutool.ir.program.buffers import View
from mcutool.ir.record import IdentityRecord


class Access(enum.Flag):
    READ = enum.auto()
    WRITE = enum.auto()


class Mark(enum.Enum):
    TYPED = enum.auto()
    FIXED = enum.auto()
    HINT = enum.auto()
    SCRATCH = enum.auto()


@dataclass(frozen=True)
class Pointer:
    element: DType


@dataclass(frozen=True)
class Domain:
    """Marks what training or calibration decides. It must never steer an address or a loop.

    Loading a blob refuses a number outside its bounds, for which the C may not be defined.
    """

    bounds: tuple[int, int] | None = None
    is_level: bool = False
    """Whether it is a quantised value, which the types of the call's operands bound."""
    first: int | None = None
    """What a table always starts with."""


class Label:
    """A place in a program's body that kernels can jump to."""


_T = TypeVar("_T")
Typed = Annotated[_T, Mark.TYPED]
Fixed = Annotated[_T, Mark.FIXED]
Hint = Annotated[_T, Mark.HINT]
Learned = Annotated[_T, Domain()]
Levels = Annotated[_T, Domain(is_level=True)]
Multipliers = Annotated[_T, Domain((0, 2**31 - 1))]
Shifts = Annotated[_T, Domain((-31, 30))]
Level = Levels[int]
RightShift = Annotated[int, Domain((0, 31))]

Input = Annotated[View, Access.READ]
OptionalInput = Annotated[View | None, Access.READ]
Output = Annotated[View, Access.WRITE]
Inputs = Annotated[tuple[View, ...], Access.READ]
Outputs = Annotated[tuple[View, ...], Access.WRITE]
Updated = Annotated[View, Access.READ | Access.WRITE]
OptionalUpdated = Annotated[View | None, Access.READ | Access.WRITE]
Scratch = Annotated[View, Access.WRITE, Mark.SCRATCH]

Int8Table = Annotated[NDArray[np.int8], Pointer(DType.INT8)]
Int16Table = Annotated[NDArray[np.int16], Pointer(DType.INT16)]
Int32Table = Annotated[NDArray[np.int32], Pointer(DType.INT32)]
FloatTable = Annotated[NDArray[np.float32], Pointer(DType.FLOAT32)]
OptionalInt32Table = Annotated[NDArray[np.int32] | None, Pointer(DType.INT32)]
WordTable = Annotated[NDArray[np.uint32], Pointer(DType.UINT32)]


@dataclass(frozen=True)
class Member:
    """One field of a `Struct`, with its annotation taken apart."""

    name: str
    kind: Any
    access: Access | None
    pointer: Pointer | None
    marks: frozenset[Mark]
    domain: Domain | None

    @property
    def is_stored(self) -> bool:
        """Whether the C struct has it."""
        return not self.marks & {Mark.FIXED, Mark.HINT}

    @functools.cached_property
    def is_list(self) -> bool:
        """Whether it holds any number of operands."""
        return self.access is not None and get_origin(self.kind) is tuple


@dataclass(frozen=True)
class Operand:
    """Memory that a call touches."""

    view: View
    access: Access
    is_scratch: bool = False
    pattern: AccessPattern | None = None
    """The bytes that each row touches. With None, any row may touch any byte of the view."""

    # Flags are slow to combine, and planning asks these of every operand many times.
    @property
    def is_read(self) -> bool:
        return self.access is not Access.WRITE

    @property
    def is_written(self) -> bool:
        return self.access is not Access.READ

    def span(self, rows: range) -> range:
        """The bytes of the buffer that some rows of the work touch."""
        return self.pattern.span(rows) if self.pattern else self._whole

    @functools.cached_property
    def _whole(self) -> range:
        return range(self.view.offset, self.view.offset + self.view.nbytes)


class Struct(IdentityRecord):
    """Parameters that C and the simulator share."""

    @classmethod
    @functools.cache
    def members(cls) -> tuple[Member, ...]:
        hints = get_type_hints(cls, include_extras=True)
        return tuple(_member(field.name, hints[field.name]) for field in fields(cls))

    @classmethod
    @functools.cache
    def _holders(cls) -> tuple[Member, ...]:
        """The members that may be or hold operands."""
        return tuple(m for m in cls.members() if not m.pointer and m.kind not in (int, float, bool))

    def operands(self) -> tuple[Operand, ...]:
        return self._operands

    @functools.cached_property
    def _operands(self) -> tuple[Operand, ...]:
        return tuple(self._find_operands())

    def _find_operands(self) -> Iterator[Operand]:
        for member in self._holders():
            value = getattr(self, member.name)
            if isinstance(value, Struct):
                yield from value.operands()
            elif member.access and member.is_list:
                yield from (Operand(view, member.access) for view in value)
            elif member.access and value is not None:
                is_scratch = Mark.SCRATCH in member.marks
                yield Operand(value, member.access, is_scratch, self.pattern(member.name))

    def pattern(self, name: str) -> AccessPattern | None:
        """How the work moves through the operand in a field."""
        view: View = getattr(self, name)
        return view.motion

    def with_views(self, change: Callable[[View], View]) -> Self:
        changes: dict[str, Any] = {}
        for member in self._holders():
            value = getattr(self, member.name)
            if isinstance(value, Struct):
                changes[member.name] = value.with_views(change)
            elif isinstance(value, View):
                changes[member.name] = change(value)
            elif member.is_list:
                changes[member.name] = tuple(map(change, value))
        return replace(self, **changes)

    def labels(self) -> list[Label]:
        return [getattr(self, member.name) for member in self.members() if member.kind is Label]

    def constant_arguments(self) -> Iterator[tuple[str, object]]:
        """The names and values that the C function takes after its context, in field order."""
        for member in self.members():
            value = getattr(self, member.name)
            if Mark.FIXED in member.marks:
                yield member.name, value
            elif Mark.TYPED in member.marks:
                yield f"{member.name}_type", value.dtype
            elif isinstance(value, Struct):
                yield from value.constant_arguments()


class Geometry(Struct):
    """Sizes alone, compared by value, so that what is worked out for them can be remembered."""

    @functools.cached_property
    def _values(self) -> tuple[object, ...]:
        return tuple(getattr(self, member.name) for member in self.members())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self._values == other._values

    def __hash__(self) -> int:
        return hash(self._values)

    def operands(self) -> tuple[Operand, ...]:
        return ()


def _member(name: str, hint: Any) -> Member:
    kind, *notes = get_args(hint) if get_origin(hint) is Annotated else (hint,)
    return Member(
        name,
        kind,
        access=next((note for note in notes if isinstance(note, Access)), None),
        pointer=next((note for note in notes if isinstance(note, Pointer)), None),
        marks=frozenset(note for note in notes if isinstance(note, Mark)),
        domain=next((note for note in notes if isinstance(note, Domain)), None),
    )
