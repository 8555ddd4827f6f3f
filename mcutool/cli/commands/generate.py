"""`mcutool generate`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import mcutool
from mcutool.cli.options import (
    DEFAULT_COMPILATION,
    Compilation,
    OptionalBoard,
)
from mcutool.cli.terminal import show
from mcutool.cli.training_options import TrainingOptions
from mcutool.codegen.projects import Format
from mcutool.reports.text import building as view


def generate(
    models: Annotated[list[Path], Parameter(name="MODEL")],
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    cpu: str | None = None,
    board: OptionalBoard = None,
    name: Annotated[tuple[str, ...], Parameter(negative="", show_default=False)] = (),
    format: Format = "plain",
    runner: bool = False,
    compilation: Compilation = DEFAULT_COMPILATION,
    learning: TrainingOptions | None = None,
) -> None:
    """Write a self-contained C library. This needs no compiler.

    Example: `mcutool generate model.circle --cpu cortex-m4 --name kws -o kws`

    Parameters
    ----------
    models
        One .circle or .tflite file, or several that are to share kernels and an arena.
    output
        The folder to write.
    cpu
        As GCC spells it, such as cortex-m4, or generic for portable C.
    name
        The prefix of the C API, once for each model. By default it comes from the file's name.
    format
        The build system to lay the folder out for. Its README says how to add it.
    runner
        Add the serial runner, so that `mcutool test --no-flash` can check your own firmware.
    """
    result = mcutool.generate(
        list(map(compilation.load, models)),
        output,
        cpu=cpu,
        board=board,
        name=name,
        format=format,
        runner=runner,
        settings=compilation,
        training=learning,
    )
    show(*view.generated(result, output))
