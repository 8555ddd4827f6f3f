"""The commands that run inferences."""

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
from mcutool.cli.terminal import note_fallback, show
from mcutool.options.device import Where
from mcutool.reports.text import classification, comparison
from mcutool.reports.text import running as view
from mcutool.support.errors import UsageError
from mcutool.support.outputs import Kind, protect, require_writable, write_file

_USUAL_TOP = 3
_FEW_SAMPLES = 10
"""Up to so many are listed one by one, even if they are scored."""


def run(
    model: ModelFile,
    /,
    *,
    inputs: InputFiles = None,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    labels: Path | None = None,
    top: int | None = None,
    expect: Annotated[list[Path] | None, Parameter(consume_multiple=True)] = None,
    trace: Path | None = None,
    draw: Path | None = None,
    min_score: float = 0.5,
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
        How many classes to print for each sample: 3 by default. With --expect, lists every sample.
    expect
        Each sample's class, as a number or a label, or its whole outputs. Prints the accuracy,
        a confusion matrix and the misclassified samples.
    trace
        Save every layer's result in this .npz file, under its tensor's name.
    draw
        Draw a detector's boxes on the one picture given, and save that in this .png file.
    min_score
        With --draw, the lowest score of a box to draw.
    on
        Where to run. By default the simulator, or for a long job the host, unless --port or
        --probe is given.
    """
    loaded = compilation.load(model)
    if loaded.inputs and not inputs:
        raise UsageError("There are no samples to run.", "Give them with --input FILE.npz.")
    if top is not None and top < 1:
        raise UsageError("--top is too low.", "Give 1 or more.")
    if connection.port or connection.probe:
        on = on or "board"
    if draw:
        if len(inputs or ()) != 1 or output or top or expect or trace:
            raise UsageError(
                "--draw takes one picture, and no --output, --top, --expect or --trace.",
                "Run the command once for each.",
            )
        found = mcutool.draw_boxes(
            loaded,
            (inputs or [])[0],
            draw,
            labels=labels,
            min_score=min_score,
            preprocessing=reading,
            on=on,
            board=board,
            settings=compilation,
            **connection.options(),
        )
        show(*map(str, found), f"Boxes that score {min_score:g} or more: {len(found)}.")
        return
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
    if expect and top is None and len(result.samples) > _FEW_SAMPLES:
        show(*classification.breakdown(result, _USUAL_TOP))
    elif labels or ((result.labels or result.expected_classes) and not output):
        show(*classification.classes(result, top or _USUAL_TOP))
    elif not output:
        show(*view.values(loaded.outputs, result))
    show(*view.summary(result))


def compare(
    a: Annotated[Path, Parameter(help="The reference, such as a float model.")],
    b: Annotated[Path, Parameter(help="The model to judge, such as its quantised form.")],
    /,
    *,
    inputs: InputFiles = None,
    expect: Annotated[list[Path] | None, Parameter(consume_multiple=True)] = None,
    labels: Path | None = None,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    layer_samples: int = 100,
    json: bool = False,
    reading: Reading = DEFAULT_READING,
    compilation: Compilation = DEFAULT_COMPILATION,
) -> None:
    """Run two models on the same samples, and find the layer that loses most.

    Example: `mcutool compare float.onnx int8.circle --input samples.npz -o errors.html`

    Parameters
    ----------
    expect
        Each sample's class, as a number or a label. Prints the accuracy of both models.
    labels
        A file with the name of each class on a line.
    output
        Draw each layer's error in this HTML file.
    layer_samples
        On how many of the samples to compare layers. Outputs are compared on all.
    json
        Print JSON.
    """
    if not inputs:
        raise UsageError("There are no samples to run.", "Give them with --input FILE.npz.")
    result = mcutool.compare(
        compilation.load(a),
        compilation.load(b),
        inputs,
        expect=expect or None,
        labels=labels,
        output=output,
        layer_samples=layer_samples,
        preprocessing=reading,
        settings=compilation,
    )
    show(*(result.to_json().split("\n") if json else comparison.describe(result)))


def test(
    model: ModelFile,
    /,
    *,
    board: OptionalBoard = None,
    cpu: str | None = None,
    on: Where | None = None,
    inputs: InputFiles = None,
    expect: Annotated[list[Path] | None, Parameter(consume_multiple=True)] = None,
    update: Annotated[list[Path] | None, Parameter(consume_multiple=True)] = None,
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
    """Run the firmware, and compare every layer with the simulator's.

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
    update
        Retrained models, whose weights are then sent to the running firmware and tested in turn.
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

        protect(files_read(model, board, compilation, inputs, expect, update), junit)
        require_writable(junit, Kind.JUNIT)
    verdict = mcutool.test(
        compilation.load(model),
        board=board,
        cpu=cpu,
        on=on,
        inputs=inputs or None,
        preprocessing=reading,
        expect=expect or None,
        update=list(map(compilation.load, update or ())),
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
    board: OptionalBoard = None,
    cpu: str | None = None,
    on: Where | None = None,
    max_ms: float | None = None,
    max_ram: Annotated[str | None, Parameter(metavar="SIZE")] = None,
    max_flash: Annotated[str | None, Parameter(metavar="SIZE")] = None,
    json: bool = False,
    inputs: InputFiles = None,
    baud: int | None = None,
    clock_hz: int | None = None,
    connection: Connection = DEFAULT_CONNECTION,
    reading: Reading = DEFAULT_READING,
    compilation: Compilation = DEFAULT_COMPILATION,
) -> int:
    """Give a model's time, RAM and flash, with the cycles and kernel of each layer.

    Example: `mcutool profile --board nrf52 model.circle --max-ms 20 --max-ram 32K`

    Parameters
    ----------
    cpu
        In place of --board, for firmware of your own from `mcutool generate --cpu CPU --runner`.
    baud
        The baud rate, with --no-flash. By default it is the board's, or 115200.
    clock_hz
        With --cpu, the core's clock, which turns cycles into milliseconds.
    on
        Where to run: an attached board, or else the emulated one. Only those two can be profiled.
    max_ms
        Exit with status 1 if an inference takes more milliseconds.
    max_ram
        Exit with status 1 if the firmware takes more RAM, such as 32K, with its stack.
    max_flash
        Exit with status 1 if the firmware takes more flash, such as 256K.
    json
        Print JSON.
    """
    result = mcutool.profile(
        compilation.load(model),
        board=board,
        cpu=cpu,
        baud=baud,
        clock_hz=clock_hz,
        on=on,
        max_ms=max_ms,
        max_ram=max_ram,
        max_flash=max_flash,
        inputs=inputs or None,
        preprocessing=reading,
        settings=compilation,
        **connection.options(),
    )
    note_fallback(on, result.on, result.board)
    show(*(result.to_json().split("\n") if json else view.profile(result)))
    return 0 if result.passed else 1
