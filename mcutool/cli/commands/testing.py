"""The commands that check firmware, on a board or an emulator."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import mcutool
from mcutool.cli.input_options import DEFAULT_READING, Reading
from mcutool.cli.options import (
    DEFAULT_COMPILATION,
    DEFAULT_CONNECTION,
    Compilation,
    Connection,
    Files,
    InputFiles,
    ModelFile,
    OptionalBoard,
)
from mcutool.cli.terminal import note_fallback, show
from mcutool.options.device import Where
from mcutool.reports.text import profiling, testing
from mcutool.support.outputs import Kind, protect, require_writable, write_file


def test(
    model: ModelFile,
    /,
    *,
    board: OptionalBoard = None,
    cpu: str | None = None,
    on: Where | None = None,
    inputs: InputFiles = None,
    expect: Files = None,
    update: Files = None,
    samples: int = 3,
    seed: int = 0,
    json: bool = False,
    junit: Path | None = None,
    save_to: Path = Path("build"),
    baud: int | None = None,
    connection: Connection = DEFAULT_CONNECTION,
    reading: Reading = DEFAULT_READING,
    compilation: Compilation = DEFAULT_COMPILATION,
) -> int:
    """Run the firmware, and compare every layer with the simulator's.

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
    update
        Retrained models, whose weights are then sent to the running firmware and tested in turn.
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
    if junit:
        from mcutool.api.sources import files_read  # Too slow an import for --help.

        protect(files_read(model, board, compilation, inputs, expect, update), junit)
        require_writable(junit, Kind.JUNIT)
    verdict = mcutool.test(
        compilation.load(model),
        board=board,
        cpu=cpu,
        on=on,
        inputs=inputs or None,
        preprocessing=reading,
        expect=expect or None,
        update=list(map(compilation.load, update or ())),
        samples=samples,
        seed=seed,
        save_to=save_to,
        baud=baud,
        settings=compilation,
        **connection.options(),
    )
    note_fallback(on, verdict.on, verdict.board)
    show(*(verdict.to_json().split("\n") if json else testing.verdict(verdict)))
    if junit:
        write_file(junit, verdict.to_junit().encode(), Kind.JUNIT)
    return 0 if verdict.passed else 1


def profile(
    model: ModelFile,
    /,
    *,
    board: OptionalBoard = None,
    cpu: str | None = None,
    on: Where | None = None,
    max_ms: float | None = None,
    max_ram: Annotated[str | None, Parameter(metavar="SIZE")] = None,
    max_flash: Annotated[str | None, Parameter(metavar="SIZE")] = None,
    json: bool = False,
    inputs: InputFiles = None,
    baud: int | None = None,
    clock_hz: int | None = None,
    connection: Connection = DEFAULT_CONNECTION,
    reading: Reading = DEFAULT_READING,
    compilation: Compilation = DEFAULT_COMPILATION,
) -> int:
    """Give a model's time, RAM and flash, with the cycles and kernel of each layer.

    Example: `mcutool profile --board nrf52 model.circle --max-ms 20 --max-ram 32K`

    Parameters
    ----------
    cpu
        In place of --board, for firmware of your own from `mcutool generate --cpu CPU --runner`.
    baud
        The baud rate, with --no-flash. By default it is the board's, or 115200.
    clock_hz
        With --cpu, the core's clock, which turns cycles into milliseconds.
    on
        Where to run: an attached board, or else the emulated one. Only those two can be profiled.
    max_ms
        Exit with status 1 if an inference takes more milliseconds.
    max_ram
        Exit with status 1 if the firmware takes more RAM, such as 32K, with its stack.
    max_flash
        Exit with status 1 if the firmware takes more flash, such as 256K.
    json
        Print JSON.
    """
    result = mcutool.profile(
        compilation.load(model),
        board=board,
        cpu=cpu,
        baud=baud,
        clock_hz=clock_hz,
        on=on,
        max_ms=max_ms,
        max_ram=max_ram,
        max_flash=max_flash,
        inputs=inputs or None,
        preprocessing=reading,
        settings=compilation,
        **connection.options(),
    )
    note_fallback(on, result.on, result.board)
    show(*(result.to_json().split("\n") if json else profiling.profile(result)))
    return 0 if result.passed else 1
