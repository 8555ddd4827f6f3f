"""The functions of one library. Equal ones are made once, whichever model's steps call them."""

import enum
from dataclasses import dataclass

from mcutool.codegen import csyntax
from mcutool.codegen.fingerprint import PENDING
from mcutool.ir.program import Routine, Variant
from mcutool.ir.program.kernel import Assembly, UserFunction
from mcutool.targets.cpu import Feature


@dataclass(frozen=True)
class Instance:
    """A kernel's C function with its constant arguments filled in."""

    symbol: str
    function: str
    arguments: tuple[str, ...]
    source: str


@dataclass(frozen=True)
class Expansion:
    """One use of an assembler macro."""

    symbol: str
    assembly: Assembly


class KernelPool:
    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self._instances: dict[tuple[object, ...], Instance] = {}
        self._expansions: dict[Assembly, Expansion] = {}
        self.needs = Feature.NONE
        """What the core must have to run them all."""

    @property
    def instances(self) -> tuple[Instance, ...]:
        return tuple(self._instances.values())

    @property
    def expansions(self) -> tuple[Expansion, ...]:
        return tuple(self._expansions.values())

    def instance(self, routine: Routine) -> Instance:
        if isinstance(routine, Variant):
            self.needs |= routine.needs
        constants = tuple(routine.constant_arguments())
        key = (type(routine), *constants)
        if key not in self._instances:
            function = csyntax.identifier(type(routine))
            words = [each.name.lower() for each in constants if isinstance(each, enum.Enum)]
            symbol = "_".join((function, *dict.fromkeys(words), str(len(self._instances))))
            arguments = tuple(map(self._argument, constants))
            self._instances[key] = Instance(symbol, function, arguments, routine.source)
        return self._instances[key]

    def _argument(self, value: object) -> str:
        if isinstance(value, UserFunction):
            return value.symbol
        if not isinstance(value, Assembly):
            return csyntax.scalar(value)
        # Unlike the C functions these are global, so they carry the library's name. With its
        # fingerprint too, they link with no other build's C.
        symbol = f"{self._prefix}_{value.macro.lower()}_{len(self._expansions)}_{PENDING}"
        return self._expansions.setdefault(value, Expansion(symbol, value)).symbol
