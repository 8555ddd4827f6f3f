"""Builds a model's whole firmware, for a folder or for a board's flash."""

from pathlib import Path

from mcutool.api.sources import files_read
from mcutool.backend.compiler import plan_to_fit
from mcutool.codegen.generate import generate_library
from mcutool.codegen.runner import FIRMWARE_NAME
from mcutool.device.flashing import Erasing, choose_probe, drive
from mcutool.device.harness import Timeouts, open_port
from mcutool.device.toolchain.firmware import Firmware, build_firmware, firmware_for
from mcutool.frontend.model import Model, as_model, graph_of, settings_to_record
from mcutool.options.settings import DEFAULTS, Settings
from mcutool.options.training import Training
from mcutool.reports.build import BuildReport, Flashed, describe_build
from mcutool.reports.training_cost import plan_with_cost
from mcutool.support.errors import UsageError
from mcutool.support.folders import write_folder
from mcutool.support.outputs import StrPath
from mcutool.targets.selection import board_or_target


def build(
    model: Model | StrPath,
    output: StrPath,
    *,
    board: StrPath | None = None,
    target: str | None = None,
    cc: str | None = None,
    settings: Settings = DEFAULTS,
    training: Training | None = None,
) -> BuildReport:
    """Writes the sources, the firmware image and report.json."""
    loaded, model = board_or_target(board, target), as_model(model, settings)
    settings = settings_to_record(model, settings)
    plan, cost = plan_with_cost(graph_of(model), training, loaded.cpu, loaded, settings)
    library = generate_library(plan, FIRMWARE_NAME)
    firmware = build_firmware(library, loaded, cc, plan)
    report = describe_build(model.name, plan, library, firmware, cost)
    files = {**firmware.files, "report.json": f"{report.to_json()}\n".encode()}
    write_folder(Path(output), files, files_read(model, board, settings), keys=["firmware.elf"])
    return report


def flash(
    model: Model | StrPath,
    *,
    board: StrPath | None = None,
    target: str | None = None,
    probe: str | None = None,
    recover: bool = False,
    overwrite_bootloader: bool = False,
    cc: str | None = None,
    settings: Settings = DEFAULTS,
) -> Flashed:
    """Builds the firmware, programs it, reads it back and resets the board.

    `probe` is all or part of a probe's id. `recover` permits erasing all of a locked chip, and
    `overwrite_bootloader` writing over a bootloader or a radio stack. A Pico is flashed through
    its drive, with no probe, which replaces even a bootloader: the drive cannot show one.
    """
    loaded, graph = board_or_target(board, target), graph_of(model, settings)
    if loaded.has_drive:
        drive.refuse_probe_options(loaded, probe, recover)
        plan = plan_to_fit(graph, loaded.cpu, loaded, settings).accept()
        return _flash_drive(firmware_for(plan, loaded, cc))
    if loaded.programming is None:
        raise UsageError(
            f"The board.toml of {loaded.name} has no [programming] table, so it cannot be flashed.",
            "Write firmware.hex from `mcutool build` with the board's own tool. "
            "For a Cortex-M, you may add that table instead.",
        )
    plan = plan_to_fit(graph, loaded.cpu, loaded, settings).accept()
    chosen = choose_probe(loaded, probe)
    firmware = firmware_for(plan, loaded, cc)
    programmed = chosen.program(loaded, firmware.image, Erasing(recover, overwrite_bootloader))
    clock_hz = None
    if loaded.has_mailbox:
        with chosen.open_mailbox(firmware, loaded, Timeouts(), recover) as device:
            clock_hz = device.clock_hz
    return Flashed(
        board=loaded.name,
        chip=programmed.chip,
        probe=chosen.id,
        ports=() if loaded.has_mailbox else chosen.ports,
        build_id=firmware.build_id,
        address=loaded.image_origin,
        flash_bytes=len(firmware.image),
        recovered=programmed.recovered,
        has_mailbox=loaded.has_mailbox,
        clock_hz=clock_hz,
    )


def _flash_drive(firmware: Firmware) -> Flashed:
    """A drive cannot be read back, so the running image is asked for its build id."""
    board, copied = firmware.board, drive.copy_to_drive(firmware)
    with open_port(firmware, copied.ports[0]):
        return Flashed(
            board=board.name,
            chip=board.chip,
            probe="",
            ports=copied.ports,
            build_id=firmware.build_id,
            address=board.image_origin,
            flash_bytes=len(firmware.image),
            recovered=False,
            drive=str(copied.drive),
        )
