"""`mcutool split`."""

import re
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import mcutool
from mcutool.cli import split_view
from mcutool.cli.options import DEFAULT_COMPILATION, Compilation, ModelFile, OptionalBoard
from mcutool.cli.terminal import show


def split(
    model: ModelFile,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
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
    at
        The layers to cut after: numbers or names from `mcutool inspect`.
    parts
        Choose the cuts for this many parts, with like work and few bytes between them.
    part_file
        Follow a .part file of ONE's circle-partitioner.
    cpu
        The CPU to give RAM and flash for, such as cortex-m4. By default, portable C.
    """
    result = mcutool.split(
        model,
        output,
        at=_layers(at or []),
        parts=parts,
        part_file=part_file,
        cpu=cpu,
        board=board,
        settings=compilation.settings(),
    )
    show(*split_view.parts(result, output))


def _layers(words: list[str]) -> list[str]:
    """Numbers may have commas between them. A name may have them in it."""
    return [
        layer
        for word in words
        for layer in (re.findall(r"\d+", word) if re.fullmatch(r"\d+[\d, ]*", word) else [word])
    ]
