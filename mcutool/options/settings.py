"""The choices that change what is compiled."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from mcutool.options.checks import require_choice, require_list
from mcutool.options.extension import Extension
from mcutool.options.sizes import OptionalSize
from mcutool.support.errors import UsageError

Optimize = Literal["speed", "balanced", "ram"]
StateMode = Literal["keep", "reset"]
_PLAIN_FLAGS = (
    "ram_budget",
    "channels_last",
    "hop",
    "time_axis",
    "state",
    "max_iterations",
    "keep_inputs",
    "external_io",
    "row_input",
    "updatable",
    "max_slice",
)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How to compile a model.

    Parameters
    ----------
    optimize
        What to favour. `ram` gives up tuned kernels whose scratch would enlarge the arena.
    ram_budget
        The most bytes that the arena and the model's state may take together, such as 32K.
    shapes
        Shapes for inputs that have open axes, by name or as in0, in1, ... An open batch is 1.
    channels_last
        Give image and series inputs and outputs their channels last, as sensors deliver them.
    tie
        OUTPUT=INPUT: keep that output in the model, as that input of the next inference.
    hop
        The input is a window in time, which moves on this many frames a call.
    time_axis
        The input's axis of time, for a hop. By default it is the first after the batch.
    state
        Whether recurrent state passes from one inference to the next. Unless told, it does.
    passes
        Run the optional clean-up passes. They change no bit of an integer model's output.
    max_iterations
        How many rounds a loop may make before the inference ends with an error status.
    keep_inputs
        Leave the inputs as they were after an inference, which may take more RAM.
    external_io
        Read and write the caller's own buffers, so that inputs and outputs leave the arena.
    row_input
        Ask the caller for the first input a few rows at a time, so that it is never whole in RAM.
    updatable
        Keep weights and scales in one blob, which `mcutool pack` can replace with no new code.
    max_slice
        The most cycles that one slice of an inference may take. Long layers are cut by rows.
    plugins
        Custom operators and external layers: their declarations, or Python files that hold them.
    external
        Squashed layers, by number or name, in whose place the C calls external_layer_N.
    sources
        C files or folders with such functions, for whatever builds a program.
    """

    optimize: Optimize = "balanced"
    ram_budget: OptionalSize = OptionalSize()  # noqa: RUF009
    shapes: Mapping[str, Sequence[int]] = field(default_factory=dict)
    channels_last: bool = False
    tie: Sequence[str] = ()
    hop: int | None = None
    time_axis: int | None = None
    state: StateMode | None = None
    passes: bool = True
    max_iterations: int = 10_000
    keep_inputs: bool = False
    external_io: bool = False
    row_input: bool = False
    updatable: bool = False
    max_slice: int | None = None
    plugins: Sequence[str | os.PathLike[str] | Extension] = ()
    external: Sequence[int | str] = ()
    sources: Sequence[str | os.PathLike[str]] = ()

    def __post_init__(self) -> None:
        for name in ("tie", "plugins", "external", "sources"):
            require_list(name, getattr(self, name))
        require_choice("optimize", self.optimize, Optimize)
        if self.state is not None:
            require_choice("state", self.state, StateMode)
        if self.hop is None and self.time_axis is not None:
            raise UsageError("--time-axis is of no use without --hop.", "Add --hop N.")
        if self.hop is not None and self.hop < 1:
            raise UsageError(f"A hop of {self.hop} moves nothing.", "Give 1 or more frames.")
        if self.max_slice is not None and self.max_slice < 1:
            raise UsageError("A slice needs some time.", "Give cycles, as in --max-slice 400000.")
        for other in ("hop", "keep_inputs", "external_io") if self.row_input else ():
            if getattr(self, other):
                raise UsageError(
                    f"--row-input holds no whole input, and --{other.replace('_', '-')} needs one.",
                    "Leave one of them out.",
                )
        if not 0 <= self.max_iterations < 2**31:
            raise UsageError("The iteration limit is out of range.", "Give 0 to 2,147,483,647.")

    def time_axis_for(self, rank: int) -> int:
        return min(1, rank - 1) if self.time_axis is None else self.time_axis

    def flags(self) -> Iterator[str]:
        """As the command line spells them, less defaults, `sources` and the plugins' folders."""
        yield f"--optimize {self.optimize}"
        for name in _PLAIN_FLAGS:
            if (value := getattr(self, name)) != getattr(DEFAULTS, name):
                yield f"--{name.replace('_', '-')} {value}".removesuffix(" True")
        yield from ["--no-passes"] * (not self.passes)
        yield from (f"--shape {k}={','.join(map(str, v))}" for k, v in self.shapes.items())
        yield from (f"--tie {each}" for each in self.tie)
        files = (each for each in self.plugins if isinstance(each, str | os.PathLike))
        yield from (f"--plugin {Path(each).name}" for each in files)
        yield from (f"--external {layer}" for layer in self.external)


DEFAULTS = Settings()
