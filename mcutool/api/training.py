"""Trains a model's last layers, and writes the trained model."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mcutool.api.conversion import require_circle_name
from mcutool.api.running import infer_all
from mcutool.api.sources import files_read, warn_of_lost
from mcutool.backend.compiler import compile_graph
from mcutool.backend.plan import Plan
from mcutool.backend.trainable import plan_training
from mcutool.device.learner import Learner, Step, assessor, open_learner
from mcutool.device.target import Answer, Target
from mcutool.formats.writer import write_bytes
from mcutool.frontend.model import Model, as_model, graph_of
from mcutool.ir.graph import Array, Graph, Origin, Tensor
from mcutool.ir.program.status import Status
from mcutool.options.places import Where
from mcutool.options.preprocessing import AUTOMATIC, Preprocessing
from mcutool.options.settings import DEFAULTS, Settings
from mcutool.options.training import Loss, Optimizer, Training
from mcutool.samples.data import paths_in
from mcutool.samples.examples import Examples, Labelled, read_examples
from mcutool.sim.executor import Executor, StoppedError
from mcutool.support.errors import InferenceError, InputError, UsageError
from mcutool.support.outputs import Kind, StrPath, require_apart, require_writable, write_file
from mcutool.support.progress import with_progress
from mcutool.targets.cpu import GENERIC
from mcutool.transforms.prepare import prepare
from mcutool.transforms.training.divergence import Score, guessing_loss, has_diverged
from mcutool.transforms.training.transform import Trainable, sole_output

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


def train(
    model: Model | StrPath,
    data: Labelled,
    output: StrPath,
    *,
    last: int,
    epochs: int,
    biases_only: bool = False,
    loss: Loss | None = None,
    optimizer: Optimizer = Training.optimizer,
    learning_rate: float = Training.learning_rate,
    batch: int = Training.batch,
    seed: int = 0,
    validation: Labelled | None = None,
    checkpoint: StrPath | None = None,
    resume: StrPath | None = None,
    observer: Callable[[Trained], object] | None = None,
    preprocessing: Preprocessing = AUTOMATIC,
    on: Where = "sim",
    board: StrPath | None = None,
    port: str | None = None,
    probe: str | None = None,
    flash: bool = True,
    recover: bool = False,
    cc: str | None = None,
    settings: Settings = DEFAULTS,
) -> Trained:
    """Trains the `last` layers that have weights, and writes the model to `output` as circle.

    Without a `loss`, it is cross-entropy for class numbers or one-hot labels, and otherwise the
    mean squared error. `seed` shuffles the samples. `checkpoint` is a file to save after each
    epoch, and `resume` is one to go on from. `observer` is called at the start and after each
    epoch. A run that diverges writes no model, and raises `InferenceError`.
    """
    target = Target.of(on, board, port, cc, probe=probe, flash=flash, recover=recover)
    training = Training(
        last=last,
        biases_only=biases_only,
        loss=loss or Training.loss,
        optimizer=optimizer,
        learning_rate=learning_rate,
        batch=batch,
    )
    if epochs < 1 or seed < 0:
        raise UsageError(
            f"Cannot train for {epochs} epochs with the seed {seed}.",
            "Give 1 or more for --epochs, and 0 or more for --seed.",
        )
    model = as_model(model)
    graph = graph_of(model)
    files = _Files(Path(output), None if checkpoint is None else Path(checkpoint))
    files.check(files_read(model, board, settings, data, validation), resume)

    shaped = prepare(graph, replace(settings, passes=False))
    reading = shaped.inputs, sole_output(shaped), preprocessing, graph.metadata
    examples = read_examples(data, *reading)
    held_out = None if validation is None else read_examples(validation, *reading)
    training = _suited_to(training, loss, examples, held_out)
    if resume is None and checkpoint is None and epochs * len(examples) < batch:
        raise UsageError(
            f"{epochs * len(examples)} steps do not fill one batch of {batch}, "
            "so nothing would be learnt.",
            "Lower --batch, or raise --epochs.",
        )
    trainable, plan = plan_training(graph, training, *target.planned_for(), settings)
    trainable.require_writable()
    _require_same_rows(trainable, training, examples)
    state = trainable.layout.initial() if resume is None else _resumed(Path(resume), trainable)

    run = Trained(on, trainable.layers, training, len(examples), plan.arena_bytes, plan.state_bytes)
    report = observer or (lambda _: None)
    # Every epoch takes the same order, so a checkpoint is all that a resumed run needs.
    order = np.random.default_rng(seed).permutation(len(examples)).tolist()
    course = _Course(trainable, plan, examples, order, held_out)
    guessing = guessing_loss(training.loss, examples.targets)
    with _refusing_divergence(), open_learner(target, plan, state) as learner:
        report(run)
        first = course.scores(state)
        for number in range(1, epochs + 1):
            epoch, state = course.epoch(number, learner)
            run = replace(run, epochs=(*run.epochs, epoch))
            # A run may recover from a bad epoch, which must not replace a good checkpoint.
            pairs = (
                zip(first, course.scores(state), strict=True)
                if checkpoint or number == epochs
                else ()
            )
            worse = next((pair for pair in pairs if has_diverged(*pair, guessing)), None)
            if worse is None:
                files.save_checkpoint(state)
            report(run)
    if worse:
        raise _diverged(f"it began with {worse[0]}, and ended with {worse[1]}")
    trained = files.write(trainable, state)
    warn_of_lost(model, trained)
    before, after = (_simulated(each, held_out or examples, settings) for each in (graph, trained))
    return replace(run, accuracy_before=before, accuracy=after)


def _diverged(how: str) -> InferenceError:
    return InferenceError(
        f"Training diverged, so no model is written: {how}.",
        "Lower --lr, and check that the labels are right and the samples are of a usual size.",
    )


@contextlib.contextmanager
def _refusing_divergence() -> Iterator[None]:
    try:
        yield
    except StoppedError as error:
        if error.status is not Status.NOT_FINITE:
            raise
        raise _diverged("a loss was not finite") from error


@dataclass(frozen=True)
class _Course:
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


@dataclass(frozen=True)
class _Files:
    model: Path
    checkpoint: Path | None

    def check(self, sources: Sequence[Path], resume: StrPath | None) -> None:
        """Training may take hours, so what would keep its results from being saved shows first."""
        require_circle_name(self.model)
        require_apart(self.model, [*sources, *paths_in(resume), *paths_in(self.checkpoint)])
        if self.checkpoint:
            require_apart(self.checkpoint, sources)
            require_writable(self.checkpoint, Kind.CHECKPOINT)
        require_writable(self.model, Kind.MODEL)

    def save_checkpoint(self, state: bytes) -> None:
        if self.checkpoint:
            write_file(self.checkpoint, state, Kind.CHECKPOINT)

    def write(self, trainable: Trainable, state: bytes) -> Graph:
        trained = trainable.trained_model(state)
        write_file(self.model, write_bytes(trained), Kind.MODEL)
        return trained


def _suited_to(
    training: Training, loss: Loss | None, examples: Examples, held_out: Examples | None
) -> Training:
    if loss == "mse" or (loss is None and not examples.is_one_hot):
        return replace(training, loss="mse")
    both = [examples, held_out or examples]
    for each in both:
        each.require_shares()
    # A class's number is less to send than a row.
    return replace(training, one_hot=not all(each.is_one_hot for each in both))


def _require_same_rows(trainable: Trainable, training: Training, examples: Examples) -> None:
    """A reshape after the softmax may join or part the rows that it made."""
    target, (_, rows, classes) = trainable.target, examples.targets.shape
    is_same = target.shape[-1:] == (classes,) if training.one_hot else target.size == rows
    if training.loss == "cross-entropy" and not is_same:
        raise InputError(
            f"The labels in {examples.source} are for {rows} rows of {classes} classes, "
            "and the model's softmax has other rows than its output.",
            "Export the model without the reshape after its softmax, or use --loss mse.",
        )


def _resumed(path: Path, trainable: Trainable) -> bytes:
    try:
        return trainable.layout.check(path.read_bytes())
    except OSError as error:
        raise InputError(
            f"Cannot read {str(path)!r}: {error.strerror}.", "Give a file that --checkpoint wrote."
        ) from error
    except InputError as error:
        raise InputError(
            f"Cannot resume from {str(path)!r}. {error.cause}", error.remedy
        ) from error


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


def _simulated(graph: Graph, examples: Examples, settings: Settings) -> float | None:
    if not examples.is_one_hot:
        return None
    executor = Executor(compile_graph(graph, GENERIC, replace(settings, ram_budget=None)))

    def infer(inputs: Sequence[Array]) -> Answer:
        executor.reset()
        return Answer(executor.invoke(inputs))

    return examples.accuracy(infer_all(infer, examples.samples)[0])
