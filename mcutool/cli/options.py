"""Options that several commands share."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Annotated, cast

from cyclopts import Parameter, Token

import mcutool
from mcutool.cli.terminal import note
from mcutool.options.device import DeviceOptions, Where
from mcutool.options.settings import Settings
from mcutool.options.sizes import OptionalSize
from mcutool.support.errors import UsageError

ModelFile = Annotated[Path, Parameter(help="A .circle, .tflite or .onnx file.")]
OptionalBoard = Annotated[str | None, Parameter(help="A name from `mcutool boards`, or a folder.")]
Chip = Annotated[
    str | None,
    Parameter(help="In place of --board: pyOCD's name for a Cortex-M, reached by its probe alone."),
]
Probe = Annotated[
    str | None, Parameter(help="All or part of a debug probe's id, from `mcutool doctor`.")
]
Recover = Annotated[bool, Parameter(help="If the chip is locked, erase all of it to unlock it.")]
OverwriteBootloader = Annotated[
    bool,
    Parameter(
        help="Write the image even over a bootloader or a radio stack. "
        "A Pico's drive cannot show one, so there it always does."
    ),
]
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
Files = Annotated[list[Path] | None, Parameter(consume_multiple=True)]
Signature = Annotated[
    str | None, Parameter(help="Which entry point of the file to use. `inspect` lists them.")
]
_REPEATED = Parameter(json_list=False, show_default=False)


def _parse_shapes(_: object, tokens: Sequence[Token]) -> dict[str, tuple[int, ...]]:
    """A shape with no name is for the input in the same position."""
    shapes = {}
    for position, text in enumerate(token.value for token in tokens):
        name, _, sizes = text.rpartition("=")
        extents = re.split(r"\s*[,xX\s]\s*", sizes.strip("[]() ").rstrip(","))
        if not all(extent.isdecimal() for extent in extents):
            raise UsageError(
                f"{text!r} is not a shape.", "Write it as 4,28,28,1 or NAME=4,28,28,1."
            )
        shapes[name or f"in{position}"] = tuple(map(int, extents))
    return shapes


Shapes = Annotated[
    Mapping[str, Sequence[int]],
    _REPEATED,
    Parameter(
        name="--shape",
        converter=_parse_shapes,
        accepts_keys=False,
        json_dict=False,
        n_tokens=1,
        help="The shape of an input with open axes: 4,28,28,1 or NAME=4,28,28,1. May be repeated.",
    ),
]
Size = Annotated[
    OptionalSize, Parameter(converter=lambda _, words: words[-1].value, metavar="SIZE")
]
Plugins = Annotated[
    tuple[Path, ...],
    _REPEATED,
    Parameter(
        name="--plugin",
        help="A Python file that declares custom operators or external layers. May be repeated.",
    ),
]


@Parameter(name="*", group="Compilation")
@dataclass(frozen=True, kw_only=True)
class Compilation(Settings):
    """`Settings`, where the command line spells a field differently."""

    ram_budget: Size = OptionalSize()  # noqa: RUF009
    shapes: Shapes = field(default_factory=dict)
    tie: Annotated[tuple[str, ...], _REPEATED] = ()
    passes: Annotated[bool, Parameter(negative="--no-passes")] = True
    plugins: Plugins = ()
    external: Annotated[tuple[str, ...], _REPEATED] = ()
    sources: Annotated[tuple[Path, ...], _REPEATED, Parameter(name="--source")] = ()
    signature: Signature = None

    def load(self, model: Path) -> "mcutool.Model":
        return mcutool.load(model, signature=self.signature, settings=self)


@Parameter(name="*", group="Inputs and outputs")
@dataclass(frozen=True, kw_only=True)
class PortOptions:
    """For commands that compile nothing."""

    shapes: Shapes = field(default_factory=dict)
    channels_last: bool = False
    """Give image and series inputs and outputs their channels last, as sensors deliver them."""
    tie: Annotated[tuple[str, ...], _REPEATED] = ()
    """OUTPUT=INPUT: keep that output in the model, as that input of the next inference."""

    def settings(self, plugins: Sequence[Path] = ()) -> Settings:
        return Settings(**vars(self), plugins=plugins)


@Parameter(name="*", group="Device")
@dataclass(frozen=True, kw_only=True)
class Connection:
    target: Chip = None
    port: Annotated[str | None, Parameter(help="The board's serial port or pyserial URL.")] = None
    probe: Probe = None
    flash: Annotated[bool, Parameter(negative="--no-flash")] = True
    """Program the board first, or use the firmware that it already holds."""
    recover: Recover = False
    overwrite_bootloader: OverwriteBootloader = False
    cc: Compiler = None

    def options(self) -> DeviceOptions:
        return cast(DeviceOptions, asdict(self))

    def place(self, on: Where | None) -> Where | None:
        """A port or a probe means the board."""
        place = on or ("board" if self.port or self.probe else None)
        given = {
            "--no-flash": not self.flash,
            "--recover": self.recover,
            "--overwrite-bootloader": self.overwrite_bootloader,
            "--cc": self.cc is not None,
        }
        for option in filter(given.get, given) if place in (None, "sim") else ():
            note(f"{option} is ignored, since --on names no device or host.")
        return place


DEFAULT_COMPILATION, DEFAULT_CONNECTION, DEFAULT_PORTS = Compilation(), Connection(), PortOptions()
