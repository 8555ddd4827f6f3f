"""`mcutool build`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import mcutool
from mcutool.cli.options import (
    DEFAULT_COMPILATION,
    Board,
    Compilation,
    Compiler,
    ModelFile,
)
from mcutool.cli.terminal import show
from mcutool.cli.training_options import TrainingOptions
from mcutool.reports.text import building as view


def build(
    model: ModelFile,
    /,
    *,
    board: Board,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    cc: Compiler = None,
    compilation: Compilation = DEFAULT_COMPILATION,
    learning: TrainingOptions | None = None,
) -> None:
    """Write the C sources and a firmware image, and print the RAM and flash that it takes.

    Example: `mcutool build --board nrf52 model.circle`

    Parameters
    ----------
    output
        The folder to write. By default it is build/MODEL-BOARD.
    """
    folder = output or Path("build", f"{model.stem}-{Path(board).resolve().name}")
    show(
        *view.built(
            mcutool.build(
                compilation.load(model),
                folder,
                board=board,
                cc=cc,
                settings=compilation,
                training=learning,
            ),
            folder,
        )
    )
