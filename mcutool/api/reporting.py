"""Writes a model's graph, memory plan and costs as one HTML file."""

from pathlib import Path

from mcutool.api.sources import files_read
from mcutool.backend.compiler import plan_to_fit
from mcutool.backend.fit import find_misfit
from mcutool.codegen.generate import generate_library
from mcutool.codegen.runner import FIRMWARE_NAME
from mcutool.device.target import Target
from mcutool.device.toolchain.firmware import link_firmware
from mcutool.frontend.model import Model, as_model, graph_of
from mcutool.options.settings import DEFAULTS, Settings
from mcutool.reports.inspection import inspect_graph
from mcutool.reports.page.facts import Facts, Report, layers_by_origin
from mcutool.reports.page.render import render_page
from mcutool.reports.profiling import profile_plan
from mcutool.support.errors import McutoolError
from mcutool.support.outputs import Kind, StrPath, protect, require_writable, write_file
from mcutool.targets.selection import board_or_target


def report(
    model: Model | StrPath,
    output: StrPath,
    *,
    board: StrPath | None = None,
    target: str | None = None,
    cc: str | None = None,
    settings: Settings = DEFAULTS,
) -> Report:
    """Writes a page that works offline, even for a model that does not fit. Touches no hardware."""
    loaded, model = board_or_target(board, target), as_model(model, settings)
    protect(files_read(model, board, settings), Path(output))
    require_writable(Path(output), Kind.REPORT)
    graph = graph_of(model)
    fit = plan_to_fit(graph, loaded.cpu, loaded, settings)
    plan = fit.plan if fit.misfit else fit.accept()
    library = generate_library(plan, FIRMWARE_NAME)
    firmware = link_firmware(library, loaded, cc)
    misfit = fit.misfit or find_misfit(firmware.footprint, loaded, plan)

    profile, uncounted = None, None
    if misfit:
        uncounted = "The model does not fit, so it was not run."
    elif not loaded.emulator:
        uncounted = f"The {loaded.name} has no emulator. Attach one and run mcutool profile."
    else:
        try:
            profile = profile_plan(model, Target("emulator", loaded, cc=cc), plan, settings)
        except McutoolError as error:
            uncounted = f"{error.cause} {error.remedy}"

    inspection = inspect_graph(graph, settings)
    facts = Facts(
        model=model.name,
        board=loaded,
        settings=settings,
        graph=graph,
        input_shapes=tuple(tensor.shape for tensor in inspection.inputs),
        layers=layers_by_origin(graph, inspection),
        plan=plan,
        firmware=firmware,
        constant_bytes=library.constant_bytes,
        misfit=misfit,
        profile=profile,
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
