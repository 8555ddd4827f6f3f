"""The command that trains a model."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import mcutool
from mcutool.cli.input_options import DEFAULT_READING, Reading
from mcutool.cli.options import (
    DEFAULT_COMPILATION,
    DEFAULT_CONNECTION,
    Compilation,
    Connection,
    ModelFile,
    OptionalBoard,
)
from mcutool.cli.terminal import show
from mcutool.options.device import Where
from mcutool.options.training import Loss, Optimizer, Training
from mcutool.reports.text import train as view


def train(
    model: ModelFile,
    /,
    *,
    data: Path,
    last: int,
    epochs: int,
    output: Annotated[Path, Parameter(alias="-o")],
    validation: Path | None = None,
    biases_only: bool = False,
    loss: Loss | None = None,
    optimizer: Optimizer = Training.optimizer,
    lr: float = Training.learning_rate,
    batch: int = Training.batch,
    seed: int = 0,
    checkpoint: Path | None = None,
    resume: Path | None = None,
    on: Where | None = None,
    board: OptionalBoard = None,
    connection: Connection = DEFAULT_CONNECTION,
    reading: Reading = DEFAULT_READING,
    compilation: Compilation = DEFAULT_COMPILATION,
) -> None:
    """Train a model's last layers, and write the trained model.

    Example: `mcutool train model.circle --data mine.npz --last 1 --epochs 5 -o tuned.circle`

    Parameters
    ----------
    data
        A .npz file with the samples as x, and their classes or whole outputs as y.
    last
        How many layers to train: the last ones that have weights.
    epochs
        How many times to go through the data.
    output
        The circle file to write.
    validation
        A file like --data, which is measured after each epoch and never learnt.
    biases_only
        Train only those layers' biases.
    loss
        By default, cross-entropy for class numbers or one-hot labels, and otherwise mse.
    optimizer
        sgd has no momentum, and so takes less RAM.
    lr
        The learning rate.
    batch
        How many samples make one update.
    seed
        Seeds the order of the samples.
    checkpoint
        Save the weights and the optimiser's state in this file after each epoch.
    resume
        Go on from this checkpoint, for --epochs more.
    on
        Where to train: the simulator, unless --port or --probe is given.
    """
    trained = mcutool.train(
        compilation.load(model),
        data,
        output,
        last=last,
        epochs=epochs,
        biases_only=biases_only,
        loss=loss,
        optimizer=optimizer,
        learning_rate=lr,
        batch=batch,
        seed=seed,
        validation=validation,
        checkpoint=checkpoint,
        resume=resume,
        observer=lambda run: show(*view.progress(run)),
        preprocessing=reading,
        on=connection.place(on) or "sim",
        board=board,
        settings=compilation,
        **connection.options(),
    )
    show(*view.summary(trained, output, has_validation=validation is not None))
