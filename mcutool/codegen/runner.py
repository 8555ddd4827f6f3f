"""The sources of the test runner, and the id by which it tells which library it serves."""

import hashlib
import posixpath
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from mcutool.backend.plan import Plan
from mcutool.codegen.binding import binding
from mcutool.codegen.generate import generate_library
from mcutool.codegen.library import Library
from mcutool.codegen.render import render
from mcutool.support.resources import FIRMWARE

FIRMWARE_NAME = "model"
"""The library's name inside firmware. It is fixed, so that renaming a file keeps the build id."""
BINDING = "runner/mcu_binding.c"
ID_BYTES = 8
_NO_ID = "00" * ID_BYTES


@dataclass(frozen=True)
class ServedModel:
    """What the harness must know of a library that a runner serves, whoever compiled the two."""

    source_id: str
    """A hash of the library, its binding and the portable runner. The running image reports it."""
    input_bytes: tuple[int, ...]
    output_bytes: tuple[int, ...]
    step_layers: tuple[str, ...]
    has_state: bool
    served_state_bytes: int = 0
    """If it trains: its checkpoint, which is served as one more input and one more output."""

    @classmethod
    def of(cls, library: Library) -> "ServedModel":
        files = library_files(library) | runner_with() | {BINDING: binding(library, _NO_ID, _NO_ID)}
        return cls(
            hash_files(files, ()),
            library.input_bytes,
            library.result_bytes,
            library.step_layers,
            library.has_state,
            library.checkpoint_bytes,
        )


def served_model(plan: Plan) -> ServedModel:
    """Its id does not depend on the name that a user gives the library."""
    return ServedModel.of(generate_library(plan, FIRMWARE_NAME))


def portable_runner(library: Library, model: ServedModel) -> dict[str, bytes]:
    """The files that serve `library` from a user's own firmware, to lie beside its header."""
    files = runner_with() | {BINDING: binding(library, model.source_id, _NO_ID)}
    stamp = render("firmware/stamp.j2", fingerprint=hash_files(runner_with(), ())).encode()
    return {posixpath.basename(path): content + stamp for path, content in files.items()}


def translation_units(names: Iterable[str]) -> list[str]:
    return sorted(name for name in names if name.endswith((".c", ".S")))


def library_files(library: Library) -> dict[str, bytes]:
    return {f"src/{name}": text.encode() for name, text in library.files.items()}


def runner_with(*platform: Path) -> dict[str, bytes]:
    return under_runner(*sorted((FIRMWARE / "runner").glob("*.[ch]")), *platform)


def under_runner(*files: Path) -> dict[str, bytes]:
    return {f"runner/{file.name}": read_source(file) for file in files}


def read_source(file: Path) -> bytes:
    """A checkout with Windows line endings must give the same id."""
    return file.read_bytes().replace(b"\r\n", b"\n")


def hash_files(files: Mapping[str, bytes], settings: Iterable[str]) -> str:
    digests = sorted((name, hashlib.sha256(content).hexdigest()) for name, content in files.items())
    return hashlib.sha256(repr((digests, list(settings))).encode()).digest()[:ID_BYTES].hex()
