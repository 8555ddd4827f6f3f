"""Writes a model's whole firmware, and reports what it takes."""

from pathlib import Path

from mcutool.api.sources import files_read
from mcutool.codegen.generate import generate_library
from mcutool.codegen.runner import FIRMWARE_NAME
from mcutool.device.toolchain.firmware import build_firmware
from mcutool.frontend.model import Model, as_model, graph_of
from mcutool.options.settings import DEFAULTS, Settings
from mcutool.options.training import Training
from mcutool.reports.build import BuildReport, describe_build
from mcutool.reports.training_cost import plan_with_cost
from mcutool.support.folders import write_folder
from mcutool.support.outputs import StrPath
from mcutool.targets.board import load_board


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
    target, model = load_board(board), as_model(model, settings)
    plan, cost = plan_with_cost(graph_of(model), training, target.cpu, target, settings)
    library = generate_library(plan, FIRMWARE_NAME)
    firmware = build_firmware(library, target, cc, plan)
    report = describe_build(model.name, plan, library, firmware, cost)
    files = {**firmware.files, "report.json": f"{report.to_json()}\n".encode()}
    write_folder(Path(output), files, files_read(model, board, settings), keys=["firmware.elf"])
    return report
