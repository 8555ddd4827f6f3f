"""What mcutool knows about a board, read from boards/NAME/board.toml."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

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
class Programming:
    target: str
    """pyOCD's name for the chip."""
    parts: tuple[str, ...] = ()
    """The chips that the image may go on, by pyOCD's names, where it is not the target alone."""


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

    @property
    def image_origin(self) -> int:
        return self.flash.origin + self.application_offset


def board_names() -> list[str]:
    return sorted(file.parent.name for file in BOARDS.glob("*/board.toml"))


def load_board(board: str | Path) -> Board:
    """The shipped board of that name, or the user's own in that folder."""
    name, names = str(board).lower(), board_names()
    if name in names:
        file = BOARDS / name / "board.toml"
    elif (file := Path(board) / "board.toml").is_file():
        name = file.resolve().parent.name
    else:
        raise UsageError(f"There is no board called {name!r}.", f"Choose among {', '.join(names)}.")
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
        programming=Programming(p["target"], tuple(p.get("parts", ())))
        if (p := table.get("programming"))
        else None,
        application_offset=table.get("application_offset", 0),
    )
