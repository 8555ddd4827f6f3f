"""Gathers the files of a build: the library under src/, and all else under runner/."""

import hashlib
import posixpath
import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from mcutool.board import Board
from mcutool.codegen.library import Library
from mcutool.codegen.render import render
from mcutool.resources import FIRMWARE
from mcutool.toolchain.binding import binding

BINDING = "runner/mcu_binding.c"
LINKER_SCRIPT = "runner/firmware.ld"
ID_BYTES = 8
_NO_ID = "00" * ID_BYTES
_CORES_WITH_CACHES = ("cortex-m7", "cortex-m55")

# A fused multiply-add rounds once where the simulator rounds twice.
C_FLAGS = ("-std=c99", "-O2", "-ffp-contract=off", "-Isrc")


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
        files = (
            _library_files(library) | _runner_with() | {BINDING: binding(library, _NO_ID, _NO_ID)}
        )
        return cls(
            _hash(files, ()),
            library.input_bytes,
            library.result_bytes,
            library.step_layers,
            library.has_state,
            library.checkpoint_bytes,
        )


def portable_runner(library: Library, model: ServedModel) -> dict[str, bytes]:
    """The files that serve `library` from a user's own firmware, to lie beside its header."""
    files = _runner_with() | {BINDING: binding(library, model.source_id, _NO_ID)}
    stamp = render("firmware/stamp.j2", fingerprint=_hash(_runner_with(), ())).encode()
    return {posixpath.basename(path): content + stamp for path, content in files.items()}


def host_runner() -> dict[str, bytes]:
    return _runner_with(FIRMWARE / "startup" / "mcu_host.c")


def board_runner(board: Board) -> dict[str, bytes]:
    return {
        **_runner_with(
            FIRMWARE / "startup" / "mcu_cortex_m.c",
            FIRMWARE / "startup" / "mcu_memory.c",
            *sorted((FIRMWARE / "chips").glob("*.h")),
        ),
        **_driver(board),
        "runner/mcu_board.h": _board_header(board),
        LINKER_SCRIPT: linker_script(board),
    }


def _driver(board: Board) -> dict[str, bytes]:
    driver = board.own_driver or FIRMWARE / "chips" / f"{board.chip}.c"
    headers = sorted(driver.parent.glob("*.h")) if board.own_driver else []
    return _under_runner(driver, *headers)


def _board_header(board: Board) -> bytes:
    uart = replace(board.uart, clock_hz=board.uart.clock_hz or board.clock_hz)
    settings = {
        "CLOCK_HZ": board.clock_hz,
        "APPLICATION_OFFSET": board.application_offset,
        "CORE_MAY_HAVE_CACHES": int(board.cpu.name in _CORES_WITH_CACHES),
        **{f"UART_{key.upper()}": v for key, v in asdict(uart).items() if v is not None},
    }
    return render("firmware/mcu_board.h.j2", settings=settings).encode()


def linker_script(board: Board) -> bytes:
    return render("firmware/firmware.ld.j2", board=board).encode()


def bind(
    library: Library, runner: Mapping[str, bytes], settings: Iterable[str]
) -> tuple[dict[str, bytes], ServedModel, str]:
    """Every file of a build, what it serves, and its id: a hash of the files and `settings`."""
    model = ServedModel.of(library)
    build_id = _hash(runner, (model.source_id, *settings))
    bound = binding(library, model.source_id, build_id)
    return {**_library_files(library), **runner, BINDING: bound}, model, build_id


def translation_units(names: Iterable[str]) -> list[str]:
    return sorted(name for name in names if name.endswith((".c", ".S")))


def with_includes(unit: str, files: Mapping[str, bytes]) -> tuple[bytes, ...] | None:
    """A unit and the headers that it names in quotes, at any depth. None if `files` lacks one."""
    names = [unit]
    for name in names:
        if name not in files:
            return None
        for header in re.findall(rb'#include "(.+?)"', files[name]):
            if (path := posixpath.join(posixpath.dirname(name), header.decode())) not in names:
                names.append(path)
    return tuple(files[name] for name in names)


def _library_files(library: Library) -> dict[str, bytes]:
    return {f"src/{name}": text.encode() for name, text in library.files.items()}


def _runner_with(*platform: Path) -> dict[str, bytes]:
    return _under_runner(*sorted((FIRMWARE / "runner").glob("*.[ch]")), *platform)


def _under_runner(*files: Path) -> dict[str, bytes]:
    return {f"runner/{file.name}": read_source(file) for file in files}


def read_source(file: Path) -> bytes:
    """A checkout with Windows line endings must give the same id."""
    return file.read_bytes().replace(b"\r\n", b"\n")


def _hash(files: Mapping[str, bytes], settings: Iterable[str]) -> str:
    digests = sorted((name, hashlib.sha256(content).hexdigest()) for name, content in files.items())
    return hashlib.sha256(repr((digests, list(settings))).encode()).digest()[:ID_BYTES].hex()
