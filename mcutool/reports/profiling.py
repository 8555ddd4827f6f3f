"""Runs one inference, and shares its work out among the model's layers."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from mcutool.backend.plan import Plan
from mcutool.codegen.table import Table
from mcutool.device.readings import take_readings
from mcutool.device.target import Target
from mcutool.device.toolchain.firmware import firmware_for
from mcutool.frontend.model import Model, graph_of
from mcutool.ir.graph import Array, Origin
from mcutool.ir.program import Boundary
from mcutool.options.preprocessing import AUTOMATIC, Preprocessing
from mcutool.options.settings import Settings
from mcutool.reports.inspection import inspect_graph
from mcutool.reports.profile import LayerProfile, Profile
from mcutool.reports.steps import explain_plain, kernel_names, steps_by_layer
from mcutool.samples.data import Data, explaining_random_inputs, gather_inputs
from mcutool.sim.executor import Executor
from mcutool.sim.stimulus import Noise


def profile_plan(
    model: Model,
    target: Target,
    plan: Plan,
    settings: Settings,
    inputs: Data | None = None,
    preprocessing: Preprocessing = AUTOMATIC,
    clock_hz: int | None = None,
) -> Profile:
    """`clock_hz` is that of the user's own firmware."""
    cpu, board = target.planned_for()
    program, entries = plan.program, Table.of(plan.program).entries
    if inputs is None:
        random = np.random.default_rng(0)
        sample = tuple(Noise().draw(p.tensor, random) for p in program.inputs)
    else:
        sample = gather_inputs(
            inputs, graph_of(model), program.input_tensors, preprocessing, (), settings
        )[0]

    with explaining_random_inputs(inputs is None):
        runs = _count_runs(plan, sample)
    unclaimed_macs = {o: macs * runs[o] for o, macs in _macs(model, runs, settings).items()}
    firmware = firmware_for(plan, board, target.cc) if board else None
    readings = take_readings(target, plan, firmware, [values.tobytes() for values in sample])
    clock_hz = readings.clock_hz or (board.clock_hz if board else clock_hz) or None
    cycles_per_ms = (clock_hz or 0) / 1000

    def describe(origins: tuple[Origin, ...], steps: Sequence[int]) -> LayerProfile:
        macs = sum(unclaimed_macs.pop(origin, 0) for origin in origins)
        cycles = readings.cycles.of(steps) if readings.cycles else None
        return LayerProfile(
            layers=origins,
            kernels=kernel_names(entries[step] for step in steps),
            macs=macs,
            instructions=readings.instructions.of(steps) if readings.instructions else None,
            cycles=cycles,
            cycles_per_mac=_ratio(cycles, macs),
            milliseconds=_ratio(cycles, cycles_per_ms),
            runs=max((runs[origin] for origin in origins), default=1),
            why_plain=explain_plain((entries[step] for step in steps), cpu),
        )

    layers = tuple(describe(*group) for group in steps_by_layer(program, entries).items())
    macs = sum(layer.macs for layer in layers)
    cycles = readings.cycles.total if readings.cycles else None
    # The runner holds a whole input to supply rows from, as a product does not.
    supplied_bytes = sum(each.nbytes for each in program.supplied)
    return Profile(
        model=model.name,
        board=target.name,
        on=target.on,
        method=readings.method,
        clock_hz=clock_hz,
        macs=macs,
        instructions=readings.instructions.total if readings.instructions else None,
        cycles=cycles,
        cycles_per_mac=_ratio(cycles, macs),
        milliseconds=_ratio(cycles, cycles_per_ms),
        stack_bytes=readings.stack_bytes,
        layers=layers,
        arena_bytes=plan.arena_bytes,
        ram_bytes=firmware.ram_bytes - supplied_bytes if firmware else None,
        flash_bytes=firmware.flash_bytes if firmware else None,
        port=target.port,
        has_mailbox=target.is_through_probe,
        longest_slice_cycles=readings.longest_slice_cycles,
    )


def _ratio(cycles: int | None, unit: float) -> float | None:
    return cycles / unit if cycles is not None and unit else None


def _count_runs(plan: Plan, sample: Sequence[Array]) -> Counter[Origin]:
    """How often each of the model's layers runs, which branches and loops leave to the data."""
    ends: Counter[tuple[Origin, str, str]] = Counter()

    def observe(boundary: Boundary) -> None:
        layer = boundary.layer
        if boundary.is_end:
            ends.update((origin, layer.operator, layer.name) for origin in layer.origins)

    Executor(plan).invoke(sample, observe)
    runs: Counter[Origin] = Counter()
    for (origin, _, _), count in ends.items():  # A pass may have cut a layer into several.
        runs[origin] = max(runs[origin], count)
    return runs


def _macs(model: Model, origins: Iterable[Origin], settings: Settings) -> dict[Origin, int]:
    listed = inspect_graph(graph_of(model), settings)
    graphs = {"": listed.layers} | {graph.name: graph.layers for graph in listed.nested_graphs}
    return {origin: graphs[origin.graph][origin.number].macs for origin in origins}
