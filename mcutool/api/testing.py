"""Compares a device with the simulator."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from mcutool.backend.plan import Plan
from mcutool.device.connection import choose_place, open_device
from mcutool.device.target import Target
from mcutool.device.testing.comparison import Examination
from mcutool.device.testing.layerwise import coverage
from mcutool.device.testing.mismatches import compare_outputs
from mcutool.device.testing.verdict import Verdict
from mcutool.frontend.model import Model, as_model, graph_of
from mcutool.ir.graph import Array, Graph
from mcutool.options.places import Where
from mcutool.options.preprocessing import AUTOMATIC, Preprocessing
from mcutool.options.settings import DEFAULTS, Settings
from mcutool.samples.arrays import inputs_npz_bytes
from mcutool.samples.data import Data, explaining_random_inputs, gather_inputs
from mcutool.samples.expectations import expected_outputs
from mcutool.samples.reader import Samples
from mcutool.sim.executor import Executor
from mcutool.sim.stimulus import extreme_samples, lively_samples
from mcutool.support.errors import UsageError
from mcutool.support.outputs import Kind, StrPath, write_file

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
    samples: int = 3,
    seed: int = 0,
    save_to: StrPath | None = None,
    port: str | None = None,
    probe: str | None = None,
    flash: bool = True,
    recover: bool = False,
    baud: int | None = None,
    cc: str | None = None,
    settings: Settings = DEFAULTS,
) -> Verdict:
    """Builds the firmware, runs samples on it, and compares every layer with the simulator's.

    Without `inputs`, it makes `samples` random ones from `seed`, and up to three extreme ones.
    The input of the first mismatch is saved in the folder `save_to`, if that is given.
    With `flash=False` nothing is built, and `cpu` may stand in for `board`.
    """
    if samples < 1 or seed < 0:
        raise UsageError("The sample count or seed is too low.", "Give 1 or more, and 0 or more.")
    if expect is not None and inputs is None:
        raise UsageError("Expected outputs need the inputs that give them.", "Add --input.")
    if board is None and cpu is None:
        raise UsageError(
            "A test needs to know which board.",
            "Add --board, such as nrf52, or --cpu for firmware of your own.",
        )
    target = Target.of(
        choose_place(board, on, port, probe) if board else on or "board",
        board,
        port,
        cc,
        probe=probe,
        flash=flash,
        recover=recover,
        cpu=cpu,
        baud=baud,
    )
    model = as_model(model)
    graph = graph_of(model)
    plan = target.compile(graph, settings)
    ports = plan.program.outputs
    with explaining_random_inputs(inputs is None):
        given = _gather(graph, plan, inputs, preprocessing, samples, seed)
        expected = (
            None
            if expect is None
            else expected_outputs(expect, ports, given, preprocessing, real=False)
        )
        name = target.board.name if target.board else str(cpu)
        verdict = Verdict(model.name, target.on, name, len(given), references=(), mismatches=())
        if target.on == "sim":
            outputs: Sequence[tuple[Array, ...] | None] = _simulate(plan, given)
        else:
            verdict, outputs = _examine(verdict, graph, target, plan, given)

    mismatches = list(verdict.mismatches)
    if expected is not None:
        verdict = replace(verdict, references=(*verdict.references, "expected"))
        for number, have in enumerate(outputs):
            if have is not None:
                want = expected[number]
                mismatches += compare_outputs(ports, have, want, number, "output", "expected")
    mismatches.sort(key=lambda mismatch: mismatch.sample)
    saved = None
    if mismatches and save_to is not None:
        saved = _save_input(Path(save_to), model.name, plan, given, mismatches[0].sample)
    return replace(verdict, mismatches=tuple(mismatches), saved_input=saved)


# Keeps pytest from collecting this from a user's test module that imports it.
test.__test__ = False  # type: ignore[attr-defined]


def _gather(
    graph: Graph, plan: Plan, inputs: Data | None, options: Preprocessing, count: int, seed: int
) -> Samples:
    if inputs is not None:
        return gather_inputs(inputs, graph, plan.program.input_tensors, options)
    random = np.random.default_rng(seed)
    made = lively_samples(plan, count, random) + extreme_samples(plan, random)
    return Samples(tuple(map(np.stack, zip(*made, strict=True))), count_without_arrays=len(made))


def _simulate(plan: Plan, samples: Samples) -> list[tuple[Array, ...]]:
    executor, outputs = Executor(plan), []
    for number in range(len(samples)):
        if number in samples.starts:
            executor.reset()
        outputs.append(executor.invoke(samples[number]))
    return outputs


def _examine(
    verdict: Verdict, graph: Graph, target: Target, plan: Plan, samples: Samples
) -> tuple[Verdict, list[tuple[Array, ...] | None]]:
    """Adds what a device shows to `verdict`, and gives the device's outputs."""
    with open_device(target, plan) as device:
        examination = Examination(device, target, plan, samples.starts)
        outputs = [examination.follow(n, samples[n]) for n in range(len(samples))]
        examination.run_ordinary_invoke()
    compared, hidden = coverage(graph, plan, examination.layers_run)
    return replace(
        verdict,
        references=("simulator",),
        mismatches=tuple(examination.mismatches),
        compared_layers=compared,
        hidden_layers=hidden,
        timing=examination.timing,
        stack_bytes=examination.stack_bytes,
        stack_bound_bytes=examination.stack_bound_bytes,
    ), outputs


def _save_input(folder: Path, name: str, plan: Plan, samples: Samples, failed: int) -> str | None:
    """Saves a sample, and those before it in its file if there is state. A failure only warns."""
    if not plan.program.inputs:
        return None
    first = max(n for n in samples.starts if n <= failed) if plan.state_bytes else failed
    arrays = [array[first : failed + 1] for array in samples.arrays]
    # Named by its content, so that it replaces nothing else, not even this test's own input.
    mark = hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()[:8]
    path = folder / f"{name}-mismatch-{mark}.npz"
    try:
        write_file(
            path,
            inputs_npz_bytes(arrays, [port.tensor for port in plan.program.inputs]),
            Kind.ARRAYS,
        )
    except UsageError as error:
        _log.warning(f"The input was not saved. {error.cause}")
        return None
    return str(path)
