"""Derives C structs and enums from the classes that declare kernels."""

import enum
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from mcutool.codegen import csyntax
from mcutool.ir.graph import DType
from mcutool.ir.program import Struct
from mcutool.ir.program.status import Status
from mcutool.ir.program.struct import Label, Member

_SCALARS = {int: "int32_t", float: "float", bool: "bool", Label: "int32_t"}


@dataclass(frozen=True)
class Declaration:
    name: str
    entries: tuple[str, ...]


@dataclass(frozen=True)
class Declarations:
    enums: tuple[Declaration, ...]
    structs: tuple[Declaration, ...]
    """Each follows those that it contains."""


def declare(structs: Iterable[type[Struct]]) -> Declarations:
    """Declares `structs`, and every struct and enum that they are made of."""
    kinds = dict.fromkeys(kind for root in (Status, DType, *structs) for kind in _with_parts(root))
    return Declarations(
        tuple(_enum(kind) for kind in kinds if issubclass(kind, enum.Enum)),
        tuple(_struct(kind) for kind in kinds if issubclass(kind, Struct)),
    )


def all_structs(base: type[Struct] = Struct) -> Iterator[type[Struct]]:
    """Every struct whose module has been imported."""
    for child in base.__subclasses__():
        yield child
        yield from all_structs(child)


def _with_parts(kind: object) -> Iterator[type]:
    if isinstance(kind, type) and issubclass(kind, Struct):
        for member in kind.members():
            yield from _with_parts(member.kind)
        yield kind
    elif isinstance(kind, enum.EnumType):
        yield kind


def _enum(kind: type[enum.Enum]) -> Declaration:
    entries = (
        f"{csyntax.enumerator(member)} = {member.value if kind is Status else number}"
        for number, member in enumerate(kind)
    )
    return Declaration(csyntax.type_name(kind), tuple(entries))


def _struct(kind: type[Struct]) -> Declaration:
    stored = (member for member in kind.members() if member.is_stored)
    return Declaration(csyntax.type_name(kind), tuple(map(_member, stored)))


def _member(member: Member) -> str:
    if member.is_list:
        return f"const mcu_ref_t *{member.name}"
    if member.access:
        return f"mcu_ref_t {member.name}"
    if member.pointer:
        return f"const {csyntax.element_type(member.pointer.element)} *{member.name}"
    return f"{_SCALARS.get(member.kind) or csyntax.type_name(member.kind)} {member.name}"
