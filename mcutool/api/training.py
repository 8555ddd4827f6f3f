"""Trains a model's last layers, and writes the trained model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

import numpy as np

from mcutool.api.conversion import require_circle_name
from mcutool.api.sources import files_read
from mcutool.backend.trainable import plan_training
from mcutool.device.learner import Learner
from mcutool.device.runtime import open_runtime
from mcutool.device.target import Target
from mcutool.device.training import (
    Trained,
    TrainingLoop,
    diverged,
    refusing_divergence,
    require_same_rows,
    simulated_accuracy,
    suited_to,
)
from mcutool.formats.writer import write_bytes
from mcutool.frontend.model import Model, as_model, graph_of, warn_of_lost
from mcutool.ir.graph import Graph
from mcutool.options.device import DeviceOptions, Where
from mcutool.options.preprocessing import AUTOMATIC, Preprocessing
from mcutool.options.settings import DEFAULTS, Settings
from mcutool.options.training import Loss, Optimizer, Training
from mcutool.samples.data import paths_in
from mcutool.samples.examples import Labelled, read_examples
from mcutool.support.errors import InputError, UsageError
from mcutool.support.outputs import Kind, StrPath, require_apart, require_writable, write_file
from mcutool.transforms.prepare import prepare
from mcutool.transforms.training.divergence import Score, guessing_loss, has_diverged
from mcutool.transforms.training.transform import Trainable, sole_output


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
    settings: Settings = DEFAULTS,
    **device: Unpack[DeviceOptions],
) -> Trained:
    """Trains the `last` layers that have weights, and writes the model to `output` as circle.

    Without a `loss`, it is cross-entropy for class numbers or one-hot labels, and otherwise the
    mean squared error. `seed` shuffles the samples. `checkpoint` is a file to save after each
    epoch, and `resume` is one to go on from. `observer` is called at the start and after each
    epoch. A run that diverges writes no model, and raises `InferenceError`.
    """
    target = Target.of(on, board, device)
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
    if settings.state == "keep":
        raise UsageError(
            "Training shuffles the samples, and clears recurrent state before each.",
            "Leave out --state keep.",
        )
    model = as_model(model, settings)
    graph = graph_of(model)
    files = _Files(Path(output), None if checkpoint is None else Path(checkpoint))
    files.check(files_read(model, board, settings, data, validation), resume)

    shaped = prepare(graph, replace(settings, passes=False))
    reading = shaped.inputs, sole_output(shaped), preprocessing, graph.metadata
    examples = read_examples(data, *reading)
    held_out = None if validation is None else read_examples(validation, *reading)
    training = suited_to(training, loss, examples, held_out)
    if resume is None and checkpoint is None and epochs * len(examples) < batch:
        raise UsageError(
            f"{epochs * len(examples)} steps do not fill one batch of {batch}, "
            "so nothing would be learnt.",
            "Lower --batch, or raise --epochs.",
        )
    trainable, plan = plan_training(graph, training, *target.planned_for(), settings)
    trainable.require_writable()
    require_same_rows(trainable, training, examples)
    state = trainable.layout.initial() if resume is None else _resumed(Path(resume), trainable)

    run = Trained(on, trainable.layers, training, len(examples), plan.arena_bytes, plan.state_bytes)
    report = observer or (lambda _: None)
    # Every epoch takes the same order, so a checkpoint is all that a resumed run needs.
    order = np.random.default_rng(seed).permutation(len(examples)).tolist()
    loop = TrainingLoop(trainable, plan, examples, order, held_out)
    guessing = guessing_loss(training.loss, examples.targets)
    with refusing_divergence(), open_runtime(target, plan) as runtime:
        learner = Learner(runtime, state)
        report(run)
        first = loop.scores(state)
        for number in range(1, epochs + 1):
            epoch, state = loop.epoch(number, learner)
            run = replace(run, epochs=(*run.epochs, epoch))
            # A run may recover from a bad epoch, which must not replace a good checkpoint.
            is_judged = checkpoint is not None or number == epochs
            worse = _first_diverged(first, loop.scores(state), guessing) if is_judged else None
            if worse is None:
                files.save_checkpoint(state)
            report(run)
    if worse:
        raise diverged(f"it began with {worse[0]}, and ended with {worse[1]}")
    trained = files.write(trainable, state)
    warn_of_lost(model, trained)
    before, after = (
        simulated_accuracy(each, held_out or examples, settings) for each in (graph, trained)
    )
    return replace(run, accuracy_before=before, accuracy=after)


def _first_diverged(
    before: Sequence[Score], after: Sequence[Score], guessing: float
) -> tuple[Score, Score] | None:
    pairs = zip(before, after, strict=True)
    return next((pair for pair in pairs if has_diverged(*pair, guessing)), None)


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
