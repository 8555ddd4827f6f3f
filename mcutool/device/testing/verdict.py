"""What `test` finds."""

from dataclasses import asdict, dataclass
from typing import Literal

from mcutool.device.testing.mismatches import Mismatch, Reference
from mcutool.formats.junit import junit_xml
from mcutool.ir.graph import Origin
from mcutool.options.device import Where
from mcutool.support.documents import json_document

_FORMAT = 1

Method = Literal["measured", "modelled", "instructions"]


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
    """Where the model ran. A "board" that a `port` leads to may itself be an emulator."""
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
    updates: "tuple[Verdict, ...]" = ()
    """For each model whose weights were then sent to the running firmware."""
    port: str | None = None
    """The one that the caller named."""
    has_mailbox: bool = False
    """Whether the runner answered through a probe, on the clock that reset gives the chip."""
    clock_hz: int | None = None
    """A board's, if it is known. With a mailbox it is timed against this computer."""

    @property
    def passed(self) -> bool:
        return not self.mismatches and all(self.updates)

    def __bool__(self) -> bool:
        """Otherwise `assert mcutool.test(...)` could never fail."""
        return self.passed

    def __repr__(self) -> str:
        if self.mismatches:
            outcome = f"failed: {self.mismatches[0].describe()[0]}"
        elif not self.passed:
            outcome = f"failed after the update {next(e for e in self.updates if not e).model!r}"
        else:
            outcome = "passed" if self.references else "ran, with nothing to compare with"
        samples = f"{self.samples} sample{'s' * (self.samples != 1)}"
        return f"<Verdict {self.model!r} on {self.board} ({self.on}), {samples}, {outcome}>"

    def to_json(self) -> str:
        return json_document(_FORMAT, {"passed": self.passed, **asdict(self)})

    def to_junit(self) -> str:
        """JUnit XML, with a test case for each sample."""
        outcomes: dict[str, list[str]] = {}
        for number, each in enumerate((self, *self.updates)):
            start = f"update {number}, sample" if number else "sample"
            outcomes |= {f"{start} {sample}": [] for sample in range(each.samples)}
            for mismatch in each.mismatches:
                outcomes[f"{start} {mismatch.sample}"] += mismatch.describe()
        properties = {
            "format": _FORMAT,
            "on": self.on,
            "board": self.board,
            **({"port": self.port} if self.port else {}),
            "hidden layers": "; ".join(f"{h.layer}: {h.reason}" for h in self.hidden_layers),
            "saved input": self.saved_input or "",
        }
        skipped = None if self.references else "There was nothing to compare with."
        return junit_xml(f"{self.model} on {self.board} ({self.on})", properties, outcomes, skipped)
