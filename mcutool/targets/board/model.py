"""A board. Its fields are the keys of a board.toml, and their annotations validate that file."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from mcutool.targets.architecture import RISCV, Architecture
from mcutool.targets.cpu import CPUS, Cpu

FORMAT = 2
NAME_PATTERN, SETTING_PATTERN = r"^[A-Za-z0-9][\w.-]*$", r"^[\w.-]+=[\w.-]+$"
USB_ID_PATTERN = r"^[0-9A-Fa-f]{4}:[0-9A-Fa-f]{4}$"
PLATFORM_PATTERN = r"^(\w[\w.-]*/)*\w[\w.-]*\.repl$"


class _Toml:
    """A key's type and limits in the file. It spares all but the reader pydantic's slow import."""

    def __init__(self, kind: type, parse: Callable[[Any], Any] = lambda v: v, **limits: Any):
        self._kind, self._parse, self._limits = kind, parse, limits

    def __get_pydantic_core_schema__(self, _: object, handler: Any) -> Any:
        from pydantic import AfterValidator, Field

        limits = Field(strict=True, **self._limits)
        return handler.generate_schema(Annotated[self._kind, limits, AfterValidator(self._parse)])


class UsbId(NamedTuple):
    vendor: int
    product: int


def _usb_id(text: str) -> UsbId:
    return UsbId(*(int(part, 16) for part in text.split(":")))


def _cpu(name: str) -> Cpu:
    cores = {cpu.name: cpu for cpu in CPUS if cpu.architecture}
    if name.lower() not in cores:
        raise ValueError(f"is {name!r}. Choose among {', '.join(cores)}")
    return cores[name.lower()]


def _pin(name: str) -> str:
    if match := re.fullmatch(r"P([0-9])[._]([012]?[0-9]|3[01])", name.upper()):
        return f"P{match[1]}.{int(match[2]):02}"
    if match := re.fullmatch(r"P([A-Z])_?(0?[0-9]|1[0-5])", name.upper()):
        return f"P{match[1]}{int(match[2])}"
    raise ValueError(f'is {name!r}, which names no pin. Write it as "P0.06" or "PD8"')


def pin_number(pin: str) -> int:
    """Counts through the ports: "P1.08" is 32 + 8, and "PD8" is 3 * 16 + 8."""
    first_of_port = 32 * int(pin[1]) if pin[1].isdigit() else 16 * (ord(pin[1]) - ord("A"))
    return first_of_port + int(pin[2:].lstrip("."))


_Word = Annotated[int, _Toml(int, ge=0, le=0xFFFF_FFFF)]
_Amount = Annotated[int, _Toml(int, gt=0, le=0xFFFF_FFFF)]
_Name = Annotated[str, _Toml(str, pattern=NAME_PATTERN, max_length=64)]
_AnyCaseName = Annotated[str, _Toml(str, str.lower, pattern=NAME_PATTERN, max_length=64)]
_Pin = Annotated[str, _Toml(str, _pin)]


@dataclass(frozen=True)
class Region:
    origin: _Word
    size: _Amount

    @property
    def end(self) -> int:
        return self.origin + self.size


@dataclass(frozen=True)
class Uart:
    baud: _Amount
    tx_pin: _Pin | None = None
    rx_pin: _Pin | None = None
    address: _Word | None = None
    interrupt: Annotated[int, _Toml(int, ge=0, lt=480)] | None = None
    clock_hz: _Amount | None = None
    """Where it differs from the core's."""


@dataclass(frozen=True)
class Qemu:
    machine: _Name
    globals: tuple[Annotated[str, _Toml(str, pattern=SETTING_PATTERN)], ...] = ()
    """Values for its -global option."""
    serial: Annotated[int, _Toml(int, ge=0, lt=16)] = 0
    """Which of the machine's serial ports is the board's UART."""
    flash_bytes: _Amount | None = None
    ram_bytes: _Amount | None = None
    """Both where the machine has less than the board."""


@dataclass(frozen=True)
class Renode:
    platform: Annotated[str, _Toml(str, pattern=PLATFORM_PATTERN, max_length=200)]
    """A file beside board.toml, or else one of Renode's own."""
    uart: Annotated[str, _Toml(str, pattern=NAME_PATTERN, max_length=64)] | None = None
    """The platform's name for the board's UART."""


@dataclass(frozen=True)
class Programming:
    target: _AnyCaseName
    """pyOCD's name for the chip."""
    parts: tuple[_AnyCaseName, ...] = ()
    """The chips that the image may go on, by pyOCD's names, where it is not the target alone."""
    pin_reset: Annotated[bool, _Toml(bool)] = False
    """Whether an nRF52's reset pin is wired as one, and so is set up again after a recovery."""


@dataclass(frozen=True, kw_only=True)
class Board:
    __pydantic_config__ = {"extra": "forbid"}  # noqa: RUF012

    format: Annotated[int, _Toml(int, ge=1)]
    description: str = ""
    checked: str = ""
    """What has shown that the image suits the board."""
    chip: _Name
    """The family whose driver, firmware/chips/CHIP.c, and emulated peripherals the board uses."""
    cpu: Annotated[Cpu, _Toml(str, _cpu)]
    fpu: _AnyCaseName | None = None
    """As GCC's -mfpu spells it. Without one, floating point runs in software."""
    clock_hz: _Amount = 0
    """Only a mailbox board has none: it runs on the clock that reset gives it."""
    stack_bytes: _Amount = 2048
    application_offset: _Word = 0
    """Bytes at the start of flash that belong to a bootloader. Nothing is written there."""
    usb_ids: tuple[Annotated[UsbId, _Toml(str, _usb_id, pattern=USB_ID_PATTERN)], ...] = ()
    """How the board's serial port appears on USB."""
    flash: Region
    ram: Region
    """The fastest. It has the stack and the statics, and the arena if that fits too."""
    slower_ram: tuple[Region, ...] = ()
    """Other places for the arena, the fastest first."""
    uart: Uart = Uart(115_200)
    qemu: Qemu | None = None
    renode: Renode | None = None
    programming: Programming | None = None
    # The rest come from the board's folder, and are not keys.
    name: str = ""
    folder: Path | None = field(default=None, compare=False)
    own_driver: Path | None = None
    """The user's C file, which takes the place of mcutool's driver."""

    @property
    def architecture(self) -> Architecture:
        assert self.cpu.architecture is not None
        return self.cpu.architecture

    @property
    def image_origin(self) -> int:
        return self.flash.origin + self.application_offset

    @property
    def image_room(self) -> int:
        return self.flash.size - self.application_offset

    @property
    def total_ram_bytes(self) -> int:
        return self.ram.size + sum(region.size for region in self.slower_ram)

    @property
    def has_mailbox(self) -> bool:
        """Whether the runner is reached through a debug probe, and not a serial port."""
        return self.chip == "mailbox" and not self.own_driver

    @property
    def has_drive(self) -> bool:
        """Whether the image is copied, as a UF2 file, to the drive of the chip's boot ROM."""
        return self.chip == "rp2040" and not self.own_driver

    @property
    def emulator(self) -> Literal["renode", "qemu", "rp2040py", "unicorn"] | None:
        if self.renode:
            return "renode"
        if self.qemu:
            return "qemu"
        if self.has_drive:
            return "rp2040py"
        is_nrf52 = (self.chip, self.cpu.name) == ("nrf52", "cortex-m4")
        is_virt = (self.chip, self.architecture) == ("virt", RISCV)
        return "unicorn" if is_nrf52 or is_virt else None
