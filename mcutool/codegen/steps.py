"""Turns a plan's steps into C: parameters for each, and the constants that they point to."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from mcutool.backend.plan import Plan
from mcutool.codegen import csyntax
from mcutool.codegen.constants import ConstantPool
from mcutool.codegen.instances import Instance, KernelPool
from mcutool.codegen.learned import LearnedValues, Load, is_learned
from mcutool.codegen.naming import Symbols
from mcutool.codegen.table import Entry, Table
from mcutool.ir.graph import short_name
from mcutool.ir.program import Routine, Struct, View
from mcutool.ir.program.kernel import UserFunction
from mcutool.ir.program.struct import Label, Member

_LONGEST_WORD = 28
"""Of a graph's or an operator's name, in a symbol."""
_DIGEST_DIGITS = 16


@dataclass(frozen=True)
class StepEntry:
    symbol: str
    comment: str
    instance: Instance
    type: str
    fields: tuple[str, ...]
    """The lines of its initialiser."""
    loads: tuple[Load, ...]
    """The fields that it fills from the blob before each call."""
    function: str
    """What the table calls: the instance, or a function that first fills those fields."""
    digest: str
    """A hash of its code and of its fixed parameters, which no name goes into."""


@dataclass(frozen=True)
class _Parameter:
    """A place in a step's parameters, and the name of a constant that it points to."""

    description: str
    stem: str
    role: tuple[str, ...] = ()
    path: tuple[str, ...] = ()

    def child(self, name: str, is_in_role: bool = True) -> "_Parameter":
        role = (*self.role, name) if is_in_role else self.role
        return replace(self, role=role, path=(*self.path, name))

    def names(self, tensor: str = "") -> tuple[str, str]:
        """The constant's symbol, and its comment."""
        role = "_".join(self.role).replace("packed", "packed_weights")
        source = f", from {short_name(tensor)!r}" if tensor else ""
        return f"{self.stem}_{role}", f"For {self.description}: {role}{source}"


class StepTable:
    def __init__(self, plan: Plan, kernels: KernelPool, symbols: Symbols, tag: str) -> None:
        """`tag` tells this model's static names from those of others in the same file."""
        self.plan = plan
        self.tag = tag
        self.layout = Table.of(plan.program, has_blob=plan.is_updatable)
        self.pool = ConstantPool(f"mcu{tag}", symbols)
        self.learned = LearnedValues() if plan.is_updatable else None
        self.entries = [self._entry(entry, kernels, symbols) for entry in self.layout.entries]

    @property
    def uses_float(self) -> bool:
        return any(_has_floats(entry.routine) for entry in self.layout.entries)

    def _entry(self, entry: Entry, kernels: KernelPool, symbols: Symbols) -> StepEntry:
        routine, (layer, operator) = entry.routine, _layer_words(entry)
        kernel = csyntax.identifier(type(routine)).removeprefix("mcu_")
        symbol = symbols.claim(f"mcu{self.tag}", layer, kernel, "params")
        instance = kernels.instance(routine, layer)
        written = _Initializer(self, entry, kernel, f"{layer}_{operator}")
        function = instance.symbol
        if written.loads:
            function = symbols.claim(f"mcu{self.tag}", layer, kernel, "loading")
        return StepEntry(
            symbol=symbol,
            comment=csyntax.comment(entry.description),
            instance=instance,
            type=csyntax.type_name(type(routine)),
            fields=written.lines,
            loads=tuple(written.loads),
            function=function,
            digest=written.digest,
        )


class _Initializer:
    """Writes one step's parameters, and hashes all of them that no blob can change."""

    def __init__(self, table: StepTable, entry: Entry, kernel: str, stem: str) -> None:
        self._table, self._entry = table, entry
        self._fixed = hashlib.sha256(repr((kernel, *_code_of(entry.routine))).encode())
        self.loads: list[Load] = []
        self.lines = tuple(self._fields(entry.routine, _Parameter(entry.description, stem)))
        self._fixed.update(repr(self.loads).encode())
        self.digest = self._fixed.hexdigest()[:_DIGEST_DIGITS]

    def _fields(self, struct: Struct, field: _Parameter) -> Iterator[str]:
        stored = [member for member in struct.members() if member.is_stored]
        for member in stored:
            value, child = getattr(struct, member.name), field.child(member.name)
            if isinstance(value, Struct):
                # A struct's name is part of a role only if it has siblings, as an LSTM's gates do.
                has_siblings = sum(each.kind is member.kind for each in stored) > 1
                lines = list(self._fields(value, field.child(member.name, has_siblings)))
                yield from csyntax.designated(member.name, lines)
            elif member.is_list and value:
                lines = [f"{self._reference(member, view, child)}," for view in value]
                yield from csyntax.designated(member.name, lines, "(const mcu_ref_t[])")
            else:
                yield f".{member.name} = {self._value(member, value, child)},"

    def _value(self, member: Member, value: Any, field: _Parameter) -> str:
        table = self._table
        if member.is_list or (member.pointer and value is None):
            return self._hashed("NULL")
        if member.access:
            return self._reference(member, value, field)
        assert not member.pointer or value.dtype == member.pointer.element.numpy
        if table.learned and member.domain:
            self.loads.append(table.learned.field(self._entry, field.path, member, value))
            return "NULL" if member.pointer else "0"
        if member.pointer:
            self._fixed.update(value.tobytes())
            return table.pool.symbol(value, *field.names())
        if member.kind is Label:
            return self._hashed(str(table.layout.labels[value]))
        if member.kind is float:
            return self._hashed(csyntax.real(value))
        assert member.kind is not int or -(2**31) <= value < 2**31
        return self._hashed(csyntax.scalar(bool(value) if member.kind is bool else value))

    def _reference(self, member: Member, view: View | None, field: _Parameter) -> str:
        table, entry, routine = self._table, self._entry, self._entry.routine
        if view is None:
            return self._hashed("MCU_ABSENT")
        offset = view.offset
        if view.is_constant and table.learned and is_learned(member, view):
            space, offset = table.layout.blob_space, table.learned.operand(entry, field.path, view)
        elif view.is_constant:
            self._fixed.update(view.stored().tobytes())
            names = field.names(view.buffer.name)
            symbol = table.pool.symbol(view.stored(), *names, routine.alignment, routine.over_read)
            return f"MCU_CONSTANT({symbol})"
        elif view.motion:
            space = entry.row_spaces[view.buffer, view.motion]
        elif view.buffer in table.layout.external:
            space = table.layout.space_of(view.buffer)
        else:
            return self._hashed(f"MCU_{view.buffer.storage.name}({table.plan.address(view)})")
        return self._hashed(f"{{.space = {space}, .at.offset = {offset}}}")

    def _hashed(self, text: str) -> str:
        self._fixed.update(f"{text},".encode())
        return text


def _code_of(routine: Routine) -> Iterator[object]:
    for _, value in routine.constant_arguments():
        yield value.symbol if isinstance(value, UserFunction) else value


def _layer_words(entry: Entry) -> tuple[str, str]:
    """A step's layer and operator as parts of an identifier, such as `layer3` and `conv_2d`."""
    if not entry.origins:
        return "model_output", "copy"
    origin = entry.origins[0]
    graph, operator = (
        "_".join(re.findall("[a-z0-9]+", text.lower()))[:_LONGEST_WORD].strip("_")
        for text in (origin.graph, origin.operator)
    )
    return f"{graph}_layer{origin.number}".lstrip("_"), operator or "custom"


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
