"""Options that several commands share."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import mcutool
from mcutool.options.settings import DEFAULTS, Optimize, Settings, StateMode
from mcutool.support.errors import UsageError

ModelFile = Annotated[Path, Parameter(help="A .circle or .tflite file.")]
Board = Annotated[str, Parameter(help="A name from `mcutool boards`, or a folder.")]
OptionalBoard = Annotated[str | None, Parameter(help="A name from `mcutool boards`, or a folder.")]
Port = Annotated[str | None, Parameter(help="The board's serial port or pyserial URL.")]
Probe = Annotated[
    str | None, Parameter(help="All or part of a debug probe's id, from `mcutool doctor`.")
]
NoFlash = Annotated[bool, Parameter(help="Use the firmware that the board already holds.")]
Recover = Annotated[bool, Parameter(help="If the chip is locked, erase all of it to unlock it.")]
Compiler = Annotated[
    str | None, Parameter(help="A compiler in place of the built-in clang: arm-none-eabi-gcc.")
]
InputFiles = Annotated[
    list[Path] | None,
    Parameter(
        name="--input",
        consume_multiple=True,
        help="Samples: .npz, .npy, .bin, CSV, image or WAV files, or folders of them.",
    ),
]
Shapes = Annotated[
    tuple[str, ...],
    Parameter(
        json_list=False,
        show_default=False,
        help="The shape of an input with open axes: 4,28,28,1 or NAME=4,28,28,1. May be repeated.",
    ),
]
Plugins = Annotated[
    tuple[Path, ...],
    Parameter(
        json_list=False,
        show_default=False,
        help="A Python file that declares custom operators or external layers. May be repeated.",
    ),
]
Signature = Annotated[
    str | None, Parameter(help="Which entry point of the file to use. `inspect` lists them.")
]
_REPEATED = Parameter(json_list=False, show_default=False)


@Parameter(name="*", group="Compilation")
@dataclass(frozen=True, kw_only=True)
class Compilation:
    """The command line's spelling of `Settings`.

    Parameters
    ----------
    optimize
        What to favour.
    ram_budget
        The most bytes that the arena and the model's state may take together.
    state
        Whether recurrent state passes from one inference to the next. Unless told, it does.
    no_passes
        Skip the optional clean-up passes.
    max_iterations
        How many rounds a loop may make before the inference ends with an error status.
    keep_inputs
        Leave the inputs as they were after an inference, which may take more RAM.
    external_io
        Read and write the caller's own buffers, so that inputs and outputs leave the arena.
    external
        A squashed layer, by number or name, that a C function of yours runs. May be repeated.
    source
        A C file or folder with such functions, to link into what is built. May be repeated.
    """

    optimize: Optimize = DEFAULTS.optimize
    ram_budget: int | None = None
    signature: Signature = None
    shape: Shapes = ()
    state: StateMode | None = None
    no_passes: bool = False
    max_iterations: int = DEFAULTS.max_iterations
    keep_inputs: bool = False
    external_io: bool = False
    plugin: Plugins = ()
    external: Annotated[tuple[str, ...], _REPEATED] = ()
    source: Annotated[tuple[Path, ...], _REPEATED] = ()

    def load(self, model: Path) -> "mcutool.Model":
        return mcutool.load(model, signature=self.signature)

    def settings(self) -> Settings:
        return Settings(
            optimize=self.optimize,
            ram_budget=self.ram_budget,
            shapes=dict(_parse_shape(*each) for each in enumerate(self.shape)),
            state=self.state,
            passes=not self.no_passes,
            max_iterations=self.max_iterations,
            keep_inputs=self.keep_inputs,
            external_io=self.external_io,
            plugins=self.plugin,
            external=self.external,
            sources=self.source,
        )


DEFAULT_COMPILATION = Compilation()


def _parse_shape(position: int, text: str) -> tuple[str, tuple[int, ...]]:
    """A shape with no name is for the input in the same position."""
    name, _, sizes = text.rpartition("=")
    extents = re.split(r"\s*[,xX\s]\s*", sizes.strip("[]() ").rstrip(","))
    if not all(extent.isdecimal() for extent in extents):
        raise UsageError(f"{text!r} is not a shape.", "Write it as 4,28,28,1 or NAME=4,28,28,1.")
    return name or f"in{position}", tuple(map(int, extents))
