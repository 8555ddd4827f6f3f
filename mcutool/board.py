"""What mcutool knows about a board, read from boards/NAME/board.toml."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass

from mcutool.cpu import Cpu, find_cpu
from mcutool.errors import UsageError
from mcutool.resources import BOARDS

FORMAT = 1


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
    address: int | None = None
    interrupt: int | None = None
    clock_hz: int | None = None
    """Where it differs from the core's."""


@dataclass(frozen=True)
class Qemu:
    machine: str
    globals: Sequence[str] = ()
    """Values for its -global option."""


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


def board_names() -> list[str]:
    return sorted(file.parent.name for file in BOARDS.glob("*/board.toml"))


def load_board(name: str) -> Board:
    name, names = name.lower(), board_names()
    if name not in names:
        raise UsageError(f"There is no board called {name!r}.", f"Choose among {', '.join(names)}.")
    file = BOARDS / name / "board.toml"
    table = tomllib.loads(file.read_text(encoding="utf-8"))
    if table["format"] != FORMAT:
        raise UsageError(
            f"{file} is in format {table['format']}, and this mcutool reads format {FORMAT}.",
            "Install the mcutool that the file was written for.",
        )
    return Board(
        name=name,
        description=table["description"],
        chip=table["chip"],
        cpu=find_cpu(table["cpu"]),
        fpu=table.get("fpu"),
        clock_hz=table["clock_hz"],
        flash=Region(**table["flash"]),
        ram=Region(**table["ram"]),
        stack_bytes=table["stack_bytes"],
        uart=Uart(**table["uart"]),
        usb_ids=tuple(map(UsbId.parse, table.get("usb_ids", ()))),
        qemu=Qemu(**table["qemu"]) if "qemu" in table else None,
    )
