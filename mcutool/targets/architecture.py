"""What the cores of one instruction set share. Its behaviour is in device/architectures/."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Architecture:
    name: str
    triple: str
    """The target of clang, and the prefix of the GCC that `--cc` may name."""
    startup: str
    """The file in firmware/startup/ with the reset and fault handlers and the cycle counter."""
    qemu: str
    system_space: int
    """Where the core's own registers start. No memory may reach them."""

    @property
    def gcc(self) -> str:
        return f"{self.triple}-gcc"


CORTEX_M = Architecture(
    "cortex-m", "arm-none-eabi", "mcu_cortex_m.c", "qemu-system-arm", system_space=0xE000_0000
)
