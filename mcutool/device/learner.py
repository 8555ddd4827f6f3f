"""A model in training, in any of the four places."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import numpy as np

from mcutool.backend.plan import Plan
from mcutool.device.target import Target
from mcutool.ir.graph import Array
from mcutool.sim.executor import Executor

if TYPE_CHECKING:
    from mcutool.device.harness import Device

_IS_TRAINING = np.array([True])
_SAMPLE_BYTES_PER_SAVED_BYTE = 10
"""Saving takes about a tenth of the link's time, and bounds what a restart must repeat."""
_MOST_UNSAVED_BYTES = 500_000
"""Few enough for the harness to repeat."""
_LEAST_STEP_BYTES = 256
"""What a step's requests cost besides its sample."""


class _Place(Protocol):
    def reset(self) -> None: ...
    def invoke(self, inputs: Sequence[Array]) -> tuple[Array, ...]: ...
    def save_checkpoint(self) -> bytes: ...
    def restore_checkpoint(self, checkpoint: bytes, /) -> None: ...


@dataclass(frozen=True)
class Outcome:
    """Of one sample, with the weights as they were before it."""

    output: Array
    loss: float


Step = Callable[[Sequence[Array]], Outcome]


class Learner:
    """Saves a checkpoint now and then, from which the harness revives a board that restarts."""

    def __init__(self, place: _Place, checkpoint: bytes) -> None:
        self._place = place
        self._interval = min(_SAMPLE_BYTES_PER_SAVED_BYTE * len(checkpoint), _MOST_UNSAVED_BYTES)
        self._unsaved_bytes = 0
        # A board that was not flashed may hold another run's training.
        place.restore_checkpoint(checkpoint)

    def learn(self, sample: Sequence[Array]) -> Outcome:
        """`sample` is the model's inputs and then the target."""
        outcome = _step(self._place, sample)
        self._unsaved_bytes += _LEAST_STEP_BYTES + sum(values.nbytes for values in sample)
        if self._unsaved_bytes >= self._interval:
            self.checkpoint()
        return outcome

    def checkpoint(self) -> bytes:
        self._unsaved_bytes = 0
        return self._place.save_checkpoint()


def assessor(plan: Plan, checkpoint: bytes) -> Step:
    """Only a training step has a loss, so this takes each back. The simulator does that cheaply."""
    executor = Executor(plan)

    def assess(sample: Sequence[Array]) -> Outcome:
        executor.restore_checkpoint(checkpoint)
        return _step(executor, sample)

    return assess


def _step(place: _Place, sample: Sequence[Array]) -> Outcome:
    place.reset()  # Samples are shuffled, so none may see another's recurrent state.
    output, loss = place.invoke([*sample, _IS_TRAINING])
    return Outcome(output, loss.item())


class _OverSerial:
    def __init__(self, device: "Device", plan: Plan) -> None:
        self._device, self._plan = device, plan

    def reset(self) -> None:
        self._device.reset()

    def invoke(self, inputs: Sequence[Array]) -> tuple[Array, ...]:
        from mcutool.device.connection import infer_on

        return infer_on(self._device, self._plan, inputs).outputs

    def save_checkpoint(self) -> bytes:
        return self._device.save_checkpoint()

    def restore_checkpoint(self, checkpoint: bytes) -> None:
        self._device.restore_checkpoint(checkpoint)


@contextlib.contextmanager
def open_learner(target: Target, plan: Plan, checkpoint: bytes) -> Iterator[Learner]:
    if target.on == "sim":
        yield Learner(Executor(plan), checkpoint)
        return
    # The compilers' drivers and the emulator take long to import.
    from mcutool.device.connection import open_device

    with open_device(target, plan) as device:
        yield Learner(_OverSerial(device, plan), checkpoint)
