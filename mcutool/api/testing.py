"""Compares a device with the simulator."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from mcutool.api.fitting import explaining_flash_overflow
from mcutool.api.model import Model, StrPath, graph_of
from mcutool.api.running import Data, gather_samples
from mcutool.api.target import Target, Where
from mcutool.board import load_board
from mcutool.errors import InferenceError, InputError, UsageError
from mcutool.formats.samples import Samples
from mcutool.graph import Array
from mcutool.harness import find_ports
from mcutool.plan import Plan
from mcutool.program import Port
from mcutool.settings import DEFAULTS, Settings
from mcutool.sim.compare import differing
from mcutool.sim.executor import Executor
from mcutool.sim.stimulus import random_samples

Reference = Literal["simulator", "expected"]


@dataclass(frozen=True)
class Mismatch:
    """One output of one sample that differs, with its first differing element."""

    sample: int
    tensor: str
    reference: Reference
    differing_elements: int
    elements: int
    index: tuple[int, ...]
    actual: float
    expected: float


@dataclass(frozen=True)
class Verdict:
    on: Where
    """Where the model ran. Only "board" is hardware."""
    board: str
    samples: int
    references: tuple[Reference, ...]
    """What the outputs were compared with. With none, `passed` says only that the model ran."""
    mismatches: tuple[Mismatch, ...]
    cycles: tuple[int, ...]
    """Of each inference, from the core's own counter. Empty unless it ran on hardware."""

    @property
    def passed(self) -> bool:
        return not self.mismatches


def choose_place(board: str, on: Where | None, port: str | None, probe: str | None) -> Where:
    """Unless told where, tests run on an attached board, or else on its emulator.

    A kit shows by its serial port, so that a computer with none never loads pyOCD or scans USB.
    """
    return on or ("board" if port or probe or find_ports(load_board(board)) else "emulator")


def test(
    model: Model | StrPath,
    *,
    board: str,
    on: Where | None = None,
    inputs: Data | None = None,
    expect: Data | None = None,
    samples: int = 6,
    seed: int = 0,
    port: str | None = None,
    probe: str | None = None,
    flash: bool = True,
    recover: bool = False,
    cc: str | None = None,
    settings: Settings = DEFAULTS,
) -> Verdict:
    """Builds the firmware, runs samples on it, and compares its outputs with the simulator's.

    Without `inputs`, it makes `samples` random ones from `seed`.
    """
    if samples < 1 or seed < 0:
        raise UsageError("The sample count or seed is too low.", "Give 1 or more, and 0 or more.")
    if expect is not None and inputs is None:
        raise UsageError("Expected outputs need the inputs that give them.", "Add --input.")
    target = Target.of(
        choose_place(board, on, port, probe),
        board,
        port,
        cc,
        probe=probe,
        flash=flash,
        recover=recover,
    )
    graph = graph_of(model)
    plan = target.compile(graph, settings)
    program = plan.program
    if inputs is None:
        random = np.random.default_rng(seed)
        given = Samples(tuple(random_samples(p.tensor, samples, random) for p in program.inputs))
    else:
        given = gather_samples(inputs, program.inputs, "in")

    references: dict[Reference, Sequence[Sequence[Array]]] = {}
    if target.on != "sim":
        references["simulator"] = _simulate(plan, given, is_random=inputs is None)
    if expect is not None:
        references["expected"] = _expected(expect, program.outputs, len(given))

    with explaining_flash_overflow(graph, target.board, cc, settings), target.open(plan) as infer:
        answers = [infer(given[index]) for index in range(len(given))]
    mismatches = (
        mismatch
        for index, answer in enumerate(answers)
        for name, wanted in references.items()
        for mismatch in _compare(index, program.outputs, answer.outputs, wanted[index], name)
    )
    cycles = tuple(answer.cycles for answer in answers if answer.cycles is not None)
    return Verdict(target.on, board, len(given), tuple(references), tuple(mismatches), cycles)


# Keeps pytest from collecting this from a user's test module that imports it.
test.__test__ = False  # type: ignore[attr-defined]


def _simulate(plan: Plan, samples: Samples, is_random: bool) -> list[tuple[Array, ...]]:
    executor = Executor(plan)
    with explaining_random_inputs(is_random):
        return [executor.invoke(samples[index]) for index in range(len(samples))]


@contextlib.contextmanager
def explaining_random_inputs(is_random: bool) -> Iterator[None]:
    """Changes the remedy for a failed inference whose input the user did not choose."""
    try:
        yield
    except InferenceError as error:
        if not is_random:
            raise
        remedy = "Random samples do not suit this model. Give real ones with --input."
        raise InferenceError(error.cause, remedy) from error


def _expected(data: Data, outputs: Sequence[Port], count: int) -> list[tuple[Array, ...]]:
    if any(port.extents for port in outputs):
        raise UsageError(
            "Expected outputs need fixed shapes, and this model's depend on data.",
            "Leave out --expect, and compare what `mcutool run` saves.",
        )
    expected = gather_samples(data, outputs, "out")
    if len(expected) != count:
        raise InputError(
            f"There are {len(expected)} expected outputs for {count} samples.",
            "Give one for each sample.",
        )
    return [expected[index] for index in range(count)]


def _compare(
    sample: int,
    ports: Sequence[Port],
    actual: Sequence[Array],
    expected: Sequence[Array],
    reference: Reference,
) -> Iterator[Mismatch]:
    for port, have, want in zip(ports, actual, expected, strict=True):
        if have.shape != want.shape:
            name = f"the shape of {port.tensor.name}"
            have, want = np.array(have.shape), np.array(want.shape)
        else:
            name = port.tensor.name
        wrong = np.argwhere(differing(have, np.asarray(want)))
        if len(wrong):
            index = tuple(wrong[0].tolist())
            yield Mismatch(
                sample=sample,
                tensor=name,
                reference=reference,
                differing_elements=len(wrong),
                elements=want.size,
                index=index,
                actual=have[index].item(),
                expected=want[index].item(),
            )
