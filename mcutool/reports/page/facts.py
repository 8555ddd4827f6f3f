"""What a report says, before any of it is laid out."""

from collections.abc import Mapping
from dataclasses import dataclass

from mcutool.backend.plan import Plan
from mcutool.device.toolchain import Firmware
from mcutool.ir.graph import Graph, Origin, Shape
from mcutool.options.settings import Settings
from mcutool.support.errors import DoesNotFitError
from mcutool.targets.board import Board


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
