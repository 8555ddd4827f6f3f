"""The ArchitectureSupport of 32-bit RISC-V."""

from mcutool.device.architectures.interface import EmulatedCore
from mcutool.device.architectures.riscv.stack import bound_stack as bound_stack
from mcutool.targets.board import Board


def _extensions(board: Board) -> str:
    return board.cpu.name.removeprefix("rv32i")


def core_flags(board: Board) -> tuple[str, ...]:
    abi = "ilp32f" if "f" in _extensions(board) else "ilp32"
    # The image has no global pointer. A jump table's jump would read as a call through a pointer.
    return f"-march={board.cpu.name}", f"-mabi={abi}", "-msmall-data-limit=0", "-fno-jump-tables"


def zig_target(board: Board) -> tuple[str, str]:
    return "riscv32-freestanding-none", "+".join(["generic_rv32", *_extensions(board)])


def emulate(board: Board) -> EmulatedCore:
    from mcutool.device.architectures.riscv.core import RiscV  # Unicorn may be absent.

    return RiscV(board.image_origin)
