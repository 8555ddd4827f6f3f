"""The ArchitectureSupport of Arm's Cortex-M."""

from mcutool.device.architectures.cortex_m.stack import bound_stack as bound_stack
from mcutool.device.architectures.interface import EmulatedCore
from mcutool.targets.board import Board

_ZIG_FPUS = {
    "fpv4-sp-d16": "vfp4d16sp",
    "fpv5-sp-d16": "fp_armv8d16sp",
    "fpv5-d16": "fp_armv8d16",
    "auto": "fp_armv8d16",
}


def core_flags(board: Board) -> tuple[str, ...]:
    # Both compilers default to all that the core can have, and only GCC can spell that.
    fpu = () if board.fpu in (None, "auto") else (f"-mfpu={board.fpu}",)
    abi = "hard" if board.fpu else "soft"
    return (f"-mcpu={board.cpu.name}", "-mthumb", *fpu, f"-mfloat-abi={abi}")


def zig_target(board: Board) -> tuple[str, str]:
    target, cpu = "thumb-freestanding-eabi", board.cpu.name.replace("-", "_")
    return (f"{target}hf", f"{cpu}+{_ZIG_FPUS[board.fpu]}") if board.fpu else (target, cpu)


def emulate(board: Board) -> EmulatedCore:
    from mcutool.device.architectures.cortex_m.core import CortexM  # Unicorn may be absent.

    return CortexM(board.cpu)
