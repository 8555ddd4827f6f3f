"""Gathers the files of a build: the library under src/, and all else under runner/."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from pathlib import Path

from mcutool.board import Board
from mcutool.codegen.library import Library
from mcutool.codegen.render import render
from mcutool.resources import FIRMWARE

BINDING = "runner/mcu_binding.c"
LINKER_SCRIPT = "runner/firmware.ld"
BUILD_ID_BYTES = 8

# A fused multiply-add rounds once where the simulator rounds twice.
C_FLAGS = ("-std=c99", "-O2", "-ffp-contract=off", "-Isrc")


def host_runner() -> dict[str, bytes]:
    return _runner_with(FIRMWARE / "startup" / "mcu_host.c")


def board_runner(board: Board) -> dict[str, bytes]:
    return {
        **_runner_with(
            FIRMWARE / "startup" / "mcu_cortex_m.c",
            FIRMWARE / "startup" / "mcu_memory.c",
            *sorted((FIRMWARE / "chips").glob("*.h")),
            FIRMWARE / "chips" / f"{board.chip}.c",
        ),
        "runner/mcu_board.h": _board_header(board),
        LINKER_SCRIPT: linker_script(board),
    }


def _board_header(board: Board) -> bytes:
    uart = replace(board.uart, clock_hz=board.uart.clock_hz or board.clock_hz)
    settings = {f"UART_{key.upper()}": v for key, v in asdict(uart).items() if v is not None}
    return render(
        "firmware/mcu_board.h.j2", description=board.description, settings=settings
    ).encode()


def linker_script(board: Board) -> bytes:
    return render("firmware/firmware.ld.j2", board=board).encode()


def bind(
    library: Library, runner: Mapping[str, bytes], settings: Iterable[str]
) -> tuple[dict[str, bytes], str]:
    """Every file of a build, and its id: a hash of those files and of the compiler's settings."""
    files = {f"src/{name}": text.encode() for name, text in library.files.items()} | dict(runner)
    # The binding holds the id, so it is hashed with zeros in that place.
    build_id = _hash(files | {BINDING: _binding(library, bytes(BUILD_ID_BYTES))}, settings)
    return files | {BINDING: _binding(library, build_id)}, build_id.hex()


def translation_units(names: Iterable[str]) -> list[str]:
    return sorted(name for name in names if name.endswith((".c", ".S")))


def _runner_with(*platform: Path) -> dict[str, bytes]:
    # Read as text, so that a checkout with Windows line endings gives the same id.
    return {
        f"runner/{file.name}": file.read_text(encoding="utf-8").encode()
        for file in (*sorted((FIRMWARE / "runner").glob("*.[ch]")), *platform)
    }


def _binding(library: Library, build_id: bytes) -> bytes:
    counts = {"input": len(library.input_bytes), "output": len(library.output_bytes)}
    ports = [(kind, index) for kind, count in counts.items() for index in range(count)]
    return render(
        "firmware/mcu_binding.c.j2",
        name=library.name,
        macro=library.name.upper(),
        inputs=range(len(library.input_bytes)),
        outputs=range(len(library.output_bytes)),
        external=ports if library.external_io else (),
        has_steps=library.has_steps,
        shaped=library.shaped_outputs,
        build_id=[f"0x{byte:02x}" for byte in build_id],
    ).encode()


def _hash(files: Mapping[str, bytes], settings: Iterable[str]) -> bytes:
    digests = sorted((name, hashlib.sha256(content).hexdigest()) for name, content in files.items())
    return hashlib.sha256(repr((digests, list(settings))).encode()).digest()[:BUILD_ID_BYTES]
