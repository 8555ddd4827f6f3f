"""What the cores of one instruction set share. Its behaviour is in device/architectures/."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Architecture:
    name: str
    triple: str
    """The target of clang."""
    gcc: str
    """The usual name of the GCC that `--cc` may name."""
    gcc_machines: tuple[str, ...]
    """The first word of the target of any GCC that will do."""
    startup: str
    """The file in firmware/startup/ with the reset and fault handlers."""
    qemu: str
    qemu_package: str
    """On Debian."""
    system_space: int
    """Where the core's own registers start. No memory may reach them."""


CORTEX_M = Architecture(
    name="cortex-m",
    triple="arm-none-eabi",
    gcc="arm-none-eabi-gcc",
    gcc_machines=("arm",),
    startup="mcu_cortex_m.c",
    qemu="qemu-system-arm",
    qemu_package="qemu-system-arm",
    system_space=0xE000_0000,
)
RISCV = Architecture(
    name="riscv",
    triple="riscv32-unknown-elf",
    gcc="riscv64-unknown-elf-gcc",
    gcc_machines=("riscv32", "riscv64", "riscv"),
    startup="mcu_riscv.c",
    qemu="qemu-system-riscv32",
    qemu_package="qemu-system-misc",
    system_space=2**32,
)
ARCHITECTURES = CORTEX_M, RISCV
