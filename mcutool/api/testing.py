"""Compares a device with the simulator, or finds where its time goes."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from mcutool.backend.plan import Plan
from mcutool.codegen.generate import generate_library
from mcutool.codegen.packing import plan_update
from mcutool.codegen.runner import FIRMWARE_NAME
from mcutool.device.connection import choose_place
from mcutool.device.target import Target
from mcutool.device.testing.procedure import Update, generate_samples, run_test, save_input
from mcutool.device.testing.verdict import Verdict
from mcutool.frontend.model import Model, as_model, graph_of, settings_to_record
from mcutool.ir.graph import Graph
from mcutool.options.checks import require_list
from mcutool.options.device import DeviceOptions, Where
from mcutool.options.preprocessing import AUTOMATIC, Preprocessing
from mcutool.options.settings import DEFAULTS, Settings
from mcutool.options.sizes import parse_size
from mcutool.reports.profile import Profile, with_limits
from mcutool.reports.profiling import profile_plan
from mcutool.samples.collection import Samples
from mcutool.samples.data import Data, explaining_random_inputs, gather_inputs
from mcutool.samples.expectations import expected_outputs
from mcutool.support.errors import BoardError, UsageError
from mcutool.support.outputs import StrPath

_SAMPLES, _SEED = 3, 0

_log = logging.getLogger("mcutool")


def test(
    model: Model | StrPath,
    *,
    board: StrPath | None = None,
    cpu: str | None = None,
    on: Where | None = None,
    inputs: Data | None = None,
    preprocessing: Preprocessing = AUTOMATIC,
    expect: Data | None = None,
    update: Sequence[Model | StrPath] = (),
    samples: int = _SAMPLES,
    seed: int = _SEED,
    save_to: StrPath | None = None,
    baud: int | None = None,
    settings: Settings = DEFAULTS,
    **device: Unpack[DeviceOptions],
) -> Verdict:
    """Builds the firmware, runs samples on it, and compares every layer with the simulator's.

    Without `inputs`, it makes `samples` random ones from `seed`, and up to three extreme ones.
    The input of the first mismatch is saved in the folder `save_to`, if that is given.
    With `flash=False` nothing is built, and `cpu` may stand in for `board`.
    The weights of each model in `update` are then sent to the running firmware, and tested alike.
    """
    if samples < 1 or seed < 0:
        raise UsageError("The sample count or seed is too low.", "Give 1 or more, and 0 or more.")
    if expect is not None and inputs is None:
        raise UsageError("Expected outputs need the inputs that give them.", "Add --input.")
    if inputs is not None and (samples, seed) != (_SAMPLES, _SEED):
        _log.warning("--samples and --seed are ignored, since --input gives the samples.")
    _warn_of_unused(preprocessing, inputs)
    target = _choose_target("A test", on, board, device, cpu, baud)
    require_list("update", update)
    if update and target.on == "sim":
        raise UsageError(
            "The simulator has no firmware to update.", "Add --on host or --on emulator."
        )
    settings = replace(settings, updatable=True) if update else settings
    model = as_model(model, settings)
    settings = settings_to_record(model, settings)
    graph = graph_of(model)
    plan = target.compile(graph, settings)
    ports = plan.program.outputs

    def samples_for(graph: Graph, plan: Plan) -> Samples:
        if inputs is None:
            return generate_samples(plan, samples, seed)
        return gather_inputs(inputs, graph, plan.program.input_tensors, preprocessing, (), settings)

    with explaining_random_inputs(inputs is None):
        given, expected, updates = samples_for(graph, plan), None, []
        layout = generate_library(plan, FIRMWARE_NAME).layout if update else None
        for each in (as_model(each, settings) for each in update):
            assert layout is not None
            new, blob = plan_update(graph_of(each), each.name, layout, settings)
            updates.append(Update(each.name, new, blob, samples_for(graph_of(each), new)))
        if expect is not None:
            expected = expected_outputs(expect, ports, given, preprocessing, real=False)
        verdict = Verdict(
            model.name,
            target.on,
            target.name,
            len(given),
            references=(),
            mismatches=(),
            port=target.port,
        )
        verdict = run_test(verdict, graph, target, plan, given, expected, updates)
    if verdict.mismatches and save_to is not None:
        saved = save_input(Path(save_to), model.name, plan, given, verdict.mismatches[0].sample)
        return replace(verdict, saved_input=saved)
    return verdict


# Keeps pytest from collecting this from a user's test module that imports it.
test.__test__ = False  # type: ignore[attr-defined]


def profile(
    model: Model | StrPath,
    *,
    board: StrPath | None = None,
    cpu: str | None = None,
    on: Where | None = None,
    max_ms: float | None = None,
    max_ram: int | str | None = None,
    max_flash: int | str | None = None,
    inputs: Data | None = None,
    preprocessing: Preprocessing = AUTOMATIC,
    baud: int | None = None,
    clock_hz: int | None = None,
    settings: Settings = DEFAULTS,
    **device: Unpack[DeviceOptions],
) -> Profile:
    """Gives the time, RAM and flash of the firmware that `build` makes, and each layer's work.

    It runs the first sample of `inputs`, or else a seeded random one. The result is false if it
    exceeds `max_ms`, `max_ram` or `max_flash`. Sizes are bytes, or text such as "32K".
    With `cpu` in place of `board`, it counts cycles in firmware of your own, whose size it cannot
    know. `clock_hz` then turns those into time.
    """
    ram, flash = (None if each is None else parse_size(each) for each in (max_ram, max_flash))
    if max_ms is not None and not 0 < max_ms < math.inf:
        raise UsageError(f"A limit of {max_ms} ms is out of range.", "Give a time above 0.")
    if on in ("sim", "host"):
        raise UsageError(
            f"--on {on} does not run the board's code, so it cannot be profiled.",
            "Use --on emulator or --on board, or leave it out.",
        )
    _warn_of_unused(preprocessing, inputs)
    model = as_model(model, settings)
    target = _choose_target("A profile", on, board, device, cpu, baud)
    _check_can_judge(target, clock_hz, max_ms, ram is not None or flash is not None)
    if target.on == "sim":
        raise BoardError(
            f"No {target.name} board is attached, and it has no emulator.",
            "Plug it in, or name its serial port with --port.",
        )
    plan = target.compile(graph_of(model), settings)
    result = profile_plan(model, target, plan, settings, inputs, preprocessing, clock_hz)
    if max_ms is not None and result.cycles is None:
        raise UsageError(
            f"The emulated {result.board} counts instructions, so --max-ms cannot be checked.",
            "Attach the board, or use an nRF52, whose cycles are modelled.",
        )
    if max_ms is not None and result.milliseconds is None:
        raise BoardError(
            f"The clock of the {result.board} could not be timed, so --max-ms cannot be checked.",
            "Try again, with the probe on this computer's own USB port.",
        )
    return with_limits(result, max_ms, ram, flash, settings.max_slice)


def _warn_of_unused(preprocessing: Preprocessing, inputs: Data | None) -> None:
    for name, usual in vars(AUTOMATIC).items() if inputs is None else ():
        if getattr(preprocessing, name) != usual:
            _log.warning(f"--{name.replace('_', '-')} is ignored, since the samples are random.")


def _choose_target(
    job: str,
    on: Where | None,
    board: StrPath | None,
    device: DeviceOptions,
    cpu: str | None,
    baud: int | None,
) -> Target:
    if board is None and cpu is None and device.get("target") is None:
        raise UsageError(
            f"{job} needs to know which board.",
            "Add --board, such as nrf52, --target for a chip on a debug probe, "
            "or --cpu for firmware of your own.",
        )
    on = choose_place(board, on, device) if board else on or "board"
    return Target.of(on, board, device, cpu, baud)


def _check_can_judge(
    target: Target, clock_hz: int | None, max_ms: float | None, limits_memory: bool
) -> None:
    if clock_hz is not None and (target.board or clock_hz <= 0):
        raise UsageError(
            "--clock-hz is the clock of firmware of your own.", "Give a positive rate, with --cpu."
        )
    if target.board is None and max_ms is not None and clock_hz is None:
        raise UsageError(
            "mcutool does not know your firmware's clock, so --max-ms cannot be checked.",
            "Add --clock-hz.",
        )
    if target.board is None and limits_memory:
        raise UsageError(
            "mcutool did not link your firmware, so --max-ram and --max-flash cannot be checked.",
            "Leave them out. --ram-budget bounds the model's own RAM.",
        )
