"""The compilers that can build for a board: the built-in clang, or the user's GCC."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from mcutool.device.architectures import SUPPORT
from mcutool.device.toolchain.sources import C_FLAGS
from mcutool.device.toolchain.workspace import find_compiler, run
from mcutool.device.toolchain.zig import CLANG_HEADERS, ZIG, ZIG_VERSION, compiler_rt
from mcutool.support.errors import ToolchainError
from mcutool.targets.board import Board

_FIRMWARE_FLAGS = (
    *C_FLAGS,
    "-ffreestanding",
    "-fomit-frame-pointer",
    "-ffunction-sections",
    "-fdata-sections",
)


@dataclass(frozen=True)
class CrossCompiler:
    version: str
    compile: tuple[str, ...]
    """The command up to `flags`. Only this and `link` hold paths of this computer."""
    flags: tuple[str, ...]
    link: tuple[str, ...]
    linker_prefix: str
    """What goes before an option to make `link` hand it to the linker."""
    support_name: str
    support: Callable[[], bytes]
    """Gives the routines that the compiler calls for arithmetic that the core lacks."""


def find_cross_compiler(board: Board, cc: str | None) -> CrossCompiler:
    core = SUPPORT[board.architecture].core_flags(board)
    return _clang(board, core) if cc is None else _gcc(board, core, cc)


@functools.cache
def _clang_version() -> str:
    return run([ZIG, "clang", "-dumpversion"]).strip()


def _clang(board: Board, core: tuple[str, ...]) -> CrossCompiler:
    return CrossCompiler(
        version=f"clang {_clang_version()} (ziglang {ZIG_VERSION})",
        compile=(ZIG, "clang", "-nostdinc", "-isystem", CLANG_HEADERS),
        flags=(f"--target={board.architecture.triple}", *core, *_FIRMWARE_FLAGS),
        link=(ZIG, "ld.lld"),
        linker_prefix="",
        support_name="compiler_rt.o",
        support=lambda: compiler_rt(board),
    )


def _gcc(board: Board, core: tuple[str, ...], cc: str) -> CrossCompiler:
    gcc = find_compiler(cc)
    machine = run([gcc, "-dumpmachine"]).strip()
    if machine.partition("-")[0] not in board.architecture.gcc_machines:
        raise ToolchainError(
            f"{cc} compiles for {machine or 'an unknown machine'}, not for a {board.cpu.name}.",
            f"Use --cc {board.architecture.gcc}, or leave out --cc to use the built-in compiler.",
        )
    # The banner opens with the program's file name, which says nothing about the compiler.
    release = run([gcc, "--version"]).splitlines()[0].partition(" ")[2]
    return CrossCompiler(
        version=f"{machine}-gcc {release}",
        compile=(gcc,),
        flags=(*core, *_FIRMWARE_FLAGS),
        link=(gcc, *core, "-nostdlib"),
        linker_prefix="-Wl,",
        support_name="libgcc.a",
        support=lambda: Path(run([gcc, *core, "-print-libgcc-file-name"]).strip()).read_bytes(),
    )
