"""`mcutool profile`."""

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
)
from mcutool.cli.terminal import note_fallback, show
from mcutool.options.device import Where
from mcutool.reports.text import profile as view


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
