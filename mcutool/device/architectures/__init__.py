"""All that the toolchain and the emulator do differently for each architecture."""

from mcutool.device.architectures import cortex_m
from mcutool.device.architectures.interface import ArchitectureSupport
from mcutool.targets.architecture import CORTEX_M, Architecture

SUPPORT: dict[Architecture, ArchitectureSupport] = {CORTEX_M: cortex_m}
