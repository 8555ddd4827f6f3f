"""Writes a model's C library, or its whole firmware."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from mcutool.api.fitting import (
    FIRMWARE_NAME,
    explaining_flash_overflow,
    plan_for_board,
    served_model,
)
from mcutool.api.model import Model, StrPath, as_model, graph_of
from mcutool.board import load_board
from mcutool.codegen.generate import generate_library
from mcutool.codegen.naming import name_from
from mcutool.compiler import compile_graph
from mcutool.cpu import find_cpu
from mcutool.errors import UsageError
from mcutool.graph import Origin
from mcutool.outputs import write_folder
from mcutool.settings import DEFAULTS, Settings
from mcutool.toolchain import build_firmware
from mcutool.toolchain.sources import portable_runner

_REPORT_FORMAT = 1


@dataclass(frozen=True)
class Generated:
    """What `generate` wrote."""

    name: str
    """The prefix of the C API."""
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

    def to_json(self) -> str:
        return json.dumps({"format": _REPORT_FORMAT, **asdict(self)}, indent=2)


def generate(
    model: Model | StrPath,
    output: StrPath,
    *,
    cpu: str | None = None,
    board: StrPath | None = None,
    name: str | None = None,
    runner: bool = False,
    settings: Settings = DEFAULTS,
) -> Generated:
    """Writes a self-contained C library for a CPU, or for a board's CPU. Needs no compiler.

    With `runner`, it adds the files that let `test` reach the library in firmware of your own.
    """
    if board is not None and cpu is None:
        model, target = as_model(model), load_board(board)
        core, plan = target.cpu, plan_for_board(graph_of(model), target, settings)
    elif cpu is not None and board is None:
        model, core = as_model(model), find_cpu(cpu)
        plan = compile_graph(graph_of(model), core, settings)
    else:
        raise UsageError(
            "A library is generated for either a CPU or a board.",
            "Give one of --cpu (such as cortex-m4 or generic) and --board (such as nrf52).",
        )
    library = generate_library(plan, name_from(model.name) if name is None else name)
    files = {path: text.encode() for path, text in library.files.items()}
    if runner:
        files |= portable_runner(library, served_model(plan))
    write_folder(Path(output), files)
    return Generated(
        library.name,
        core.name,
        tuple(files),
        plan.arena_bytes,
        plan.state_bytes,
        library.constant_bytes,
        plan.lower_bound,
        plan.peak_layers,
    )


def build(
    model: Model | StrPath,
    output: StrPath,
    *,
    board: StrPath,
    cc: str | None = None,
    settings: Settings = DEFAULTS,
) -> BuildReport:
    """Writes the sources, the firmware image and report.json."""
    target, model = load_board(board), as_model(model)
    plan = plan_for_board(graph_of(model), target, settings)
    library = generate_library(plan, FIRMWARE_NAME)
    with explaining_flash_overflow(graph_of(model), target, cc, settings):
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
    )
    write_folder(Path(output), {**firmware.files, "report.json": f"{report.to_json()}\n".encode()})
    return report
