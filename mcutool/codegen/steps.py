"""Turns a plan's steps into C: a function for each kind of call, and parameters for each step."""

import enum
from dataclasses import dataclass
from typing import Any

from mcutool.codegen import csyntax
from mcutool.codegen.constants import ConstantPool
from mcutool.codegen.table import Entry, Table
from mcutool.plan import Plan
from mcutool.program import Routine, Storage, Struct, View
from mcutool.program.kernel import Assembly
from mcutool.program.struct import Label, Member


@dataclass(frozen=True)
class Instance:
    """A kernel's C function with its constant arguments filled in."""

    symbol: str
    function: str
    arguments: tuple[str, ...]


@dataclass(frozen=True)
class Expansion:
    """One use of an assembler macro."""

    symbol: str
    assembly: Assembly


@dataclass(frozen=True)
class StepEntry:
    symbol: str
    comment: str
    instance: Instance
    type: str
    fields: tuple[str, ...]


class StepTable:
    def __init__(self, plan: Plan, table: Table, prefix: str) -> None:
        self._table = table
        self._plan = plan
        self._prefix = prefix
        self.pool = ConstantPool()
        self.instances: dict[tuple[object, ...], Instance] = {}
        self.expansions: dict[Assembly, Expansion] = {}
        self.entries = [self._entry(number, entry) for number, entry in enumerate(table.entries)]

    def _entry(self, number: int, step: Entry) -> StepEntry:
        return StepEntry(
            f"mcu_params_{number}",
            csyntax.comment(step.description),
            self._instance(step.routine),
            csyntax.type_name(type(step.routine)),
            self._fields(step.routine, step),
        )

    def _instance(self, routine: Routine) -> Instance:
        constants = tuple(routine.constant_arguments())
        key = (type(routine), *constants)
        if key not in self.instances:
            function = csyntax.identifier(type(routine))
            words = [each.name.lower() for each in constants if isinstance(each, enum.Enum)]
            symbol = "_".join((function, *dict.fromkeys(words), str(len(self.instances))))
            self.instances[key] = Instance(symbol, function, tuple(map(self._constant, constants)))
        return self.instances[key]

    def _constant(self, value: Any) -> str:
        if isinstance(value, Assembly):
            # Unlike the C functions these are global, so they carry the library's name.
            symbol = f"{self._prefix}_{value.macro.lower()}_{len(self.expansions)}"
            return self.expansions.setdefault(value, Expansion(symbol, value)).symbol
        if isinstance(value, enum.Enum):
            return csyntax.enumerator(value)
        return str(value).lower() if isinstance(value, bool) else csyntax.integer(int(value))

    def _fields(self, struct: Struct, entry: Entry) -> tuple[str, ...]:
        return tuple(
            f".{member.name} = {self._value(member, getattr(struct, member.name), entry)}"
            for member in struct.members()
            if member.is_stored
        )

    def _value(self, member: Member, value: Any, entry: Entry) -> str:
        if member.access:
            return self._reference(value, entry)
        if member.pointer:
            assert value is None or value.dtype == member.pointer.element.numpy
            return "NULL" if value is None else self.pool.symbol(value, member.name)
        if isinstance(value, Struct):
            return f"{{{', '.join(self._fields(value, entry))}}}"
        if member.kind is Label:
            return str(self._table.labels[value])
        if member.kind is float:
            return csyntax.real(value)
        assert member.kind is not int or -(2**31) <= value < 2**31
        return self._constant(bool(value) if member.kind is bool else value)

    def _reference(self, view: View | None, entry: Entry) -> str:
        if view is None:
            return "MCU_CONSTANT(NULL)"
        if view.is_constant:
            data, name, routine = view.stored(), view.buffer.name, entry.routine
            symbol = self.pool.symbol(data, name, routine.alignment, routine.over_read)
            return f"MCU_CONSTANT({symbol})"
        if view.motion:
            return f"MCU_IN_SPACE({entry.lanes[view.buffer, view.motion]}, {view.offset})"
        if view.buffer.storage is Storage.EXTERNAL:
            return f"MCU_IN_SPACE({self._table.space_of(view.buffer)}, {view.offset})"
        return f"MCU_{view.buffer.storage.name}({self._plan.address(view)})"
