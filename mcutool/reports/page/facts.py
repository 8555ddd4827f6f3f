"""What a report says, before any of it is laid out."""

from collections.abc import Mapping
from dataclasses import dataclass

from mcutool.backend.plan import Plan
from mcutool.device.toolchain import Firmware
from mcutool.ir.graph import Graph, Origin, Shape
from mcutool.options.settings import Settings
from mcutool.reports.inspection import Inspection, LayerInfo
from mcutool.reports.profile import Profile
from mcutool.support.errors import DoesNotFitError
from mcutool.targets.board import Board


@dataclass(frozen=True)
class Facts:
    model: str
    board: Board
    settings: Settings
    graph: Graph
    input_shapes: tuple[Shape, ...]
    layers: Mapping[Origin, LayerInfo]
    plan: Plan
    firmware: Firmware
    constant_bytes: int
    misfit: DoesNotFitError | None
    profile: Profile | None
    uncounted: str | None
    """Why there is no profile."""


def layers_by_origin(graph: Graph, inspection: Inspection) -> dict[Origin, LayerInfo]:
    layers = (layer for each in graph.walk() for layer in each.layers)
    nested = (info for each in inspection.nested_graphs for info in each.layers)
    pairs = zip(layers, (*inspection.layers, *nested), strict=True)
    return {layer.origins[0]: info for layer, info in pairs}


@dataclass(frozen=True)
class Report:
    """The main figures of the page. Those of memory are as in `BuildReport`."""

    arena_bytes: int
    arena_lower_bound: int
    peak_layers: tuple[Origin, ...]
    ram_bytes: int
    flash_bytes: int
    misfit: DoesNotFitError | None
    """What `build` would raise, if the model does not fit."""
    profile: Profile | None
    """From the emulator. None if the model could not run there, and the page says why."""
