"""The functions of one library. Equal ones are made once, whichever model's steps call them."""

import enum
from dataclasses import dataclass

from mcutool.codegen import csyntax
from mcutool.codegen.fingerprint import PENDING
from mcutool.codegen.naming import Symbols
from mcutool.codegen.runtime import macro_parameters
from mcutool.ir.program import Routine, Variant
from mcutool.ir.program.kernel import Assembly, UserFunction
from mcutool.targets.cpu import Feature


@dataclass(frozen=True)
class Instance:
    """A kernel's C function with its constant arguments filled in."""

    symbol: str
    function: str
    arguments: tuple[tuple[str, str], ...]
    """The name and value of each."""
    source: str


@dataclass(frozen=True)
class Expansion:
    """One use of an assembler macro."""

    symbol: str
    assembly: Assembly
    values: tuple[int | tuple[int, ...] | str, ...]

    @property
    def arguments(self) -> list[str]:
        """As keyword arguments, under the names that the macro's own definition gives them."""
        values = self.values
        names = macro_parameters(self.assembly.source, self.assembly.macro)[1 : len(values) + 1]
        return [
            f'{name}="{",".join(map(str, value))}"'
            if isinstance(value, tuple)
            else f"{name}={value}"
            for name, value in zip(names, values, strict=True)
        ]


class KernelPool:
    def __init__(self, prefix: str, symbols: Symbols) -> None:
        self._prefix, self._symbols = prefix, symbols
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

    def instance(self, routine: Routine, layer: str) -> Instance:
        """If it is new, it is named after `layer`."""
        if isinstance(routine, Variant):
            self.needs |= routine.needs
        constants = tuple(routine.constant_arguments())
        key = (type(routine), *constants)
        if key not in self._instances:
            function = csyntax.identifier(type(routine))
            words = [each.name.lower() for _, each in constants if isinstance(each, enum.Enum)]
            symbol = self._symbols.claim(function, *dict.fromkeys(words), layer)
            arguments = tuple((name, self._argument(value, layer)) for name, value in constants)
            self._instances[key] = Instance(symbol, function, arguments, routine.source)
        return self._instances[key]

    def _argument(self, value: object, layer: str) -> str:
        if isinstance(value, UserFunction):
            return value.symbol
        if not isinstance(value, Assembly):
            return csyntax.scalar(value)
        if value not in self._expansions:
            # Unlike the C functions these are global, so they carry the library's name. With its
            # fingerprint too, they link with no other build's C.
            stem = self._symbols.claim(self._prefix, value.macro.removeprefix("mcu_"), layer)
            values = (
                self._argument(each, layer) if isinstance(each, Assembly) else each
                for each in value.arguments
            )
            self._expansions[value] = Expansion(f"{stem}_{PENDING}", value, tuple(values))
        return self._expansions[value].symbol
