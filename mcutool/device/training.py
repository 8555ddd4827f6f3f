"""Takes a learner through its data, an epoch at a time, and measures how it does."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mcutool.backend.compiler import compile_graph
from mcutool.backend.plan import Plan
from mcutool.device.learner import Learner, Step, assessor
from mcutool.device.runtime import run_samples
from mcutool.device.target import Target
from mcutool.ir.graph import Array, Graph, Origin, Tensor
from mcutool.ir.program.status import Status
from mcutool.options.device import Where
from mcutool.options.settings import Settings
from mcutool.options.training import Loss, Training
from mcutool.samples.examples import Examples
from mcutool.sim.executor import StoppedError
from mcutool.support.errors import InferenceError, InputError
from mcutool.support.progress import with_progress
from mcutool.targets.cpu import GENERIC
from mcutool.transforms.training.divergence import Score
from mcutool.transforms.training.transform import Trainable

_JUDGED_SAMPLES = 128
"""Enough to tell that a run has diverged."""


@dataclass(frozen=True)
class Epoch:
    """One pass over the data. An accuracy is None unless the labels are classes."""

    number: int
    loss: float
    """The mean over the samples, each taken just before it was learnt. So is the accuracy."""
    accuracy: float | None
    validation_loss: float | None
    """With the weights at the end of the epoch, in the simulator."""
    validation_accuracy: float | None


@dataclass(frozen=True)
class Trained:
    """How a run of `train` is set up, and how far it has come."""

    on: Where
    layers: tuple[Origin, ...]
    training: Training
    samples: int
    arena_bytes: int
    state_bytes: int
    epochs: tuple[Epoch, ...] = ()
    accuracy_before: float | None = None
    accuracy: float | None = None
    """Of the given model and of the written one, as `evaluate` finds them in the simulator: on the
    validation data, or else on the training data. None until the end, and without classes."""


def diverged(how: str) -> InferenceError:
    return InferenceError(
        f"Training diverged, so no model is written: {how}.",
        "Lower --lr, and check that the labels are right and the samples are of a usual size.",
    )


@contextlib.contextmanager
def refusing_divergence() -> Iterator[None]:
    try:
        yield
    except StoppedError as error:
        if error.status is not Status.NOT_FINITE:
            raise
        raise diverged("a loss was not finite") from error


@dataclass(frozen=True)
class TrainingLoop:
    trainable: Trainable
    plan: Plan
    examples: Examples
    order: Sequence[int]
    held_out: Examples | None

    def epoch(self, number: int, learner: Learner) -> tuple[Epoch, bytes]:
        """Its figures, and the checkpoint at its end."""
        target, held_out = self.trainable.target, self.held_out
        learnt = _pass(learner.learn, self.examples, self.order, target, f"Epoch {number}")
        state = self.trainable.layout.check(learner.checkpoint())
        if held_out is None:
            return Epoch(number, *learnt, None, None), state
        validated = _pass(
            assessor(self.plan, state), held_out, range(len(held_out)), target, "Validating"
        )
        return Epoch(number, *learnt, *validated), state

    def scores(self, state: bytes) -> list[Score]:
        """On the same few training samples each time, and likewise on the validation data."""
        assess, target = assessor(self.plan, state), self.trainable.target
        found = []
        for examples in filter(None, (self.examples, self.held_out)):
            chosen = np.random.default_rng(0).permutation(len(examples))[:_JUDGED_SAMPLES].tolist()
            found.append(Score(*_pass(assess, examples, chosen, target, "Checking")))
        return found


def suited_to(
    training: Training, loss: Loss | None, examples: Examples, held_out: Examples | None
) -> Training:
    if loss == "mse" or (loss is None and not examples.is_one_hot):
        return replace(training, loss="mse")
    both = [examples, held_out or examples]
    for each in both:
        each.require_shares()
    # A class's number is less to send than a row.
    return replace(training, one_hot=not all(each.is_one_hot for each in both))


def require_same_rows(trainable: Trainable, training: Training, examples: Examples) -> None:
    """A reshape after the softmax may join or part the rows that it made."""
    target, (_, rows, classes) = trainable.target, examples.targets.shape
    is_same = target.shape[-1:] == (classes,) if training.one_hot else target.size == rows
    if training.loss == "cross-entropy" and not is_same:
        raise InputError(
            f"The labels in {examples.source} are for {rows} rows of {classes} classes, "
            "and the model's softmax has other rows than its output.",
            "Export the model without the reshape after its softmax, or use --loss mse.",
        )


def _pass(
    step: Step,
    examples: Examples,
    order: Sequence[int],
    target: Tensor,
    stage: str,
) -> tuple[float, float | None]:
    """The mean loss, and the accuracy."""
    outcomes = {n: step(_sample(examples, n, target)) for n in with_progress(stage, order)}
    outputs = np.stack([outcomes[index].output for index in sorted(order)])
    scored = replace(examples, targets=examples.targets[sorted(order)])
    return float(np.mean([each.loss for each in outcomes.values()])), scored.accuracy(outputs)


def _sample(examples: Examples, index: int, target: Tensor) -> tuple[Array, ...]:
    rows = examples.targets[index]
    wanted = rows if target.dtype.is_float else rows.argmax(axis=-1)
    return *examples.samples[index], wanted.astype(target.dtype.numpy).reshape(target.shape)


def simulated_accuracy(graph: Graph, examples: Examples, settings: Settings) -> float | None:
    if not examples.is_one_hot:
        return None
    plan = compile_graph(graph, GENERIC, replace(settings, ram_budget=None, state="reset"))
    return examples.accuracy(run_samples(Target("sim", None), plan, examples.samples)[0])
