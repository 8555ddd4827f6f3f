"""Where an inference spends its time, and the memory that its firmware takes."""

from dataclasses import asdict, dataclass, field, replace
from typing import Literal

from mcutool.device.testing.verdict import Method
from mcutool.ir.graph import Origin
from mcutool.options.device import Where
from mcutool.support.documents import json_document

_JSON_FORMAT = 1
_Resource = Literal["time", "ram", "flash", "slice"]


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

    resource: _Resource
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
        return json_document(_JSON_FORMAT, {**asdict(self), "passed": self.passed})


def with_limits(
    profile: Profile, ms: float | None, ram: int | None, flash: int | None, slice_cycles: int | None
) -> Profile:
    """Each limit that is given must have its figure, but for that on a slice."""
    limits = []
    if slice_cycles and profile.longest_slice_cycles is not None:
        limits.append(_limit("slice", slice_cycles, profile.longest_slice_cycles))
    if ms is not None:
        limits.append(_limit("time", ms, profile.milliseconds))
    if ram is not None:
        limits.append(_limit("ram", ram, profile.ram_bytes))
    if flash is not None:
        limits.append(_limit("flash", flash, profile.flash_bytes))
    return replace(profile, limits=tuple(limits))


def _limit(resource: _Resource, most: float, used: float | None) -> ProfileLimit:
    assert used is not None
    return ProfileLimit(resource, most, used, used <= most)
