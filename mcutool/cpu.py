"""The cores that mcutool generates code for, spelled as GCC spells them."""

import enum
from dataclasses import dataclass

from mcutool.errors import UsageError


class Feature(enum.Flag):
    """Instructions that a kernel variant may need."""

    NONE = 0
    DSP = enum.auto()


@dataclass(frozen=True)
class Cpu:
    name: str
    features: Feature = Feature.NONE


GENERIC = Cpu("generic")
CPUS = (
    GENERIC,
    Cpu("cortex-m0"),
    Cpu("cortex-m0plus"),
    Cpu("cortex-m3"),
    Cpu("cortex-m4", Feature.DSP),
    Cpu("cortex-m7", Feature.DSP),
    Cpu("cortex-m23"),
    Cpu("cortex-m33", Feature.DSP),
    Cpu("cortex-m55", Feature.DSP),
)


def find_cpu(name: str) -> Cpu:
    for cpu in CPUS:
        if cpu.name == name.lower():
            return cpu
    raise UsageError(
        f"There is no CPU called {name!r}.",
        f"Choose one of {', '.join(cpu.name for cpu in CPUS)}. 'generic' is portable C99.",
    )
