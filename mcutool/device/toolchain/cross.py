"""The compilers that can build for a board: the built-in clang, or the user's Arm GCC."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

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
    return _clang(board) if cc is None else _gcc(board, cc)


def _core_flags(board: Board) -> tuple[str, ...]:
    # Both compilers default to all that the core can have, and only GCC can spell that.
    fpu = () if board.fpu in (None, "auto") else (f"-mfpu={board.fpu}",)
    abi = "hard" if board.fpu else "soft"
    return (f"-mcpu={board.cpu.name}", "-mthumb", *fpu, f"-mfloat-abi={abi}")


@functools.cache
def _clang_version() -> str:
    return run([ZIG, "clang", "-dumpversion"]).strip()


def _clang(board: Board) -> CrossCompiler:
    return CrossCompiler(
        version=f"clang {_clang_version()} (ziglang {ZIG_VERSION})",
        compile=(ZIG, "clang", "-nostdinc", "-isystem", CLANG_HEADERS),
        flags=("--target=arm-none-eabi", *_core_flags(board), *_FIRMWARE_FLAGS),
        link=(ZIG, "ld.lld"),
        linker_prefix="",
        support_name="compiler_rt.o",
        support=lambda: compiler_rt(board),
    )


def _gcc(board: Board, cc: str) -> CrossCompiler:
    gcc, core = find_compiler(cc), _core_flags(board)
    machine = run([gcc, "-dumpmachine"]).strip()
    if not machine.startswith("arm-"):
        raise ToolchainError(
            f"{cc} compiles for {machine or 'an unknown machine'}, not for a {board.cpu.name}.",
            "Use --cc arm-none-eabi-gcc, or leave out --cc to use the built-in compiler.",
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
