"""Writes the C library of one model or several."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from mcutool.api.sources import files_read
from mcutool.backend.fit import check_fit_together
from mcutool.backend.plan import Plan
from mcutool.backend.trainable import TrainingCost, plan_with_cost
from mcutool.codegen.generate import generate_bundle
from mcutool.codegen.naming import check_names, name_from
from mcutool.codegen.projects import Format
from mcutool.codegen.projects.layouts import always_has_runners, lay_out
from mcutool.codegen.runner import portable_runner, served_model
from mcutool.frontend.model import Model, as_model, graph_of
from mcutool.ir.graph import Origin
from mcutool.options.settings import DEFAULTS, Settings
from mcutool.options.training import Training
from mcutool.plugins.binding import names_external_layers
from mcutool.support.errors import UsageError
from mcutool.support.folders import write_folder
from mcutool.support.outputs import StrPath
from mcutool.targets.cpu import Cpu
from mcutool.targets.selection import cpu_or_board


@dataclass(frozen=True)
class GeneratedModel:
    """One of the models in a generated folder."""

    name: str
    """The prefix of its C API, and the stem of its header."""
    arena_bytes: int
    """The part of the arena that it uses."""
    state_bytes: int
    constant_bytes: int
    training: TrainingCost | None = None
    """The share of those that is for training."""
    keeps_state: bool = False
    """Whether an inference depends on those before it, back to the last reset."""


@dataclass(frozen=True)
class Generated:
    """What `generate` wrote. The arena is the largest model's; state and constants are totals."""

    name: str
    """The stem of the C file. For one model, it is also the prefix of the C API."""
    cpu: str
    files: tuple[str, ...]
    """Relative to the output folder."""
    arena_bytes: int
    state_bytes: int
    constant_bytes: int
    arena_lower_bound: int
    """The most bytes that this plan has in use at once. No placement of it can take fewer."""
    peak_layers: tuple[Origin, ...]
    """The layers that run then. None do where the inputs or outputs alone set the peak."""
    models: tuple[GeneratedModel, ...]
    user_functions: tuple[str, ...]
    """The C functions that your project must define."""


def generate(
    model: Model | StrPath | Sequence[Model | StrPath],
    output: StrPath,
    *,
    cpu: str | None = None,
    board: StrPath | None = None,
    name: str | Sequence[str] | None = None,
    format: Format = "plain",
    runner: bool = False,
    settings: Settings = DEFAULTS,
    training: Training | None = None,
) -> Generated:
    """Writes a self-contained C library for a CPU, or for a board's CPU. Needs no compiler.

    Several models, with a name for each or for none, share their kernels and one arena size.
    `format` lays the folder out for a build system.
    With `runner`, it adds the files that let `test` reach the library in firmware of your own.
    With `training`, each model can learn on the device.
    """
    given = [model] if isinstance(model, Model | str | os.PathLike) else list(model)
    if runner and len(given) > 1:
        raise UsageError(
            "The test runner serves one model.", "Leave out --runner, or generate one model."
        )
    if len(given) > 1 and names_external_layers(settings):
        raise UsageError(
            "An external layer belongs to one model.", "Generate that model on its own."
        )
    core, target = cpu_or_board(cpu, board)
    models = by_name(given, name)
    planned = {
        n: plan_with_cost(graph_of(each), training, core, target, settings)
        for n, each in models.items()
    }
    plans = {n: plan for n, (plan, _) in planned.items()}
    if target:
        check_fit_together(list(plans.values()), target)
    costs = [cost for _, cost in planned.values()]
    sources = [path for each in given for path in files_read(each, board, settings)]
    return write_library(plans, core, output, format, runner, costs, sources)


def write_library(
    plans: Mapping[str, Plan],
    core: Cpu,
    output: StrPath,
    format: Format,
    runner: bool,
    costs: Sequence[TrainingCost | None] = (None,),
    sources: Sequence[Path] = (),
) -> Generated:
    bundle = generate_bundle(plans)
    largest = max(plans.values(), key=lambda plan: plan.arena_bytes)
    runners = {
        each.name: portable_runner(each, served_model(plans[each.name]))
        for each in bundle.libraries
        if runner or always_has_runners(format)
    }
    files = lay_out(bundle, core, format, runners)
    write_folder(Path(output), files, sources, keys=[f"{name}.h" for name in plans])
    parts = tuple(
        GeneratedModel(
            each.name,
            each.arena_bytes,
            plan.state_bytes,
            each.constant_bytes,
            cost,
            keeps_state=bool(plan.recurrent_state),
        )
        for each, plan, cost in zip(bundle.libraries, plans.values(), costs, strict=True)
    )
    return Generated(
        bundle.name,
        core.name,
        tuple(files),
        bundle.arena_bytes,
        sum(part.state_bytes for part in parts),
        sum(part.constant_bytes for part in parts),
        largest.lower_bound,
        largest.peak_layers,
        parts,
        tuple(sorted({f.symbol for each in bundle.libraries for f in each.user_functions})),
    )


def by_name(given: Sequence[Model | StrPath], name: str | Sequence[str] | None) -> dict[str, Model]:
    if not given:
        raise UsageError("There is no model to generate.", "Give a .circle or .tflite file.")
    models = list(map(as_model, given))
    names = [name] if isinstance(name, str) else name or [name_from(m.name) for m in models]
    if len(names) != len(models):
        raise UsageError(
            f"The number of names ({len(names)}) is not the number of models ({len(models)}).",
            "Give --name once for each model, in their order, or not at all.",
        )
    return dict(zip(check_names(names), models, strict=True))
