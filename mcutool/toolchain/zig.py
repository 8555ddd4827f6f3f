"""The ziglang package, which carries clang, lld and the sources of their support routines."""

import importlib.metadata
import importlib.resources
import tempfile
from pathlib import Path

import platformdirs

from mcutool.board import Board
from mcutool.errors import ToolchainError
from mcutool.toolchain.workspace import run

_PACKAGE = Path(str(importlib.resources.files("ziglang")))
ZIG = str(_PACKAGE / "zig")
ZIG_VERSION = importlib.metadata.version("ziglang")
CLANG_HEADERS = str(_PACKAGE / "lib" / "include")

_FPU_FEATURES = {
    "fpv4-sp-d16": "vfp4d16sp",
    "fpv5-sp-d16": "fp_armv8d16sp",
    "fpv5-d16": "fp_armv8d16",
    "auto": "fp_armv8d16",
}


def compiler_rt(board: Board) -> bytes:
    """An object with soft float, 64-bit division and the like. Takes seconds, so it is cached."""
    abi, cpu = "eabi", board.cpu.name.replace("-", "_")
    if board.fpu:
        abi, cpu = "eabihf", f"{cpu}+{_FPU_FEATURES[board.fpu]}"
    cached = platformdirs.user_cache_path("mcutool") / f"compiler_rt-{ZIG_VERSION}-{cpu}.o"
    try:
        if not cached.exists():
            _build_compiler_rt(f"thumb-freestanding-{abi}", cpu, cached)
        return cached.read_bytes()
    except OSError as error:
        raise ToolchainError(
            f"The compiler's support routines cannot be kept in {cached.parent}: {error.strerror}.",
            "Make that folder writable.",
        ) from error


def _build_compiler_rt(target: str, cpu: str, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    # Built aside and then renamed, so that a parallel build never reads half a file.
    with tempfile.TemporaryDirectory(dir=destination.parent) as folder:
        command = [
            *(ZIG, "build-obj", str(_PACKAGE / "lib" / "compiler_rt.zig")),
            *("-target", target, "-mcpu", cpu, "-OReleaseFast"),
            *("-fno-builtin", "-fno-compiler-rt", "-fstrip", "-fno-unwind-tables"),
            *("-ffunction-sections", "-fdata-sections", "-femit-bin=compiler_rt.o"),
            *("--cache-dir", "cache", "--global-cache-dir", "cache"),
        ]
        run(command, Path(folder))
        if not destination.exists():  # Windows cannot replace a file that is being read.
            Path(folder, "compiler_rt.o").replace(destination)
