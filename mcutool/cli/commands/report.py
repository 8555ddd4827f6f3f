"""`mcutool report`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import mcutool
from mcutool.cli.options import DEFAULT_COMPILATION, Board, Compilation, Compiler, ModelFile
from mcutool.cli.terminal import show
from mcutool.reports.text import building as view


def report(
    model: ModelFile,
    /,
    *,
    board: Board,
    output: Annotated[Path, Parameter(alias="-o")],
    cc: Compiler = None,
    compilation: Compilation = DEFAULT_COMPILATION,
) -> None:
    """Draw the graph, the memory plan and the costs, as one HTML file that works offline.

    Example: `mcutool report --board nrf52 -o report.html model.circle`

    Parameters
    ----------
    output
        The file to write. It is written even if the model does not fit.
    """
    result = mcutool.report(
        compilation.load(model), output, board=board, cc=cc, settings=compilation
    )
    show(*view.reported(result, output))
    if result.misfit:
        raise result.misfit
