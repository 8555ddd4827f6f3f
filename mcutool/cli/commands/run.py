"""`mcutool run`."""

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
    InputFiles,
    ModelFile,
    OptionalBoard,
)
from mcutool.cli.terminal import show
from mcutool.options.device import Where
from mcutool.reports.text import run as view
from mcutool.support.errors import UsageError


def run(
    model: ModelFile,
    /,
    *,
    inputs: InputFiles = None,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    labels: Path | None = None,
    top: int = 3,
    expect: Annotated[list[Path] | None, Parameter(consume_multiple=True)] = None,
    trace: Path | None = None,
    on: Where | None = None,
    board: OptionalBoard = None,
    connection: Connection = DEFAULT_CONNECTION,
    reading: Reading = DEFAULT_READING,
    compilation: Compilation = DEFAULT_COMPILATION,
) -> None:
    """Run samples through a model.

    Example: `mcutool run model.circle --input samples.npz --output results.npz`

    Parameters
    ----------
    output
        Save the outputs as out0, out1, ... in this .npz file, instead of printing them.
    labels
        A file with the name of each class on a line. The top classes are then printed.
    top
        How many classes to print for each sample.
    expect
        Each sample's class, as a number or a label, or its whole outputs. Prints the accuracy.
    trace
        Save every layer's result in this .npz file, under its tensor's name.
    on
        Where to run: the simulator, unless --port or --probe is given.
    """
    loaded = compilation.load(model)
    if loaded.inputs and not inputs:
        raise UsageError("There are no samples to run.", "Give them with --input FILE.npz.")
    if top < 1:
        raise UsageError("--top is too low.", "Give 1 or more.")
    on = connection.simulator_unless_told(on)
    result = mcutool.evaluate(
        loaded,
        inputs or (),
        labels=labels,
        expect=expect or None,
        output=output,
        trace=trace,
        preprocessing=reading,
        on=on,
        board=board,
        settings=compilation,
        **connection.options(),
    )
    if labels or (result.expected_classes and not output):
        show(*view.classes(result, top))
    elif not output:
        show(*view.values(loaded.outputs, result))
    show(*view.summary(result))
