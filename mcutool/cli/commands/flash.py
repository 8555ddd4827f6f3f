"""`mcutool flash`."""

import mcutool
from mcutool.cli.options import (
    DEFAULT_COMPILATION,
    Board,
    Compilation,
    Compiler,
    ModelFile,
    Probe,
    Recover,
)
from mcutool.cli.terminal import show
from mcutool.reports.text import building as view


def flash(
    model: ModelFile,
    /,
    *,
    board: Board,
    probe: Probe = None,
    recover: Recover = False,
    cc: Compiler = None,
    compilation: Compilation = DEFAULT_COMPILATION,
) -> None:
    """Build the firmware, program it through a debug probe, read it back and reset the board.

    Example: `mcutool flash --board nrf52 model.circle`
    """
    result = mcutool.flash(
        compilation.load(model),
        board=board,
        probe=probe,
        recover=recover,
        cc=cc,
        settings=compilation,
    )
    show(*view.flashed(result))
