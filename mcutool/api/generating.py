"""Writes the C library of one model or several."""

import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from mcutool.api.sources import files_read
from mcutool.backend.compiler import compile_graph
from mcutool.backend.fit import check_fit_together
from mcutool.backend.plan import Plan
from mcutool.backend.trainable import plan_training
from mcutool.codegen.generate import generate_bundle
from mcutool.codegen.library import Bundle
from mcutool.codegen.naming import check_names, name_from
from mcutool.codegen.projects import Format
from mcutool.codegen.projects.layouts import (
    Files,
    always_has_runners,
    lay_out,
    picks_by_chip,
    source_files,
)
from mcutool.codegen.provenance import Provenance, provenance_of
from mcutool.codegen.runner import portable_runner, served_model
from mcutool.frontend.model import Model, as_model, graph_of, settings_to_record
from mcutool.options.settings import DEFAULTS, Settings
from mcutool.options.training import Training
from mcutool.plugins.binding import names_external_layers
from mcutool.reports.build import Generated, describe_bundle
from mcutool.reports.training_cost import TrainingCost, plan_with_cost
from mcutool.support.errors import DoesNotFitError, UsageError
from mcutool.support.folders import write_folder
from mcutool.support.outputs import StrPath
from mcutool.targets.cpu import RV32IMC, Cpu, Feature
from mcutool.targets.selection import cpu_or_board

_log = logging.getLogger("mcutool")


def generate(
    model: Model | StrPath | Sequence[Model | StrPath],
    output: StrPath,
    *,
    cpu: str | None = None,
    board: StrPath | None = None,
    target: str | None = None,
    name: str | Sequence[str] | None = None,
    format: Format = "plain",
    runner: bool = False,
    settings: Settings = DEFAULTS,
    training: Training | None = None,
) -> Generated:
    """Writes a self-contained C library for a CPU, or a board's or a chip's. Needs no compiler.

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
    core, loaded = cpu_or_board(cpu, board, target)
    models = by_name([as_model(each, settings) for each in given], name)
    planned = {
        n: plan_with_cost(
            graph_of(each), training, core, loaded, settings_to_record(each, settings)
        )
        for n, each in models.items()
    }
    plans = {n: plan for n, (plan, _) in planned.items()}
    if loaded:
        check_fit_together(list(plans.values()), loaded)
    costs = [cost for _, cost in planned.values()]
    sources = [path for each in given for path in files_read(each, board, settings)]
    provenance = {
        n: provenance_of(m, loaded or core, settings, training) for n, m in models.items()
    }
    for_riscv = (
        _for_riscv(models, settings, training, runner) if picks_by_chip(format, core) else {}
    )
    return write_library(plans, provenance, core, output, format, runner, costs, sources, for_riscv)


def _for_riscv(
    models: Mapping[str, Model], settings: Settings, training: Training | None, runner: bool
) -> Files:
    """The source files for any RISC-V core, or none if they would be no faster than portable C."""

    def plan(model: Model) -> Plan:
        if training is None:
            return compile_graph(graph_of(model), RV32IMC, settings_to_record(model, settings))
        return plan_training(graph_of(model), training, RV32IMC, None, settings)[1]

    try:
        plans = {name: plan(model) for name, model in models.items()}
    except DoesNotFitError:
        _log.warning("The RISC-V kernels exceed --ram-budget, so every chip gets portable C.")
        return {}
    provenance = {n: provenance_of(m, RV32IMC, settings, training) for n, m in models.items()}
    bundle = generate_bundle(plans, provenance)
    if Feature.RV32 not in bundle.needs:
        return {}
    return source_files(bundle, _runners(bundle, plans) if runner else {})


def _runners(bundle: Bundle, plans: Mapping[str, Plan]) -> dict[str, Files]:
    return {
        each.name: portable_runner(each, served_model(plans[each.name]))
        for each in bundle.libraries
    }


def write_library(
    plans: Mapping[str, Plan],
    provenance: Mapping[str, Provenance],
    core: Cpu,
    output: StrPath,
    format: Format,
    runner: bool,
    costs: Sequence[TrainingCost | None] = (None,),
    sources: Sequence[Path] = (),
    for_riscv: Files | None = None,
) -> Generated:
    bundle = generate_bundle(plans, provenance)
    runners = _runners(bundle, plans) if runner or always_has_runners(format) else {}
    files = lay_out(bundle, core, format, runners, for_riscv or {})
    write_folder(Path(output), files, sources, keys=[f"{name}.h" for name in plans])
    return describe_bundle(bundle, list(plans.values()), core, tuple(files), costs)


def by_name(given: Sequence[Model | StrPath], name: str | Sequence[str] | None) -> dict[str, Model]:
    if not given:
        raise UsageError("There is no model to generate.", "Give a .circle, .tflite or .onnx file.")
    models = list(map(as_model, given))
    names = [name] if isinstance(name, str) else name or [name_from(m.name) for m in models]
    if len(names) != len(models):
        raise UsageError(
            f"The number of names ({len(names)}) is not the number of models ({len(models)}).",
            "Give --name once for each model, in their order, or not at all.",
        )
    return dict(zip(check_names(names), models, strict=True))
