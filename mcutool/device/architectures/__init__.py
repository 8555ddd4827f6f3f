"""All that the toolchain and the emulator do differently for each architecture."""

from mcutool.device.architectures import cortex_m, riscv
from mcutool.device.architectures.interface import ArchitectureSupport
from mcutool.targets.architecture import CORTEX_M, RISCV, Architecture

SUPPORT: dict[Architecture, ArchitectureSupport] = {CORTEX_M: cortex_m, RISCV: riscv}
