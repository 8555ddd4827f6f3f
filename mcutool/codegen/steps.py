"""Turns a plan's steps into C: parameters for each, and the constants that they point to."""

from dataclasses import dataclass
from typing import Any

from mcutool.backend.plan import Plan
from mcutool.codegen import csyntax
from mcutool.codegen.constants import ConstantPool
from mcutool.codegen.instances import Instance, KernelPool
from mcutool.codegen.table import Entry, Table
from mcutool.ir.program import Storage, Struct, View
from mcutool.ir.program.struct import Label, Member


@dataclass(frozen=True)
class StepEntry:
    symbol: str
    comment: str
    instance: Instance
    type: str
    fields: tuple[str, ...]


class StepTable:
    def __init__(self, plan: Plan, kernels: KernelPool, tag: str) -> None:
        """`tag` tells this model's static names from those of others in the same file."""
        self.plan = plan
        self.tag = tag
        self.layout = Table.of(plan.program)
        self.pool = ConstantPool(f"mcu_data{tag}")
        self.entries = [
            StepEntry(
                f"mcu_params{tag}_{number}",
                csyntax.comment(entry.description),
                kernels.instance(entry.routine),
                csyntax.type_name(type(entry.routine)),
                self._fields(entry.routine, entry),
            )
            for number, entry in enumerate(self.layout.entries)
        ]

    @property
    def uses_float(self) -> bool:
        return any(_has_floats(entry.routine) for entry in self.layout.entries)

    def _fields(self, struct: Struct, entry: Entry) -> tuple[str, ...]:
        return tuple(
            f".{member.name} = {self._value(member, getattr(struct, member.name), entry)}"
            for member in struct.members()
            if member.is_stored
        )

    def _value(self, member: Member, value: Any, entry: Entry) -> str:
        if member.is_list:
            references = csyntax.initializer(self._reference(view, entry) for view in value)
            return f"(const mcu_ref_t[]){references}" if value else "NULL"
        if member.access:
            return self._reference(value, entry)
        if member.pointer:
            assert value is None or value.dtype == member.pointer.element.numpy
            return "NULL" if value is None else self.pool.symbol(value, member.name)
        if isinstance(value, Struct):
            return csyntax.initializer(self._fields(value, entry))
        if member.kind is Label:
            return str(self.layout.labels[value])
        if member.kind is float:
            return csyntax.real(value)
        assert member.kind is not int or -(2**31) <= value < 2**31
        return csyntax.scalar(bool(value) if member.kind is bool else value)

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
            return f"MCU_IN_SPACE({self.layout.space_of(view.buffer)}, {view.offset})"
        return f"MCU_{view.buffer.storage.name}({self.plan.address(view)})"


def _has_floats(struct: Struct) -> bool:
    """Whether any operand or parameter is a float. A kernel with none computes in integers."""

    def is_float(member: Member, value: Any) -> bool:
        if isinstance(value, Struct):
            return _has_floats(value)
        if isinstance(value, View):
            return value.dtype.is_float
        return member.pointer.element.is_float if member.pointer else member.kind is float

    stored = (member for member in struct.members() if member.is_stored)
    return any(is_float(member, getattr(struct, member.name)) for member in stored)
