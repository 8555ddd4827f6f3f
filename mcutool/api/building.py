"""Writes a model's whole firmware, and reports what it takes."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from mcutool.api.sources import files_read
from mcutool.backend.trainable import TrainingCost, plan_with_cost
from mcutool.codegen.generate import generate_library
from mcutool.codegen.runner import FIRMWARE_NAME
from mcutool.device.toolchain.firmware import build_firmware
from mcutool.frontend.model import Model, as_model, graph_of
from mcutool.ir.graph import Origin
from mcutool.options.settings import DEFAULTS, Settings
from mcutool.options.training import Training
from mcutool.support.folders import write_folder
from mcutool.support.outputs import StrPath
from mcutool.targets.board import load_board

_REPORT_FORMAT = 1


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
    """An upper bound for the invoke function alone. None if the code shows no bound;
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
    firmware = build_firmware(library, target, cc, plan)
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
    write_folder(Path(output), files, files_read(model, board, settings), keys=["firmware.elf"])
    return report
