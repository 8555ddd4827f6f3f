"""The steps of `test`: choose samples, run and compare them, and save one that fails."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mcutool.backend.plan import Plan
from mcutool.device.connection import open_device
from mcutool.device.harness import Device
from mcutool.device.runtime import run_samples
from mcutool.device.target import Target
from mcutool.device.testing.comparison import DeviceComparison
from mcutool.device.testing.layerwise import coverage
from mcutool.device.testing.mismatches import compare_outputs
from mcutool.device.testing.verdict import Verdict
from mcutool.ir.graph import Array, Graph
from mcutool.samples.arrays import inputs_npz_bytes
from mcutool.samples.collection import Samples
from mcutool.sim.stimulus import extreme_samples, lively_samples
from mcutool.support.errors import UsageError
from mcutool.support.outputs import Kind, write_file

_log = logging.getLogger("mcutool")


def generate_samples(plan: Plan, count: int, seed: int) -> Samples:
    """`count` random ones, and then extreme ones."""
    random = np.random.default_rng(seed)
    made = lively_samples(plan, count, random) + extreme_samples(plan, random)
    return Samples(tuple(map(np.stack, zip(*made, strict=True))), count_without_arrays=len(made))


@dataclass(frozen=True)
class Update:
    """A retrained model, to send to the firmware once that has passed with its own weights."""

    name: str
    plan: Plan
    blob: bytes
    samples: Samples


def run_test(
    verdict: Verdict,
    graph: Graph,
    target: Target,
    plan: Plan,
    samples: Samples,
    expected: Samples | None,
    updates: Sequence[Update] = (),
) -> Verdict:
    """Adds to `verdict` how the target's results compare with the simulator's and `expected`."""
    outputs: Sequence[tuple[Array, ...] | None]
    if target.on == "sim":
        outputs = list(zip(*run_samples(target, plan, samples), strict=True))
    else:
        slot_bytes = max((len(each.blob) for each in updates), default=0)
        with open_device(replace(target, slot_bytes=slot_bytes), plan) as device:
            own, outputs = _examine(verdict, graph, device, target, plan, samples)
            sent = tuple(_update(verdict, device, target, each) for each in updates)
        verdict = replace(own, updates=sent)
    mismatches, ports = list(verdict.mismatches), plan.program.outputs
    if expected is not None:
        verdict = replace(verdict, references=(*verdict.references, "expected"))
        for number, have in enumerate(outputs):
            if have is not None:
                want = expected[number]
                mismatches += compare_outputs(ports, have, want, number, "output", "expected")
    return replace(verdict, mismatches=tuple(sorted(mismatches, key=lambda each: each.sample)))


def _update(blank: Verdict, device: Device, target: Target, update: Update) -> Verdict:
    assert update.plan.derivation is not None
    device.load_weights(update.blob)
    blank, graph = replace(blank, model=update.name), update.plan.derivation.graph
    return _examine(blank, graph, device, target, update.plan, update.samples, is_update=True)[0]


def _examine(
    verdict: Verdict,
    graph: Graph,
    device: Device,
    target: Target,
    plan: Plan,
    samples: Samples,
    is_update: bool = False,
) -> tuple[Verdict, list[tuple[Array, ...] | None]]:
    """Adds what a device shows to `verdict`, and gives the device's outputs."""
    comparison = DeviceComparison(device, target, plan, samples.starts)
    outputs = [comparison.compare(n, samples[n]) for n in range(len(samples))]
    comparison.run_ordinary_invoke(is_update)
    compared, hidden = coverage(graph, plan, comparison.layers_run)
    return replace(
        verdict,
        samples=len(samples),
        references=("simulator",),
        mismatches=tuple(comparison.mismatches),
        compared_layers=compared,
        hidden_layers=hidden,
        timing=comparison.timing,
        stack_bytes=comparison.stack_bytes,
        stack_bound_bytes=comparison.stack_bound_bytes,
        has_mailbox=target.is_through_probe,
        clock_hz=device.clock_hz if target.on == "board" else None,
    ), outputs


def save_input(folder: Path, name: str, plan: Plan, samples: Samples, failed: int) -> str | None:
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
