"""What mcutool knows about a board."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from mcutool.targets.cpu import Cpu


@dataclass(frozen=True)
class Region:
    origin: int
    size: int

    @property
    def end(self) -> int:
        return self.origin + self.size


@dataclass(frozen=True)
class Uart:
    baud: int
    tx_pin: int | None = None
    rx_pin: int | None = None
    """Both count through the ports, from the first pin of the first."""
    address: int | None = None
    interrupt: int | None = None
    clock_hz: int | None = None
    """Where it differs from the core's."""


@dataclass(frozen=True)
class Qemu:
    machine: str
    globals: Sequence[str] = ()
    """Values for its -global option."""
    serial: int = 0
    """Which of the machine's serial ports is the board's UART."""
    flash_bytes: int | None = None
    ram_bytes: int | None = None
    """Both where the machine has less than the board."""


@dataclass(frozen=True)
class Programming:
    target: str
    """pyOCD's name for the chip."""
    parts: tuple[str, ...] = ()
    """The chips that the image may go on, by pyOCD's names, where it is not the target alone."""
    pin_reset: bool = False
    """Whether an nRF52's reset pin is wired as one, and so is set up again after a recovery."""


@dataclass(frozen=True)
class UsbId:
    vendor: int
    product: int

    @classmethod
    def parse(cls, text: str) -> "UsbId":
        vendor, product = text.split(":")
        return cls(int(vendor, 16), int(product, 16))


@dataclass(frozen=True)
class Board:
    name: str
    description: str
    chip: str
    """The family whose driver, firmware/chips/CHIP.c, and emulated peripherals the board uses."""
    cpu: Cpu
    fpu: str | None
    """As GCC's -mfpu spells it. Without one, floating point runs in software."""
    clock_hz: int
    flash: Region
    ram: Region
    stack_bytes: int
    uart: Uart
    usb_ids: tuple[UsbId, ...]
    """How the board's serial port appears on USB."""
    qemu: Qemu | None = None
    programming: Programming | None = None
    application_offset: int = 0
    """Bytes at the start of flash that belong to a bootloader. Nothing is written there."""
    own_driver: Path | None = None
    """The user's C file, which takes the place of mcutool's driver."""
    checked: str = ""
    """What has shown that the image suits the board."""

    @property
    def image_origin(self) -> int:
        return self.flash.origin + self.application_offset

    @property
    def image_room(self) -> int:
        return self.flash.size - self.application_offset

    @property
    def emulator(self) -> Literal["qemu", "unicorn"] | None:
        if self.qemu:
            return "qemu"
        return "unicorn" if (self.chip, self.cpu.name) == ("nrf52", "cortex-m4") else None
