"""Writes a model's graph, memory plan and costs as one HTML file."""

from dataclasses import dataclass
from pathlib import Path

from mcutool.api.inspection import Inspection, inspect
from mcutool.api.profiling import Profile, kernel_names, profile_plan, steps_by_layer
from mcutool.api.sources import files_read
from mcutool.backend.compiler import plan_to_fit
from mcutool.backend.fit import find_misfit
from mcutool.backend.plan import Plan
from mcutool.codegen.generate import generate_library
from mcutool.codegen.runner import FIRMWARE_NAME
from mcutool.codegen.table import Table
from mcutool.device.target import Target
from mcutool.device.toolchain.firmware import link_firmware
from mcutool.frontend.model import Model, as_model, graph_of
from mcutool.ir.graph import Graph, Origin
from mcutool.options.settings import DEFAULTS, Settings
from mcutool.reports.page.facts import Facts, LayerFacts, Total, Work
from mcutool.reports.page.render import render_page
from mcutool.support.errors import DoesNotFitError, McutoolError
from mcutool.support.outputs import Kind, StrPath, protect, require_writable, write_file
from mcutool.targets.board import load_board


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


def report(
    model: Model | StrPath,
    output: StrPath,
    *,
    board: StrPath,
    cc: str | None = None,
    settings: Settings = DEFAULTS,
) -> Report:
    """Writes a page that works offline, even for a model that does not fit. Touches no hardware."""
    target, model = load_board(board), as_model(model)
    protect(files_read(model, board, settings), Path(output))
    require_writable(Path(output), Kind.REPORT)
    graph = graph_of(model)
    fit = plan_to_fit(graph, target.cpu, target, settings)
    plan = fit.plan if fit.misfit else fit.accept()
    library = generate_library(plan, FIRMWARE_NAME)
    firmware = link_firmware(library, target, cc)
    misfit = fit.misfit or find_misfit(firmware.footprint, target, plan)

    profile, uncounted = None, None
    if misfit:
        uncounted = "The model does not fit, so it was not run."
    elif not target.emulator:
        uncounted = f"The {target.name} has no emulator. Attach one and run mcutool profile."
    else:
        try:
            profile = profile_plan(model, Target("emulator", target, None, cc), plan, settings)
        except McutoolError as error:
            uncounted = f"{error.cause} {error.remedy}"

    inspection = inspect(model, settings=settings)
    facts = Facts(
        model=model.name,
        board=target,
        settings=settings,
        graph=graph,
        input_shapes=tuple(tensor.shape for tensor in inspection.inputs),
        layers=_layer_facts(graph, inspection),
        plan=plan,
        firmware=firmware,
        constant_bytes=library.constant_bytes,
        misfit=misfit,
        work=_work(plan, profile),
        total=_total(profile) if profile else None,
        uncounted=uncounted,
    )
    write_file(Path(output), render_page(facts).encode(), Kind.REPORT)
    return Report(
        arena_bytes=plan.arena_bytes,
        arena_lower_bound=plan.lower_bound,
        peak_layers=plan.peak_layers,
        ram_bytes=firmware.ram_bytes,
        flash_bytes=firmware.flash_bytes,
        misfit=misfit,
        profile=profile,
    )


def _layer_facts(graph: Graph, inspection: Inspection) -> dict[Origin, LayerFacts]:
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


def _total(profile: Profile) -> Total:
    return Total(profile.cycles or profile.instructions or 0, profile.milliseconds)


def _work(plan: Plan, profile: Profile | None) -> tuple[Work, ...]:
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
