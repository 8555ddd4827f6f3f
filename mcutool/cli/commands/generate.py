"""`mcutool generate`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import mcutool
from mcutool.cli import views
from mcutool.cli.options import (
    DEFAULT_COMPILATION,
    Compilation,
    ModelFile,
    OptionalBoard,
)
from mcutool.cli.terminal import show


def generate(
    model: ModelFile,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    cpu: str | None = None,
    board: OptionalBoard = None,
    name: str | None = None,
    runner: bool = False,
    compilation: Compilation = DEFAULT_COMPILATION,
) -> None:
    """Write a self-contained C library. This needs no compiler.

    Example: `mcutool generate model.circle --cpu cortex-m4 --name kws -o kws`

    Parameters
    ----------
    output
        The folder to write.
    cpu
        As GCC spells it, such as cortex-m4, or generic for portable C.
    name
        The prefix of the C API. By default it comes from the model's file name.
    runner
        Add the serial runner, so that `mcutool test --no-flash` can check your own firmware.
    """
    result = mcutool.generate(
        model,
        output,
        cpu=cpu,
        board=board,
        name=name,
        runner=runner,
        settings=compilation.settings(),
    )
    show(*views.generated(result, output))
