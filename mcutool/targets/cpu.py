"""The cores that mcutool generates code for, spelled as GCC spells them."""

import enum
from dataclasses import dataclass

from mcutool.support.errors import UsageError
from mcutool.targets.architecture import CORTEX_M, RISCV, Architecture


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
    RV32 = enum.auto()
    """RISC-V's 32 registers, and its extension M."""


@dataclass(frozen=True)
class Cpu:
    name: str
    architecture: Architecture | None = None
    features: Feature = Feature.NONE
    fpus: tuple[str | None, ...] = (None,)
    """What a board may choose, as GCC's -mfpu spells it. None is software floating point."""
    may_have_caches: bool = False


_MAINLINE = Feature.THUMB1 | Feature.DSP | Feature.FPU

GENERIC = Cpu("generic")
RV32IMC = Cpu("rv32imc", RISCV, Feature.RV32)
CPUS = (
    GENERIC,
    Cpu("cortex-m0", CORTEX_M, Feature.THUMB1),
    Cpu("cortex-m0plus", CORTEX_M, Feature.THUMB1),
    Cpu("cortex-m3", CORTEX_M, Feature.THUMB1),
    Cpu("cortex-m4", CORTEX_M, _MAINLINE, (None, "fpv4-sp-d16")),
    Cpu("cortex-m7", CORTEX_M, _MAINLINE, (None, "fpv5-sp-d16", "fpv5-d16"), may_have_caches=True),
    Cpu("cortex-m23", CORTEX_M, Feature.THUMB1),
    Cpu("cortex-m33", CORTEX_M, _MAINLINE, (None, "fpv5-sp-d16")),
    # Its kernels use Helium, which software floating point turns off.
    Cpu("cortex-m55", CORTEX_M, _MAINLINE | Feature.MVE, ("auto",), may_have_caches=True),
    # A RISC-V core's name says whether it has an FPU.
    RV32IMC,
    Cpu("rv32imac", RISCV, Feature.RV32),
    Cpu("rv32imafc", RISCV, Feature.RV32),
)


def find_cpu(name: str) -> Cpu:
    for cpu in CPUS:
        if cpu.name == name.lower():
            return cpu
    raise UsageError(
        f"There is no CPU called {name!r}.",
        f"Choose one of {', '.join(cpu.name for cpu in CPUS)}. 'generic' is portable C99.",
    )
