"""Writes a model's C library, or its whole firmware."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from mcutool.api.fitting import (
    FIRMWARE_NAME,
    cpu_or_board,
    explaining_flash_overflow,
    served_model,
)
from mcutool.api.model import Model, StrPath, as_model, graph_of
from mcutool.api.sources import files_read
from mcutool.api.trainable import TrainingCost, plan_with_cost
from mcutool.board import Board, load_board
from mcutool.codegen.generate import generate_bundle, generate_library
from mcutool.codegen.naming import check_names, name_from
from mcutool.cpu import Cpu
from mcutool.errors import DoesNotFitError, UsageError
from mcutool.folders import write_folder
from mcutool.graph import Origin
from mcutool.plan import Plan
from mcutool.plugins.binding import names_external_layers
from mcutool.projects import Format
from mcutool.projects.layouts import always_has_runners, lay_out
from mcutool.settings import DEFAULTS, Settings
from mcutool.toolchain import build_firmware
from mcutool.toolchain.sources import portable_runner
from mcutool.training.options import Training

_REPORT_FORMAT = 1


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


@dataclass(frozen=True)
class BuildReport:
    """What report.json holds. RAM and flash include the test runner."""

    model: str
    board: str
    compiler: str
    build_id: str
    arena_bytes: int
    arena_lower_bound: int
    peak_layers: tuple[Origin, ...]
    """Both as in `Generated`."""
    state_bytes: int
    static_bytes: int
    """All other variables: the model's handle, the arena's guards, and any external buffers."""
    stack_bytes: int
    """An upper bound for the whole firmware, exceptions included. The image reserves just this."""
    inference_stack_bytes: int | None
    """An upper bound for the invoke function alone. None if the compiler's code shows no bound;
    `stack_bytes` is then the board's allowance."""
    ram_bytes: int
    """The sum of arena, state, statics and stack."""
    board_ram_bytes: int
    constant_bytes: int
    flash_bytes: int
    board_flash_bytes: int
    """Less any application offset."""
    training: TrainingCost | None = None

    def to_json(self) -> str:
        return json.dumps({"format": _REPORT_FORMAT, **asdict(self)}, indent=2)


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
        _check_fit_together(list(plans.values()), target)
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
    write_folder(Path(output), files, sources)
    parts = tuple(
        GeneratedModel(each.name, each.arena_bytes, plan.state_bytes, each.constant_bytes, cost)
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


def _check_fit_together(plans: Sequence[Plan], board: Board) -> None:
    """Each fits alone, but all keep their state at once."""
    arena, state = max(p.arena_bytes for p in plans), sum(p.state_bytes for p in plans)
    if arena + state + board.stack_bytes > board.ram.size:
        raise DoesNotFitError(
            f"The models do not fit {board.name} together: they need {arena:,} bytes of arena, "
            f"{state:,} of state and {board.stack_bytes:,} of stack, "
            f"and the board has {board.ram.size:,} bytes of RAM.",
            "Try --optimize ram, or a board with more RAM.",
        )


def build(
    model: Model | StrPath,
    output: StrPath,
    *,
    board: StrPath,
    cc: str | None = None,
    settings: Settings = DEFAULTS,
    training: Training | None = None,
) -> BuildReport:
    """Writes the sources, the firmware image and report.json."""
    target, model = load_board(board), as_model(model)
    plan, cost = plan_with_cost(graph_of(model), training, target.cpu, target, settings)
    library = generate_library(plan, FIRMWARE_NAME)
    # What fits at another setting is found for inference alone, so it says nothing of training.
    with explaining_flash_overflow(graph_of(model), None if training else target, cc, settings):
        firmware = build_firmware(library, target, cc)
    report = BuildReport(
        model=model.name,
        board=target.name,
        compiler=firmware.compiler,
        build_id=firmware.build_id,
        arena_bytes=library.arena_bytes,
        arena_lower_bound=plan.lower_bound,
        peak_layers=plan.peak_layers,
        state_bytes=plan.state_bytes,
        static_bytes=firmware.ram_bytes - firmware.stack_bytes - plan.ram_bytes,
        stack_bytes=firmware.stack_bytes,
        inference_stack_bytes=firmware.inference_stack_bytes,
        ram_bytes=firmware.ram_bytes,
        board_ram_bytes=target.ram.size,
        constant_bytes=library.constant_bytes,
        flash_bytes=firmware.flash_bytes,
        board_flash_bytes=target.image_room,
        training=cost,
    )
    files = {**firmware.files, "report.json": f"{report.to_json()}\n".encode()}
    write_folder(Path(output), files, files_read(model, board, settings))
    return report
