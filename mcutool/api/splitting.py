"""Cuts a model into models that run in turn."""

import json
import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from mcutool.api.inspection import inspect
from mcutool.api.sources import files_read, warn_of_lost
from mcutool.backend.compiler import compile_graph, plan_to_fit
from mcutool.backend.plan import Plan
from mcutool.codegen.generate import generate_library
from mcutool.codegen.runner import FIRMWARE_NAME
from mcutool.formats.writer import write_bytes
from mcutool.frontend.model import Model, as_model, graph_of
from mcutool.ir.graph import Graph, Tensor
from mcutool.options.settings import DEFAULTS, Settings
from mcutool.sim.executor import Executor
from mcutool.sim.stimulus import Noise
from mcutool.support.errors import DoesNotFitError, InferenceError, UsageError
from mcutool.support.folders import write_folder
from mcutool.support.outputs import StrPath
from mcutool.targets.cpu import GENERIC, Cpu
from mcutool.targets.selection import cpu_or_board
from mcutool.transforms.splitting.balance import balanced_cuts
from mcutool.transforms.splitting.cutting import Group, intervals
from mcutool.transforms.splitting.naming import cut_after
from mcutool.transforms.splitting.partition import read_partition
from mcutool.transforms.splitting.standalone import Chain, chain_of

_WIRING = "parts.json"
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
        return json.dumps({"format": _WIRING_FORMAT, **asdict(self)}, indent=2)


def split(
    model: Model | StrPath,
    output: StrPath,
    *,
    at: int | str | Sequence[int | str] = (),
    parts: int | None = None,
    part_file: StrPath | None = None,
    cpu: str | None = None,
    board: StrPath | None = None,
    settings: Settings = DEFAULTS,
) -> Split:
    """Writes part_0.circle, part_1.circle, ... and parts.json, which says how they join.

    It cuts after the layers `at`, which are numbers or names, or chooses cuts for a number of
    `parts`, or follows a .part file of ONE's. RAM and flash are for `cpu` or `board`, if given.
    """
    if settings.external:
        raise UsageError(
            "The parts' files do not record which layers are external.",
            "Leave out --external here, and give it when you compile the part.",
        )
    model = as_model(model)
    core, target = (GENERIC, None) if cpu is None and board is None else cpu_or_board(cpu, board)
    groups, backends = choose_groups(model, at, parts, part_file, settings)
    chain = chain_of(graph_of(model), groups, settings)
    taken = {tensor for graph in chain.parts for tensor in graph.inputs}
    # The parts' inputs have their final shapes already.
    own_settings = replace(settings, shapes={})
    described, plans, files = [], [], {}
    for graph, group, backend in zip(chain.parts, groups, backends, strict=True):
        file = f"{graph.name}.circle"
        files[file] = write_bytes(graph)
        found = inspect(Model(graph.name, "circle", graph), settings=own_settings)
        try:
            plan = (
                None
                if found.unsupported_layers
                else plan_to_fit(graph, core, target, own_settings).accept()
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
        _warn_of_rounding(graph_of(model), chain, [p for p in plans if p], core, settings)
    result = Split(
        model.name, core.name, _names(chain.inputs), _names(chain.outputs), tuple(described)
    )
    files[_WIRING] = f"{result.to_json()}\n".encode()
    write_folder(Path(output), files, files_read(model, board, settings, part_file), keys=[_WIRING])
    warn_of_lost(model, chain.parts[0])
    return result


def choose_groups(
    model: Model,
    at: int | str | Sequence[int | str],
    parts: int | None,
    part_file: StrPath | None,
    settings: Settings,
) -> tuple[Sequence[Group], Sequence[str | None]]:
    """The layers of each part, and its backend."""
    graph, named = graph_of(model), [at] if isinstance(at, int | str) else list(at)
    if [bool(named), parts is not None, part_file is not None].count(True) != 1:
        raise UsageError(
            "A split needs one way of choosing its cuts.",
            "Give one of --at (such as --at 1 7), --parts (such as --parts 3) and --part-file.",
        )
    if not graph.layers:
        raise UsageError("The model has no layers to split.", "Give another model.")
    if part_file is not None:
        assigned = read_partition(Path(part_file), graph)
        return [each.layers for each in assigned], [each.backend for each in assigned]
    if parts is None:
        cuts = [cut_after(graph, layer) for layer in named]
    else:
        cuts = balanced_cuts(graph, macs_by_layer(model, settings), parts, settings)
    groups = intervals(graph, cuts)
    return groups, [None] * len(groups)


def macs_by_layer(model: Model, settings: Settings) -> list[int]:
    """For each layer of the main graph, its MACs and, once, those of the graphs that it runs."""
    graph, found = graph_of(model), inspect(model, settings=settings)
    lists = found.layers, *(nested.layers for nested in found.nested_graphs)
    listed = dict(zip(graph.walk(), lists, strict=True))
    totals = []
    for layer, own in zip(graph.layers, found.layers, strict=True):
        inside = {nested for subgraph in layer.subgraphs for nested in subgraph.walk()}
        layers = own, *(each for nested in inside for each in listed[nested])
        totals.append(sum(each.macs for each in layers if each.subnet is None))
    return totals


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
