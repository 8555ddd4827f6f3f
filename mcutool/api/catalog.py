"""What mcutool supports."""

from dataclasses import dataclass

from mcutool.board import board_names, load_board
from mcutool.ops import registry


@dataclass(frozen=True)
class BoardInfo:
    name: str
    description: str
    cpu: str
    clock_hz: int
    flash_bytes: int
    ram_bytes: int


@dataclass(frozen=True)
class OperatorInfo:
    name: str
    types: tuple[str, ...]
    """Each combination that it takes, as "inputs -> output"."""


def boards() -> tuple[BoardInfo, ...]:
    return tuple(
        BoardInfo(b.name, b.description, b.cpu.name, b.clock_hz, b.flash.size, b.ram.size)
        for b in map(load_board, board_names())
    )


def operators() -> tuple[OperatorInfo, ...]:
    return tuple(
        OperatorInfo(name, tuple(map(str, operator.forms)))
        for name, operator in registry.operators().items()
    )
