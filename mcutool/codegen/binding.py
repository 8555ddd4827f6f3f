"""Writes the C through which the runner reaches a model's library."""

from dataclasses import dataclass

from mcutool.codegen import csyntax
from mcutool.codegen.library import Library
from mcutool.codegen.render import render_c


@dataclass(frozen=True)
class _Buffer:
    """An input or output that the binding holds for a model with external ones."""

    side: str
    index: int
    symbol: str
    size: str


def binding(library: Library, source_id: str, build_id: str) -> bytes:
    macro, trains = library.name.upper(), library.checkpoint_bytes > 0
    inputs, outputs = library.model_inputs, library.model_outputs
    buffers = [
        _Buffer(side, index, f"{side}_{index}", f"{macro}_{side.upper()}_{index}_BYTES")
        for side, indices in (("input", inputs), ("output", outputs))
        for index in indices
    ]
    parts = {"training": trains, "rows": library.row_input, "updatable": bool(library.blob)}
    return render_c(
        "firmware/mcu_binding.c.j2",
        *(f"firmware/binding_{part}.c.j2" for part, is_wanted in parts.items() if is_wanted),
        name=library.name,
        macro=macro,
        fingerprint=library.fingerprint,
        inputs=inputs,
        outputs=outputs,
        buffers=buffers if library.external_io else (),
        shaped=library.shaped_outputs,
        source_id=_initializer(source_id),
        build_id=_initializer(build_id),
    ).encode()


def _initializer(digits: str) -> str:
    return csyntax.initializer(f"0x{byte:02x}" for byte in bytes.fromhex(digits))
