"""What a report says, before any of it is laid out."""

from collections.abc import Mapping
from dataclasses import dataclass

from mcutool.board import Board
from mcutool.errors import DoesNotFitError
from mcutool.graph import Graph, Origin, Shape
from mcutool.plan import Plan
from mcutool.settings import Settings
from mcutool.toolchain import Firmware


@dataclass(frozen=True)
class LayerFacts:
    """A layer as the model file has it."""

    outputs: tuple[tuple[str, Shape], ...]
    """The type and final shape of each."""
    weight_bytes: int
    macs: int


@dataclass(frozen=True)
class Work:
    """A layer as it runs, or several that were fused."""

    origins: tuple[Origin, ...]
    kernels: tuple[str, ...]
    count: int | None
    """In the unit of `Facts.total`."""


@dataclass(frozen=True)
class Total:
    """One inference on an emulator."""

    count: int
    milliseconds: float | None
    """Given if the count is of modelled cycles, and None if it is of instructions."""


@dataclass(frozen=True)
class Facts:
    model: str
    board: Board
    settings: Settings
    graph: Graph
    input_shapes: tuple[Shape, ...]
    layers: Mapping[Origin, LayerFacts]
    plan: Plan
    firmware: Firmware
    constant_bytes: int
    misfit: DoesNotFitError | None
    work: tuple[Work, ...]
    total: Total | None
    uncounted: str | None
    """Why there is no total."""
