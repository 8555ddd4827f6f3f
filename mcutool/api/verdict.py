"""What `test` finds."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np

from mcutool.formats.junit import junit_xml
from mcutool.graph import Array, Origin
from mcutool.places import Where
from mcutool.program import Port
from mcutool.sim.compare import differing

_FORMAT = 1

Reference = Literal["simulator", "expected"]
Stage = Literal["layer", "output", "ordinary invoke"]
Method = Literal["measured", "modelled", "instructions"]


@dataclass(frozen=True)
class Mismatch:
    """One tensor of one sample that differs."""

    sample: int
    stage: Stage
    """The first "layer" to differ, an "output", or an output of the "ordinary invoke"."""
    layers: tuple[Origin, ...]
    """Those that made the tensor: several where they run as one. Empty for the other stages."""
    kernel: str | None
    """The C function that ran them."""
    tensor: str
    reference: Reference
    differing_elements: int
    elements: int
    region: tuple[tuple[int, int], ...]
    """For each axis, the least and greatest index of an element that differs."""
    largest_difference: float
    index: tuple[int, ...]
    """Of the first element that differs, whose values are `actual` and `expected`."""
    actual: float
    expected: float

    def describe(self) -> tuple[str, ...]:
        """In lines of text."""
        subject = {
            "layer": f"first at {' + '.join(map(str, self.layers))}, kernel {self.kernel}",
            "output": f"output {self.tensor!r}",
            "ordinary invoke": f"output {self.tensor!r} of the ordinary invoke",
        }[self.stage]
        if self.layers and self.tensor != self.layers[-1].name:
            subject += f", in {self.tensor!r}"
        reference = "the simulator" if self.reference == "simulator" else "the expected outputs"
        region = ", ".join(str(a) if a == b else f"{a}..{b}" for a, b in self.region)
        return (
            f"Sample {self.sample}, {subject}",
            f"    {self.differing_elements:,} of {self.elements:,} values differ from {reference}, "
            f"by up to {self.largest_difference:.6g}, within [{region}]",
            f"    {list(self.index)} is {self.actual:.9g}, not {self.expected:.9g}",
        )


@dataclass(frozen=True)
class HiddenLayer:
    """A layer whose own result was not compared."""

    layer: Origin
    reason: Literal["fused", "removed", "no result", "not run", "external"]
    """It is "fused" into another, was "removed" at build time, only has an effect such as on a
    variable ("no result"), is in a branch or loop that these samples did "not run", or is inside
    an "external" layer."""


@dataclass(frozen=True)
class Timing:
    """Of the ordinary invoke. A figure is None where `method` cannot give it."""

    method: Method
    """Cycles "measured" by the core, cycles "modelled" by the emulator, or only "instructions"."""
    instructions: int | None
    cycles: int | None
    milliseconds: float | None


@dataclass(frozen=True)
class Verdict:
    """What `test` finds. It is true if the test passed."""

    model: str
    on: Where
    """Where the model ran. Only "board" is hardware."""
    board: str
    samples: int
    references: tuple[Reference, ...]
    """What the results were compared with. With none, `passed` says only that the model ran."""
    mismatches: tuple[Mismatch, ...]
    """By sample, with the first layer that differs ahead of the outputs."""
    compared_layers: tuple[Origin, ...] = ()
    hidden_layers: tuple[HiddenLayer, ...] = ()
    timing: Timing | None = None
    stack_bytes: int | None = None
    """The most that the firmware used round an ordinary invoke, from paint on its stack."""
    stack_bound_bytes: int | None = None
    saved_input: str | None = None
    """A file for `inputs` that repeats the first mismatch."""

    @property
    def passed(self) -> bool:
        return not self.mismatches

    def __bool__(self) -> bool:
        """Otherwise `assert mcutool.test(...)` could never fail."""
        return self.passed

    def __repr__(self) -> str:
        if self.mismatches:
            outcome = f"failed: {self.mismatches[0].describe()[0]}"
        else:
            outcome = "passed" if self.references else "ran, with nothing to compare with"
        samples = f"{self.samples} sample{'s' * (self.samples != 1)}"
        return f"<Verdict {self.model!r} on {self.board} ({self.on}), {samples}, {outcome}>"

    def to_json(self) -> str:
        fields = asdict(self, dict_factory=_json_object)
        return json.dumps({"format": _FORMAT, "passed": self.passed, **fields}, indent=2)

    def to_junit(self) -> str:
        """JUnit XML, with a test case for each sample."""
        outcomes: dict[str, list[str]] = {f"sample {sample}": [] for sample in range(self.samples)}
        for mismatch in self.mismatches:
            outcomes[f"sample {mismatch.sample}"] += mismatch.describe()
        properties = {
            "format": _FORMAT,
            "on": self.on,
            "board": self.board,
            "hidden layers": "; ".join(f"{h.layer}: {h.reason}" for h in self.hidden_layers),
            "saved input": self.saved_input or "",
        }
        skipped = None if self.references else "There was nothing to compare with."
        return junit_xml(f"{self.model} on {self.board} ({self.on})", properties, outcomes, skipped)


def _json_object(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON has no NaN or infinity, so those become strings."""
    return {k: str(v) if isinstance(v, float) and not math.isfinite(v) else v for k, v in fields}


def compare_outputs(
    ports: Sequence[Port],
    actual: Sequence[Array],
    expected: Sequence[Array],
    sample: int,
    stage: Stage,
    reference: Reference = "simulator",
) -> Iterator[Mismatch]:
    for port, have, want in zip(ports, actual, expected, strict=True):
        if mismatch := find_mismatch(
            have,
            np.asarray(want),
            sample=sample,
            stage=stage,
            tensor=port.tensor.name,
            reference=reference,
        ):
            yield mismatch


def find_mismatch(
    actual: Array,
    expected: Array,
    *,
    sample: int,
    stage: Stage,
    tensor: str,
    reference: Reference = "simulator",
    layers: tuple[Origin, ...] = (),
    kernel: str | None = None,
) -> Mismatch | None:
    if actual.shape != expected.shape:
        tensor = f"the shape of {tensor}"
        actual, expected = np.array(actual.shape), np.array(expected.shape)
    is_wrong = differing(actual, expected)
    wrong = np.argwhere(is_wrong)
    if not len(wrong):
        return None
    index = tuple(wrong[0].tolist())
    pairs = zip(actual[is_wrong].tolist(), expected[is_wrong].tolist(), strict=True)
    return Mismatch(
        sample=sample,
        stage=stage,
        layers=layers,
        kernel=kernel,
        tensor=tensor,
        reference=reference,
        differing_elements=len(wrong),
        elements=expected.size,
        region=tuple(zip(wrong.min(axis=0).tolist(), wrong.max(axis=0).tolist(), strict=True)),
        largest_difference=float(np.max([float(abs(have - want)) for have, want in pairs])),
        index=index,
        actual=actual[index].item(),
        expected=expected[index].item(),
    )
