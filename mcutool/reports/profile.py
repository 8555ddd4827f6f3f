"""Where an inference spends its time, and the memory that its firmware takes."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Literal

import numpy as np

from mcutool.backend.plan import Plan
from mcutool.backend.variants.reasons import why_plain
from mcutool.codegen import csyntax
from mcutool.codegen.table import Entry, Table
from mcutool.device.readings import take_readings
from mcutool.device.target import Target
from mcutool.device.testing.verdict import Method
from mcutool.device.toolchain.firmware import firmware_for
from mcutool.frontend.model import Model, graph_of
from mcutool.ir.graph import Array, Origin
from mcutool.ir.program import Boundary, Program, Task, Variant
from mcutool.ops.control import CountRound, Jump, JumpUnless
from mcutool.ops.slide import Slide
from mcutool.ops.user_function import CallUser
from mcutool.options.device import Where
from mcutool.options.preprocessing import AUTOMATIC, Preprocessing
from mcutool.options.settings import Settings
from mcutool.reports.inspection import inspect_graph
from mcutool.samples.data import Data, explaining_random_inputs, gather_inputs
from mcutool.sim.executor import Executor
from mcutool.sim.stimulus import Noise
from mcutool.targets.cpu import Cpu

_JSON_FORMAT = 1
_BOOKKEEPING = Slide, Jump, JumpUnless, CountRound, CallUser
"""Kernels that are not a layer's own work, or that run the user's code."""


@dataclass(frozen=True)
class LayerProfile:
    """The work of a layer in one inference, however often it ran."""

    layers: tuple[Origin, ...]
    """Several where they were fused. None for a copy that puts an output in its place."""
    kernels: tuple[str, ...]
    """The C functions that ran it. None where it needs no work, as a reshape does."""
    macs: int
    """As the model file has them, whether or not mcutool found a way to skip some."""
    instructions: int | None
    cycles: int | None
    cycles_per_mac: float | None
    milliseconds: float | None
    runs: int = 1
    """How often it ran. A branch or a loop leaves that to the data."""
    why_plain: str | None = None
    """If its main work ran on a plain kernel, why no tuned one took it."""


@dataclass(frozen=True)
class ProfileLimit:
    """A limit that `profile` was given. Time is in ms, memory in bytes, and a slice in cycles."""

    resource: Literal["time", "ram", "flash", "slice"]
    most: float
    used: float
    is_met: bool


@dataclass(frozen=True)
class Profile:
    """The first inference after a reset. A figure is None where `method` cannot give it."""

    model: str
    board: str
    on: Where
    """Where the model ran. A "board" that a `port` leads to may itself be an emulator."""
    method: Method
    """Cycles "measured" by the core, cycles "modelled" by the emulator, or only "instructions"."""
    clock_hz: int | None
    """With a mailbox it is timed against this computer. None where it is not known."""
    macs: int
    instructions: int | None
    cycles: int | None
    cycles_per_mac: float | None
    milliseconds: float | None
    stack_bytes: int | None
    """The most that the inference used. Only the built-in emulator can tell."""
    layers: tuple[LayerProfile, ...] = field(repr=False)
    arena_bytes: int
    ram_bytes: int | None
    flash_bytes: int | None
    """All three as in `BuildReport`. RAM has the arena, all other variables and the stack.
    RAM and flash are None for firmware of the user's own."""
    limits: tuple[ProfileLimit, ...] = ()
    longest_slice_cycles: int | None = None
    """Only where cycles are modelled."""
    port: str | None = None
    has_mailbox: bool = False
    """Both as in `Verdict`."""

    @property
    def passed(self) -> bool:
        """Whether every limit is met."""
        return all(limit.is_met for limit in self.limits)

    def __bool__(self) -> bool:
        """Otherwise `assert mcutool.profile(..., max_ms=20)` could never fail."""
        return self.passed

    def to_json(self) -> str:
        return json.dumps({"format": _JSON_FORMAT, **asdict(self), "passed": self.passed}, indent=2)


def with_limits(
    profile: Profile, ms: float | None, ram: int | None, flash: int | None, slice_cycles: int | None
) -> Profile:
    limits = []
    if slice_cycles and (longest := profile.longest_slice_cycles) is not None:
        limits.append(ProfileLimit("slice", slice_cycles, longest, longest <= slice_cycles))
    if ms is not None:
        assert profile.milliseconds is not None
        limits.append(ProfileLimit("time", ms, profile.milliseconds, profile.milliseconds <= ms))
    if ram is not None:
        assert profile.ram_bytes is not None
        limits.append(ProfileLimit("ram", ram, profile.ram_bytes, profile.ram_bytes <= ram))
    if flash is not None:
        assert profile.flash_bytes is not None
        limits.append(
            ProfileLimit("flash", flash, profile.flash_bytes, profile.flash_bytes <= flash)
        )
    return replace(profile, limits=tuple(limits))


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


def kernel_names(entries: Iterable[Entry]) -> tuple[str, ...]:
    names = (csyntax.identifier(type(entry.routine)) for entry in entries if not entry.is_control)
    return tuple(dict.fromkeys(names))


def explain_plain(entries: Iterable[Entry], cpu: Cpu) -> str | None:
    """Why the largest part of a layer's work is a plain kernel's, or None if it is a variant's."""
    steps = [entry.step for entry in entries if not entry.is_control]
    working = [step for step in steps if not isinstance(step.kernel, _BOOKKEEPING)]
    main = max(working, key=lambda step: step.kernel.plain_cycles(), default=None)
    if main is None or isinstance(main.routine, Variant):
        return None
    return why_plain(main.kernel, cpu)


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


def steps_by_layer(
    program: Program, entries: Sequence[Entry]
) -> dict[tuple[Origin, ...], list[int]]:
    """The numbers of the entries that do each layer's work, in the program's order."""
    working = {origin for step in program.steps for origin in step.origins}
    groups: dict[tuple[Origin, ...], list[int]] = {}
    for item in program.body:
        if isinstance(item, Task):
            groups |= {step.origins: [] for step in item.steps}
        elif isinstance(item, Boundary):
            groups |= {(origin,): [] for origin in item.layer.origins if origin not in working}
    for number, entry in enumerate(entries):
        groups[entry.origins].append(number)
    return groups
