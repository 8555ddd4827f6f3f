"""The commands and their options."""

from importlib import metadata
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

import mcutool
from mcutool.cli import doctor_view, profile_view, verdict_view, views
from mcutool.cli.options import (
    DEFAULT_COMPILATION,
    Board,
    Compilation,
    Compiler,
    InputFiles,
    ModelFile,
    NoFlash,
    OptionalBoard,
    Port,
    Probe,
    Recover,
    Shapes,
    Where,
)
from mcutool.cli.terminal import note, show
from mcutool.errors import UsageError
from mcutool.outputs import write_file

app = App(
    name="mcutool",
    help="Take a circle or tflite model to tested microcontroller firmware.",
    version=lambda: metadata.version("mcutool"),
    default_parameter=Parameter(negative=()),
    print_error=False,
    exit_on_error=False,
    suppress_keyboard_interrupt=False,
    result_action="return_value",
)


@app.command(sort_key=0)
def inspect(model: ModelFile, /, *, json: bool = False, shape: Shapes = ()) -> None:
    """List the layers in execution order, with their tensors, weights and MACs.

    Example: `mcutool inspect model.circle`

    Parameters
    ----------
    json
        Print JSON.
    """
    inspection = mcutool.inspect(model, settings=Compilation(shape=shape).settings())
    show(*(inspection.to_json().split("\n") if json else views.inspection(inspection)))


@app.command(sort_key=1)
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
    _refuse_to_replace(output, "--output", [model, *(inputs or ())])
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


@app.command(sort_key=2)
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


@app.command(sort_key=3)
def build(
    model: ModelFile,
    /,
    *,
    board: Board,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    cc: Compiler = None,
    compilation: Compilation = DEFAULT_COMPILATION,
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
        *views.built(
            mcutool.build(model, folder, board=board, cc=cc, settings=compilation.settings()),
            folder,
        )
    )


@app.command(sort_key=4)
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
        model, board=board, probe=probe, recover=recover, cc=cc, settings=compilation.settings()
    )
    show(*views.flashed(result))


@app.command(sort_key=5)
def test(
    model: ModelFile,
    /,
    *,
    board: OptionalBoard = None,
    cpu: str | None = None,
    on: Where | None = None,
    inputs: InputFiles = None,
    expect: Annotated[list[Path] | None, Parameter(consume_multiple=True)] = None,
    samples: int = 3,
    seed: int = 0,
    json: bool = False,
    junit: Path | None = None,
    save_to: Path = Path("build"),
    port: Port = None,
    probe: Probe = None,
    no_flash: NoFlash = False,
    recover: Recover = False,
    baud: int | None = None,
    cc: Compiler = None,
    compilation: Compilation = DEFAULT_COMPILATION,
) -> int:
    """Run the firmware over serial, and compare every layer with the simulator's.

    Example: `mcutool test --board nrf52 model.circle`

    Parameters
    ----------
    cpu
        In place of --board, for firmware of your own from `mcutool generate --cpu CPU --runner`.
    baud
        The baud rate, with --no-flash. By default it is the board's, or 115200.
    on
        Where to run: an attached board, or else the emulated one.
    expect
        Outputs to compare with as well: .npz files with the keys out0, out1, ..., or .npy files.
    samples
        How many random samples to run when there is no --input. Extreme ones follow them.
    seed
        Seeds the random samples.
    json
        Print JSON.
    junit
        Write JUnit XML to this file.
    save_to
        The folder in which to save the input of the first mismatch.
    """
    _refuse_to_replace(junit, "--junit", [model, *(inputs or ()), *(expect or ())])
    verdict = mcutool.test(
        model,
        board=board,
        cpu=cpu,
        on=on,
        inputs=inputs or None,
        expect=expect or None,
        samples=samples,
        seed=seed,
        save_to=save_to,
        port=port,
        probe=probe,
        flash=not no_flash,
        recover=recover,
        baud=baud,
        cc=cc,
        settings=compilation.settings(),
    )
    _note_fallback(on, verdict.on, verdict.board)
    show(*(verdict.to_json().split("\n") if json else verdict_view.verdict(verdict)))
    if junit:
        write_file(junit, verdict.to_junit().encode())
    return 0 if verdict.passed else 1


@app.command(sort_key=6)
def profile(
    model: ModelFile,
    /,
    *,
    board: Board,
    on: Where | None = None,
    json: bool = False,
    inputs: InputFiles = None,
    port: Port = None,
    probe: Probe = None,
    no_flash: NoFlash = False,
    recover: Recover = False,
    cc: Compiler = None,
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
        model,
        board=board,
        on=on,
        inputs=inputs or None,
        port=port,
        probe=probe,
        flash=not no_flash,
        recover=recover,
        cc=cc,
        settings=compilation.settings(),
    )
    _note_fallback(on, result.on, result.board)
    show(*(result.to_json().split("\n") if json else profile_view.profile(result)))


def _refuse_to_replace(output: Path | None, option: str, sources: list[Path]) -> None:
    if output and output.resolve() in [path.resolve() for path in sources]:
        raise UsageError(f"The output would replace {str(output)!r}.", f"Choose another {option}.")


def _note_fallback(asked: Where | None, used: Where, board: str) -> None:
    if asked is None and used == "emulator":
        note(f"No {board} board is attached, so the same image ran on the emulated board.")
    elif asked is None and used == "sim":
        note(f"No {board} board is attached and it has no emulator, so only the simulator ran.")


@app.command(sort_key=7)
def boards() -> None:
    """List the boards."""
    show(*views.boards(mcutool.boards()))


@app.command(sort_key=8)
def ops(*, markdown: bool = False) -> None:
    """List the operators, with the types, reference and tolerance of each.

    Parameters
    ----------
    markdown
        Print the table that the manual has.
    """
    show(*(views.operator_table if markdown else views.operators)(mcutool.operators()))


@app.command(sort_key=9)
def doctor() -> None:
    """List compilers, emulators, probes and ports, and what to install or permit."""
    show(*doctor_view.diagnosis(mcutool.doctor()))
