"""A model in training, in any of the four places."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from mcutool.backend.plan import Plan
from mcutool.device.runtime import Runtime
from mcutool.ir.graph import Array
from mcutool.sim.executor import Executor

_IS_TRAINING = np.array([True])
_SAMPLE_BYTES_PER_SAVED_BYTE = 10
"""Saving takes about a tenth of the link's time, and bounds what a restart must repeat."""
_MOST_UNSAVED_BYTES = 500_000
"""Few enough for the harness to repeat."""
_LEAST_STEP_BYTES = 256
"""What a step's requests cost besides its sample."""


@dataclass(frozen=True)
class Outcome:
    """Of one sample, with the weights as they were before it."""

    output: Array
    loss: float


Step = Callable[[Sequence[Array]], Outcome]


class Learner:
    """Saves a checkpoint now and then, from which the harness revives a board that restarts."""

    def __init__(self, runtime: Runtime, checkpoint: bytes) -> None:
        self._runtime = runtime
        self._interval = min(_SAMPLE_BYTES_PER_SAVED_BYTE * len(checkpoint), _MOST_UNSAVED_BYTES)
        self._unsaved_bytes = 0
        # A board that was not flashed may hold another run's training.
        runtime.restore_checkpoint(checkpoint)

    def learn(self, sample: Sequence[Array]) -> Outcome:
        """`sample` is the model's inputs and then the target."""
        outcome = _step(self._runtime, sample)
        self._unsaved_bytes += _LEAST_STEP_BYTES + sum(values.nbytes for values in sample)
        if self._unsaved_bytes >= self._interval:
            self.checkpoint()
        return outcome

    def checkpoint(self) -> bytes:
        self._unsaved_bytes = 0
        return self._runtime.save_checkpoint()


def assessor(plan: Plan, checkpoint: bytes) -> Step:
    """Only a training step has a loss, so this takes each back. The simulator does that cheaply."""
    executor = Executor(plan)

    def assess(sample: Sequence[Array]) -> Outcome:
        executor.restore_checkpoint(checkpoint)
        return _step(executor, sample)

    return assess


def _step(runtime: Runtime, sample: Sequence[Array]) -> Outcome:
    runtime.reset()  # Samples are shuffled, so none may see another's recurrent state.
    output, loss = runtime.invoke([*sample, _IS_TRAINING])
    return Outcome(output, loss.item())
