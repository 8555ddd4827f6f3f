"""The commands that run inferences."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import mcutool
from mcutool.cli.input_options import DEFAULT_READING, Reading
from mcutool.cli.options import (
    DEFAULT_COMPILATION,
    DEFAULT_CONNECTION,
    Board,
    Compilation,
    Connection,
    InputFiles,
    ModelFile,
    OptionalBoard,
)
from mcutool.cli.terminal import note_fallback, show
from mcutool.options.device import Where
from mcutool.reports.text import running as view
from mcutool.support.errors import UsageError
from mcutool.support.outputs import Kind, protect, require_writable, write_file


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


def test(
    model: ModelFile,
    /,
    *,
    board: OptionalBoard = None,
    cpu: str | None = None,
    on: Where | None = None,
    inputs: InputFiles = None,
    expect: Annotated[list[Path] | None, Parameter(consume_multiple=True)] = None,
    samples: int = 3,
    seed: int = 0,
    json: bool = False,
    junit: Path | None = None,
    save_to: Path = Path("build"),
    baud: int | None = None,
    connection: Connection = DEFAULT_CONNECTION,
    reading: Reading = DEFAULT_READING,
    compilation: Compilation = DEFAULT_COMPILATION,
) -> int:
    """Run the firmware over serial, and compare every layer with the simulator's.

    Example: `mcutool test --board nrf52 model.circle`

    Parameters
    ----------
    cpu
        In place of --board, for firmware of your own from `mcutool generate --cpu CPU --runner`.
    baud
        The baud rate, with --no-flash. By default it is the board's, or 115200.
    on
        Where to run: an attached board, or else the emulated one.
    expect
        Outputs to compare with as well: .npz files with the keys out0, out1, ..., or .npy files.
    samples
        How many random samples to run when there is no --input. Extreme ones follow them.
    seed
        Seeds the random samples.
    json
        Print JSON.
    junit
        Write JUnit XML to this file.
    save_to
        The folder in which to save the input of the first mismatch.
    """
    if junit:
        from mcutool.api.sources import files_read  # Too slow an import for --help.

        protect(files_read(model, board, compilation, inputs, expect), junit)
        require_writable(junit, Kind.JUNIT)
    verdict = mcutool.test(
        compilation.load(model),
        board=board,
        cpu=cpu,
        on=on,
        inputs=inputs or None,
        preprocessing=reading,
        expect=expect or None,
        samples=samples,
        seed=seed,
        save_to=save_to,
        baud=baud,
        settings=compilation,
        **connection.options(),
    )
    note_fallback(on, verdict.on, verdict.board)
    show(*(verdict.to_json().split("\n") if json else view.verdict(verdict)))
    if junit:
        write_file(junit, verdict.to_junit().encode(), Kind.JUNIT)
    return 0 if verdict.passed else 1


def profile(
    model: ModelFile,
    /,
    *,
    board: Board,
    on: Where | None = None,
    json: bool = False,
    inputs: InputFiles = None,
    connection: Connection = DEFAULT_CONNECTION,
    reading: Reading = DEFAULT_READING,
    compilation: Compilation = DEFAULT_COMPILATION,
) -> None:
    """Count the cycles of each layer in one inference, and name the kernel that runs it.

    Example: `mcutool profile --board nrf52 model.circle`

    Parameters
    ----------
    on
        Where to run: an attached board, or else the emulated one. Only those two can be profiled.
    json
        Print JSON.
    """
    result = mcutool.profile(
        compilation.load(model),
        board=board,
        on=on,
        inputs=inputs or None,
        preprocessing=reading,
        settings=compilation,
        **connection.options(),
    )
    note_fallback(on, result.on, result.board)
    show(*(result.to_json().split("\n") if json else view.profile(result)))
