"""Finds and describes how a tensor differs from its reference."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from mcutool.ir.graph import Array, Origin
from mcutool.ir.program import Port
from mcutool.sim.compare import differing

Reference = Literal["simulator", "expected"]
Stage = Literal["layer", "output", "ordinary invoke"]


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


def compare_outputs(
    ports: Sequence[Port],
    actual: Sequence[Array],
    expected: Sequence[Array],
    sample: int,
    stage: Stage,
    reference: Reference = "simulator",
) -> Iterator[Mismatch]:
    for port, have, want in zip(ports, actual, expected, strict=True):
        found = find_mismatch(have, np.asarray(want), sample, stage, port.tensor.name, reference)
        if found:
            yield found


def find_mismatch(
    actual: Array,
    expected: Array,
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
