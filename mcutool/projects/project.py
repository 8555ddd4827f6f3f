"""What a layout is made from."""

from collections.abc import Mapping
from dataclasses import dataclass

from mcutool.codegen.library import Library
from mcutool.cpu import Cpu


@dataclass(frozen=True)
class Member:
    """One model of a project."""

    library: Library
    runner: Mapping[str, bytes]
    """The files that serve it to `mcutool test`, by name."""


@dataclass(frozen=True)
class Project:
    name: str
    """What the build system calls it."""
    cpu: Cpu
    members: tuple[Member, ...]
    sources: Mapping[str, str]
    """The files of all its models. Each .c and .S file compiles with the root as include path."""
    has_runner: bool = False
    """Whether the user asked for the runner of its only model."""
