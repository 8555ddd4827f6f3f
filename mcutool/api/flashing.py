"""Puts a model's firmware on a board."""

from mcutool.backend.compiler import plan_to_fit
from mcutool.device.flashing import find_flasher
from mcutool.device.toolchain.firmware import firmware_for
from mcutool.frontend.model import Model, graph_of
from mcutool.options.settings import DEFAULTS, Settings
from mcutool.reports.build import Flashed
from mcutool.support.errors import UsageError
from mcutool.support.outputs import StrPath
from mcutool.targets.board import load_board


def flash(
    model: Model | StrPath,
    *,
    board: StrPath,
    probe: str | None = None,
    recover: bool = False,
    cc: str | None = None,
    settings: Settings = DEFAULTS,
) -> Flashed:
    """Builds the firmware, programs it, reads it back and resets the board.

    `probe` is all or part of a probe's id. `recover` permits erasing all of a locked chip.
    """
    target, graph = load_board(board), graph_of(model, settings)
    if target.programming is None:
        raise UsageError(
            f"The board.toml of {target.name} has no [programming] table, so it cannot be flashed.",
            "Add one, or write firmware.hex from `mcutool build` with the board's own tool.",
        )
    plan = plan_to_fit(graph, target.cpu, target, settings).accept()
    chosen = find_flasher(target, probe)
    assert chosen is not None
    firmware = firmware_for(plan, target, cc)
    programmed = chosen.program(target, firmware.image, recover)
    return Flashed(
        board=target.name,
        chip=programmed.chip,
        probe=chosen.id,
        ports=chosen.ports,
        build_id=firmware.build_id,
        address=target.image_origin,
        flash_bytes=len(firmware.image),
        recovered=programmed.recovered,
    )
