"""What mcutool supports."""

from dataclasses import dataclass

from mcutool.ir.graph import DType
from mcutool.ops import registry
from mcutool.ops.forms import FLOAT_TOLERANCE, Form
from mcutool.targets.board import board_names, load_board


@dataclass(frozen=True)
class BoardInfo:
    """A built-in board."""

    name: str
    description: str
    cpu: str
    clock_hz: int
    flash_bytes: int
    ram_bytes: int
    checked: str
    """What stood in for the board. None has run on silicon."""


@dataclass(frozen=True)
class OperatorForm:
    """One set of types in which an operator runs."""

    types: str
    """As "inputs -> output". An input in brackets may be left out."""
    reference: str
    """What the tests compare it with."""
    tolerance: str


@dataclass(frozen=True)
class OperatorInfo:
    """An operator that mcutool runs."""

    name: str
    forms: tuple[OperatorForm, ...]
    note: str


def boards() -> tuple[BoardInfo, ...]:
    """The built-in boards."""
    return tuple(
        BoardInfo(
            b.name,
            b.description,
            b.cpu.name,
            b.clock_hz,
            b.flash.size,
            b.total_ram_bytes,
            b.checked,
        )
        for b in map(load_board, board_names())
    )


def operators() -> tuple[OperatorInfo, ...]:
    """The operators that mcutool runs."""
    return tuple(
        OperatorInfo(name, tuple(map(_form, operator.forms)), operator.note)
        for name, operator in registry.operators().items()
        if not operator.internal
    )


def onnx_operators() -> tuple[str, ...]:
    """The ONNX operators that are converted, each after its domain unless that is the standard."""
    from mcutool.frontend.onnx.scope import claimed_operators  # It is slow to import.

    return tuple(claimed_operators())


def _form(form: Form) -> OperatorForm:
    if form.output is DType.FLOAT32:
        tolerance = f"{FLOAT_TOLERANCE:.0e}".replace("e-0", "e-")
    else:
        tolerance = f"±{form.steps}" if form.steps else "exact"
    return OperatorForm(str(form), form.reference.value, tolerance)
