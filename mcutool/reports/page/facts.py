"""What a report says, before any of it is laid out."""

from collections.abc import Mapping
from dataclasses import dataclass

from mcutool.backend.plan import Plan
from mcutool.codegen.table import Table
from mcutool.device.toolchain import Firmware
from mcutool.ir.graph import Graph, Origin, Shape
from mcutool.options.settings import Settings
from mcutool.reports.inspection import Inspection
from mcutool.reports.profile import Profile, kernel_names, steps_by_layer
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


def layer_facts(graph: Graph, inspection: Inspection) -> dict[Origin, LayerFacts]:
    layers = (layer for each in graph.walk() for layer in each.layers)
    nested = (info for each in inspection.nested_graphs for info in each.layers)
    return {
        layer.origins[0]: LayerFacts(
            tuple((tensor.dtype, tensor.shape) for tensor in info.outputs),
            info.weight_bytes,
            info.macs,
        )
        for layer, info in zip(layers, (*inspection.layers, *nested), strict=True)
    }


def total_of(profile: Profile) -> Total:
    return Total(profile.cycles or profile.instructions or 0, profile.milliseconds)


def work_of(plan: Plan, profile: Profile | None) -> tuple[Work, ...]:
    if profile:
        return tuple(
            Work(each.layers, each.kernels, each.cycles or each.instructions)
            for each in profile.layers
        )
    entries = Table.of(plan.program).entries
    return tuple(
        Work(origins, kernel_names(entries[step] for step in steps), None)
        for origins, steps in steps_by_layer(plan.program, entries).items()
    )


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
