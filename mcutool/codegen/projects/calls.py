"""The example call that the READMEs and the example sketch show."""

from collections.abc import Sequence
from dataclasses import dataclass

from mcutool.codegen.library import Library
from mcutool.codegen.render import render_c


@dataclass(frozen=True)
class ExampleCall:
    name: str
    macro: str
    inputs: range
    outputs: range
    run: str
    """The template of the function that runs the model."""

    @classmethod
    def of(cls, library: Library) -> "ExampleCall":
        memory = "external" if library.external_io else "rows" if library.row_input else "arena"
        return cls(
            name=library.name,
            macro=library.name.upper(),
            inputs=library.model_inputs,
            outputs=library.model_outputs,
            run=f"projects/call/{memory}.j2",
        )

    @property
    def parameters(self) -> list[str]:
        return self._each("const void *in", "void *out")

    @property
    def arguments(self) -> list[str]:
        """The sketch's buffers."""
        return self._each("input", "output")

    def _each(self, input: str, output: str) -> list[str]:
        return [f"{input}{i}" for i in self.inputs] + [f"{output}{i}" for i in self.outputs]


def example_code(libraries: Sequence[Library], arena_bytes: int) -> str:
    calls = [ExampleCall.of(library) for library in libraries]
    parts = ["projects/call/shared.j2"] if len(calls) > 1 else []
    # C has no empty arrays.
    arena_size = f"{calls[0].macro}_ARENA_BYTES" if arena_bytes else "1"
    return render_c("projects/call/call.j2", *parts, calls=calls, arena_size=arena_size)
