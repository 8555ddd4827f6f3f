"""`mcutool run`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import mcutool
from mcutool.cli import views
from mcutool.cli.checks import refuse_to_replace
from mcutool.cli.options import (
    DEFAULT_COMPILATION,
    Compilation,
    Compiler,
    InputFiles,
    ModelFile,
    NoFlash,
    OptionalBoard,
    Port,
    Probe,
    Recover,
    Where,
)
from mcutool.cli.terminal import show
from mcutool.errors import UsageError
from mcutool.outputs import write_file


def run(
    model: ModelFile,
    /,
    *,
    inputs: InputFiles = None,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    on: Where | None = None,
    board: OptionalBoard = None,
    port: Port = None,
    probe: Probe = None,
    no_flash: NoFlash = False,
    recover: Recover = False,
    cc: Compiler = None,
    compilation: Compilation = DEFAULT_COMPILATION,
) -> None:
    """Run samples through a model.

    Example: `mcutool run model.circle --input samples.npz --output results.npz`

    Parameters
    ----------
    output
        Save the outputs as out0, out1, ... in this .npz file, instead of printing them.
    on
        Where to run: the simulator, unless --port or --probe is given.
    """
    from mcutool.formats.samples import npz_bytes

    loaded = mcutool.load(model)
    if loaded.inputs and not inputs:
        raise UsageError("There are no samples to run.", "Give them with --input FILE.npz.")
    refuse_to_replace(output, "--output", [model, *(inputs or ())])
    on = on or ("board" if port or probe else "sim")
    results = mcutool.run(
        loaded,
        inputs or (),
        on=on,
        board=board,
        port=port,
        probe=probe,
        flash=not no_flash,
        recover=recover,
        cc=cc,
        settings=compilation.settings(),
    )
    if output:
        write_file(output, npz_bytes(results, "out"))
    else:
        show(*views.outputs(loaded.outputs, results))
