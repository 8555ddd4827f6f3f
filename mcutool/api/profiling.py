"""Finds where an inference spends its time."""

from typing import Unpack

from mcutool.device.connection import choose_place
from mcutool.device.target import Target
from mcutool.frontend.model import Model, as_model, graph_of
from mcutool.options.device import DeviceOptions, Where
from mcutool.options.preprocessing import AUTOMATIC, Preprocessing
from mcutool.options.settings import DEFAULTS, Settings
from mcutool.reports.profile import Profile, profile_plan
from mcutool.samples.data import Data
from mcutool.support.errors import BoardError, UsageError
from mcutool.support.outputs import StrPath


def profile(
    model: Model | StrPath,
    *,
    board: StrPath,
    on: Where | None = None,
    inputs: Data | None = None,
    preprocessing: Preprocessing = AUTOMATIC,
    settings: Settings = DEFAULTS,
    **device: Unpack[DeviceOptions],
) -> Profile:
    """Counts the work of each layer, in the firmware that `build` makes.

    It runs the first sample of `inputs`, or else a seeded random one.
    """
    if on in ("sim", "host"):
        raise UsageError(
            f"--on {on} does not run the board's code, so it cannot be profiled.",
            "Use --on emulator or --on board, or leave it out.",
        )
    model = as_model(model, settings)
    target = Target.of(choose_place(board, on, device), board, device)
    assert target.board is not None
    if target.on == "sim":
        raise BoardError(
            f"No {target.board.name} board is attached, and it has no emulator.",
            "Plug it in, or name its serial port with --port.",
        )
    plan = target.compile(graph_of(model), settings)
    return profile_plan(model, target, plan, settings, inputs, preprocessing)
