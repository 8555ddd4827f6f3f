"""The commands that write model files from a model file."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import mcutool
from mcutool.cli.input_options import DEFAULT_READING, Numbers, Reading
from mcutool.cli.options import (
    DEFAULT_COMPILATION,
    DEFAULT_PORTS,
    Compilation,
    Files,
    InputFiles,
    ModelFile,
    OptionalBoard,
    PortOptions,
    Signature,
)
from mcutool.cli.terminal import show
from mcutool.options.features import Features
from mcutool.options.quantizing import ActivationType, WeightType
from mcutool.reports.text import quantizing
from mcutool.reports.text import split as view
from mcutool.support.errors import UsageError


def quantize(
    model: ModelFile,
    /,
    *,
    inputs: InputFiles = None,
    output: Annotated[Path, Parameter(alias="-o")],
    weights: WeightType = "int8",
    activations: ActivationType = "int8",
    flash_budget: Annotated[str | None, Parameter(metavar="SIZE")] = None,
    like: Path | None = None,
    expect: Files = None,
    labels: Path | None = None,
    cpu: str | None = None,
    board: OptionalBoard = None,
    json: bool = False,
    reading: Reading = DEFAULT_READING,
    compilation: Compilation = DEFAULT_COMPILATION,
) -> None:
    """Turn a float model into an integer one, and show what that cost.

    Example: `mcutool quantize model.onnx --input samples.npz -o model.circle`

    Parameters
    ----------
    output
        The file to write. It ends in .circle or .tflite, which says the format.
    weights
        With int4, at least 70% of the weights take 4 bits, and the most sensitive layers keep 8.
    activations
        int16 has less error, and takes more RAM and time.
    flash_budget
        The most bytes of constants, such as 64K. As many layers get int4 weights as that takes.
    like
        This network as it was quantised before. The same layers get int4 weights, as `pack` needs.
    expect
        Each sample's class, as a number or a label. Prints the accuracy before and after.
    labels
        A file with the name of each class on a line. The model remembers them.
    cpu
        The CPU to give the costs for. By default, cortex-m4.
    json
        Print the result as JSON.
    """
    if not inputs:
        raise UsageError("There are no samples to calibrate on.", "Give them with --input.")
    result = mcutool.quantize(
        compilation.load(model),
        inputs,
        output,
        weights=weights,
        activations=activations,
        flash_budget=flash_budget,
        like=like,
        expect=expect or None,
        labels=labels,
        cpu=cpu,
        board=board,
        preprocessing=reading,
        settings=compilation,
    )
    show(*(result.to_json().splitlines() if json else quantizing.summary(result, output)))


def split(
    model: ModelFile,
    /,
    *,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    squash: Path | None = None,
    main: int | None = None,
    at: Annotated[list[str] | None, Parameter(consume_multiple=True, json_list=False)] = None,
    parts: int | None = None,
    part_file: Path | None = None,
    cpu: str | None = None,
    board: OptionalBoard = None,
    compilation: Compilation = DEFAULT_COMPILATION,
) -> None:
    """Cut a model into models that run in turn.

    Example: `mcutool split model.circle --at 1 7 -o parts`

    Parameters
    ----------
    output
        The folder for part_0.circle, part_1.circle, ... and parts.json.
    squash
        Write this one circle file instead, with the main part as a single layer.
    main
        The number of the part to squash, from 0. By default, that with the most MACs.
    at
        The layers to cut after: numbers or names from `mcutool inspect`.
    parts
        Choose the cuts for this many parts, with like work and few bytes between them.
    part_file
        Follow a .part file of ONE's circle-partitioner.
    cpu
        The CPU to give RAM and flash for, such as cortex-m4. By default, portable C.
    """
    if squash and not output:
        if cpu or board:
            raise UsageError(
                "--squash writes no parts to give RAM and flash for.",
                "Leave out --cpu and --board.",
            )
        squashed = mcutool.squash(
            compilation.load(model),
            squash,
            at=_layers(at or []),
            parts=parts,
            part_file=part_file,
            main=main,
            settings=compilation,
        )
        show(*view.squashed(squashed, squash))
        return
    if squash or not output:
        raise UsageError("A split needs one place to go.", "Give one of -o DIR and --squash FILE.")
    if main is not None:
        raise UsageError("--main chooses the part to squash.", "Give it with --squash, not -o.")
    result = mcutool.split(
        compilation.load(model),
        output,
        at=_layers(at or []),
        parts=parts,
        part_file=part_file,
        cpu=cpu,
        board=board,
        settings=compilation,
    )
    show(*view.parts(result, output))


def _layers(words: list[str]) -> list[str]:
    """Numbers may have commas between them. A name may have them in it."""
    return [
        layer
        for word in words
        for layer in (re.findall(r"\d+", word) if re.fullmatch(r"\d+[\d, ]*", word) else [word])
    ]


def unsquash(model: ModelFile, /, output: Annotated[Path, Parameter(alias="-o")]) -> None:
    """Put back the layers that `split --squash` made into one.

    Example: `mcutool unsquash squashed.circle -o flat.circle`

    Parameters
    ----------
    output
        The circle file to write.
    """
    mcutool.unsquash(model, output)
    show(f"Wrote {output}")


@Parameter(name="*", group="Features")
@dataclass(frozen=True, kw_only=True)
class FeatureOptions(Features):
    """`Features`, with lists written as one word."""

    scale: Numbers = Features.scale
    offset: Numbers = Features.offset


def add_features(
    model: ModelFile,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    features: FeatureOptions,
    signature: Signature = None,
    ports: PortOptions = DEFAULT_PORTS,
) -> None:
    """Write a model that takes raw sound or raw sensor readings, as int16.

    Example: `mcutool add-features model.tflite --kind micro-speech -o listener.tflite`

    Parameters
    ----------
    output
        The file to write. It ends in .circle or .tflite, which says the format.
    """
    loaded = mcutool.load(model, signature=signature, settings=ports.settings())
    extended = mcutool.add_features(loaded, features)
    mcutool.save(extended, output)
    port = extended.inputs[0]
    show(f"Wrote {output}, which takes {port.name!r}, {port.dtype}{list(port.shape)}")


def convert(
    model: ModelFile,
    output: Path,
    /,
    *,
    subnet: str | None = None,
    ports: PortOptions = DEFAULT_PORTS,
) -> None:
    """Write a model as circle or as tflite.

    Example: `mcutool convert model.circle model.tflite`

    Parameters
    ----------
    output
        The file to write. It ends in .circle or .tflite, which says the format.
    subnet
        Write only what this squashed layer carries: a number or a name from `mcutool inspect`.
    """
    mcutool.convert(model, output, subnet=subnet, settings=ports.settings())
    show(f"Wrote {output}")
