"""The commands that make C sources or firmware from a model."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import mcutool
from mcutool.cli.options import (
    DEFAULT_COMPILATION,
    Chip,
    Compilation,
    Compiler,
    ModelFile,
    OptionalBoard,
    OverwriteBootloader,
    Plugins,
    Probe,
    Recover,
    Signature,
)
from mcutool.cli.terminal import show
from mcutool.codegen.projects import Format
from mcutool.options.settings import Settings
from mcutool.options.training import Training
from mcutool.reports.text import building as view


@Parameter(name="*", group="Training")
@dataclass(frozen=True, kw_only=True)
class TrainingOptions(Training):
    """`Training`, where the command line spells a field differently."""

    last: Annotated[int, Parameter(name="--train-last")] = field()
    """Add a C API that trains this many layers: the last ones that have weights."""
    learning_rate: Annotated[float, Parameter(name="--lr")] = Training.learning_rate


def generate(
    models: Annotated[list[Path], Parameter(name="MODEL")],
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    cpu: str | None = None,
    board: OptionalBoard = None,
    target: Chip = None,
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
        One .circle, .tflite or .onnx file, or several that are to share kernels and an arena.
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
        target=target,
        name=name,
        format=format,
        runner=runner,
        settings=compilation,
        training=learning,
    )
    show(*view.generated(result, output))


def pack(
    model: ModelFile,
    /,
    *,
    library: Annotated[Path, Parameter(name="--for")],
    output: Annotated[Path, Parameter(alias="-o")],
    name: str | None = None,
    signature: Signature = None,
    plugins: Plugins = (),
) -> None:
    """Write a retrained model's weights for a library that was generated with --updatable.

    Example: `mcutool pack retrained.circle --for kws -o weights.bin`

    Parameters
    ----------
    library
        The library's folder, or its .layout.json file.
    output
        The blob to write.
    name
        Which of the folder's models it replaces, if there are several.
    """
    # An ONNX file, which has no signatures, may not load without the library's shapes.
    source = model if signature is None else mcutool.load(model, signature=signature)
    packed = mcutool.pack(source, library, output, name=name, settings=Settings(plugins=plugins))
    show(*view.packed(packed, output))


def build(
    model: ModelFile,
    /,
    *,
    board: OptionalBoard = None,
    target: Chip = None,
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
    name = Path(board).resolve().name if board else target
    folder = output or Path("build", f"{model.stem}-{name}")
    result = mcutool.build(
        compilation.load(model),
        folder,
        board=board,
        target=target,
        cc=cc,
        settings=compilation,
        training=learning,
    )
    show(*view.built(result, folder))


def flash(
    model: ModelFile,
    /,
    *,
    board: OptionalBoard = None,
    target: Chip = None,
    probe: Probe = None,
    recover: Recover = False,
    overwrite_bootloader: OverwriteBootloader = False,
    cc: Compiler = None,
    compilation: Compilation = DEFAULT_COMPILATION,
) -> None:
    """Build the firmware, program it through a debug probe or a Pico's drive, and start it.

    Example: `mcutool flash --board nrf52 model.circle`
    """
    result = mcutool.flash(
        compilation.load(model),
        board=board,
        target=target,
        probe=probe,
        recover=recover,
        overwrite_bootloader=overwrite_bootloader,
        cc=cc,
        settings=compilation,
    )
    show(*view.flashed(result))


def report(
    model: ModelFile,
    /,
    *,
    board: OptionalBoard = None,
    target: Chip = None,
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
        compilation.load(model), output, board=board, target=target, cc=cc, settings=compilation
    )
    show(*view.reported(result, output))
    if result.misfit:
        raise result.misfit
