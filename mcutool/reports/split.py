"""The parts of a split model: how they join, and what each takes."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np

from mcutool.backend.compiler import compile_graph, plan_to_fit
from mcutool.backend.plan import Plan
from mcutool.codegen.generate import generate_library
from mcutool.codegen.runner import FIRMWARE_NAME
from mcutool.ir.graph import Graph, Tensor
from mcutool.options.settings import Settings
from mcutool.reports.inspection import inspect_graph
from mcutool.sim.executor import Executor
from mcutool.sim.stimulus import Noise
from mcutool.support.documents import json_document
from mcutool.support.errors import DoesNotFitError, InferenceError
from mcutool.targets.board import Board
from mcutool.targets.cpu import Cpu
from mcutool.transforms.splitting.cutting import Group
from mcutool.transforms.splitting.standalone import Chain

_WIRING_FORMAT = 1

_log = logging.getLogger("mcutool")


@dataclass(frozen=True)
class Part:
    """One of the models that `split` wrote."""

    file: str
    """Relative to the output folder."""
    backend: str | None
    """The one that a .part file gave it."""
    layers: tuple[int, ...]
    """Their numbers in the whole model."""
    inputs: tuple[str, ...]
    """Each is the name of an input of the whole model, or of an output of an earlier part."""
    outputs: tuple[str, ...]
    macs: int
    ram_bytes: int | None
    """Arena and state. None if it has a layer that mcutool cannot run."""
    constant_bytes: int | None
    """Its weights and tables in flash, which code adds to. None likewise."""
    crossing_bytes: int
    """The size of the outputs that later parts take."""


@dataclass(frozen=True)
class Split:
    """What parts.json holds. Tensors of one name are one tensor."""

    model: str
    cpu: str
    """What the parts' RAM and flash are for."""
    inputs: tuple[str, ...]
    """Those of the whole model, in its order."""
    outputs: tuple[str, ...]
    parts: tuple[Part, ...]
    """In the order in which they run."""

    def to_json(self) -> str:
        return json_document(_WIRING_FORMAT, asdict(self))


@dataclass(frozen=True)
class Squashed:
    """The layer that `squash` made."""

    number: int
    """In the model that it wrote."""
    name: str
    part: int
    layers: tuple[int, ...]
    """The numbers that the part's layers have in the source model."""
    macs: int


def describe_split(
    name: str,
    whole: Graph,
    chain: Chain,
    groups: Sequence[Group],
    backends: Sequence[str | None],
    core: Cpu,
    board: Board | None,
    settings: Settings,
) -> Split:
    taken = {tensor for graph in chain.parts for tensor in graph.inputs}
    # The parts' inputs have their final shapes already.
    own_settings = replace(settings, shapes={})
    described, plans = [], []
    for graph, group, backend in zip(chain.parts, groups, backends, strict=True):
        file = f"{graph.name}.circle"
        found = inspect_graph(graph, own_settings)
        try:
            plan = (
                None
                if found.unsupported_layers
                else plan_to_fit(graph, core, board, own_settings).accept()
            )
        except DoesNotFitError as error:
            raise DoesNotFitError(f"{file}: {error.cause}", error.remedy) from error
        plans.append(plan)
        described.append(
            Part(
                file=file,
                backend=backend,
                layers=tuple(group),
                inputs=_names(graph.inputs),
                outputs=_names(graph.outputs),
                macs=found.macs,
                ram_bytes=plan.ram_bytes if plan else None,
                constant_bytes=(
                    generate_library(plan, FIRMWARE_NAME).constant_bytes if plan else None
                ),
                crossing_bytes=sum(tensor.nbytes for tensor in graph.outputs if tensor in taken),
            )
        )
    if settings.passes and all(plans):
        _warn_of_rounding(whole, chain, [p for p in plans if p], core, settings)
    return Split(name, core.name, _names(chain.inputs), _names(chain.outputs), tuple(described))


def _names(tensors: Sequence[Tensor]) -> tuple[str, ...]:
    return tuple(tensor.name for tensor in tensors)


def _warn_of_rounding(
    whole: Graph, chain: Chain, plans: Sequence[Plan], core: Cpu, settings: Settings
) -> None:
    """Where no integer depends on them, passes merge float layers, but never across a cut."""
    if any(part.exact_floats for part in chain.parts):
        return
    random = np.random.default_rng(0)
    values = {tensor: Noise().draw(tensor, random) for tensor in chain.inputs}
    try:
        plan = compile_graph(whole, core, replace(settings, ram_budget=None))
        expected = Executor(plan).invoke(list(values.values()))
        for part, plan in zip(chain.parts, plans, strict=True):
            results = Executor(plan).invoke([values[tensor] for tensor in part.inputs])
            values.update(zip(part.outputs, results, strict=True))
    except InferenceError:
        return  # The model does not take noise, as when an input is an index.
    if any(
        values[t].tobytes() != e.tobytes() for t, e in zip(chain.outputs, expected, strict=True)
    ):
        _log.warning(
            "A cut separates float layers that the whole model runs as one, such as a convolution "
            "and its BatchNorm, so the last bits of the outputs differ. For equal bits, cut after "
            "those layers, or run both the model and its parts with --no-passes."
        )
