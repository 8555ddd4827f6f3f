"""The commands that run samples through a model, or through two."""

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
    Files,
    InputFiles,
    ModelFile,
    OptionalBoard,
)
from mcutool.cli.terminal import note, show
from mcutool.options.device import Where
from mcutool.reports.text import classification, comparison
from mcutool.reports.text import running as view
from mcutool.support.errors import UsageError

_USUAL_TOP = 3
_USUAL_MIN_SCORE = 0.5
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
    expect: Files = None,
    trace: Path | None = None,
    draw: Path | None = None,
    min_score: float | None = None,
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
        With --draw, the lowest score of a box to draw: 0.5 by default.
    on
        Where to run. By default the simulator, or for a long job the host, unless --port or
        --probe is given.
    """
    loaded = compilation.load(model)
    if loaded.inputs and not inputs:
        raise UsageError("There are no samples to run.", "Give them with --input FILE.npz.")
    if top is not None and top < 1:
        raise UsageError("--top is too low.", "Give 1 or more.")
    if min_score is not None and not draw:
        raise UsageError("--min-score chooses the boxes to draw.", "Add --draw OUT.png.")
    on = connection.place(on)
    if draw:
        min_score = _USUAL_MIN_SCORE if min_score is None else min_score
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
    if top and result.scores is None:
        note("--top is ignored, since no output has a score for each class.")
        top = None
    wants_classes = result.labels or result.expected_classes
    if expect and top is None and len(result.samples) > _FEW_SAMPLES:
        show(*classification.breakdown(result, _USUAL_TOP))
    elif labels or top or (wants_classes and result.classes and not output):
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
    expect: Files = None,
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
