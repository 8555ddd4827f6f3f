"""A generated C library, held in memory."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from mcutool.codegen.layout import BlobLayout
from mcutool.ir.program.kernel import UserFunction
from mcutool.targets.cpu import Feature


@dataclass(frozen=True)
class Library:
    """The sources of one model, and the sizes that a caller of its C API needs."""

    name: str
    """The prefix of the C API, and the stem of its header."""
    files: Mapping[str, str]
    """Text by file name. They lie side by side, and each name begins with a model's."""
    input_bytes: tuple[int, ...]
    output_bytes: tuple[int, ...]
    arena_bytes: int
    constant_bytes: int
    """Weights and tables: a lower bound on flash that is known before compiling."""
    fingerprint: str
    """A hash of `files`, which each of them holds."""
    shaped_outputs: Mapping[int, int] = field(default_factory=dict)
    """The rank of each output whose shape depends on data, by its index."""
    step_layers: tuple[str, ...] = ()
    """A description of each step's layers, by the step number that an observer is given."""
    has_state: bool = True
    """Whether an inference may depend on those before it."""
    external_io: bool = False
    """Whether the caller binds its own buffers to the inputs and outputs."""
    row_input: bool = False
    """Whether it asks a function of the caller's for the rows of its first input."""
    user_functions: tuple[UserFunction, ...] = ()
    """The functions that it calls and the user must define."""
    checkpoint_bytes: int = 0
    """0 unless it trains. Then the inputs end with a target and a mode, the outputs with a loss."""
    blob: bytes = b""
    layout: BlobLayout | None = None
    """If it is updatable: the blob that it starts with, and what any other must agree with."""

    @property
    def model_inputs(self) -> range:
        """The indices that the header offers, which leave out those of training."""
        return range(len(self.input_bytes) - (2 if self.checkpoint_bytes else 0))

    @property
    def model_outputs(self) -> range:
        return range(len(self.output_bytes) - (1 if self.checkpoint_bytes else 0))

    @property
    def result_bytes(self) -> tuple[int, ...]:
        """The sizes of the runner's results: the outputs, then their dynamic shapes as int32."""
        return (*self.output_bytes, *(4 * rank for rank in self.shaped_outputs.values()))


@dataclass(frozen=True)
class Bundle:
    """One model or several, generated together. They share their kernels and one arena size."""

    name: str
    """The stem of every file but the models' headers. For one model, it is that model's name."""
    files: Mapping[str, str]
    arena_bytes: int
    """Enough for any of the models."""
    libraries: tuple[Library, ...]
    """One for each model, all with these same files."""
    needs: Feature
    """The CPU features that its kernels need."""
