"""The cores that mcutool generates code for, spelled as GCC spells them."""

import enum
from dataclasses import dataclass

from mcutool.support.errors import UsageError


class Feature(enum.Flag):
    """Instructions that a kernel variant may need."""

    NONE = 0
    THUMB1 = enum.auto()
    """The 16-bit instructions that every Cortex-M has."""
    DSP = enum.auto()
    FPU = enum.auto()
    """The core may have one. Its variants must still be right if the user builds without it."""
    MVE = enum.auto()
    """Helium."""


@dataclass(frozen=True)
class Cpu:
    name: str
    features: Feature = Feature.NONE


_MAINLINE = Feature.THUMB1 | Feature.DSP | Feature.FPU

GENERIC = Cpu("generic")
CPUS = (
    GENERIC,
    Cpu("cortex-m0", Feature.THUMB1),
    Cpu("cortex-m0plus", Feature.THUMB1),
    Cpu("cortex-m3", Feature.THUMB1),
    Cpu("cortex-m4", _MAINLINE),
    Cpu("cortex-m7", _MAINLINE),
    Cpu("cortex-m23", Feature.THUMB1),
    Cpu("cortex-m33", _MAINLINE),
    Cpu("cortex-m55", _MAINLINE | Feature.MVE),
)


def find_cpu(name: str) -> Cpu:
    for cpu in CPUS:
        if cpu.name == name.lower():
            return cpu
    raise UsageError(
        f"There is no CPU called {name!r}.",
        f"Choose one of {', '.join(cpu.name for cpu in CPUS)}. 'generic' is portable C99.",
    )
