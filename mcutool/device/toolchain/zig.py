"""The ziglang package, which carries clang, lld and the sources of their support routines."""

import contextlib
import gzip
import importlib.metadata
import importlib.resources
import zlib
from pathlib import Path

from mcutool.device.architectures import SUPPORT
from mcutool.device.toolchain.workspace import cache_folder, open_workspace
from mcutool.support.errors import UsageError
from mcutool.support.outputs import staging_in
from mcutool.targets.board import Board

_PACKAGE = Path(str(importlib.resources.files("ziglang")))
ZIG = str(_PACKAGE / "zig")
ZIG_VERSION = importlib.metadata.version("ziglang")
CLANG_HEADERS = str(_PACKAGE / "lib" / "include")


def compiler_rt(board: Board) -> bytes:
    """An object with soft float, 64-bit division and the like. Takes seconds, so it is cached."""
    target, cpu = SUPPORT[board.architecture].zig_target(board)
    entry = cache_folder() / f"compiler_rt-{ZIG_VERSION}-{cpu}.gz"
    # The checksum that gzip keeps shows up a damaged entry.
    with contextlib.suppress(OSError, EOFError, zlib.error):
        if cached := gzip.decompress(entry.read_bytes()):
            return cached
    built = _build_compiler_rt(target, cpu)
    # Without a cache, the next build is only slower.
    with contextlib.suppress(UsageError), staging_in(entry.parent, entry) as staging:
        (staging / entry.name).write_bytes(gzip.compress(built))
        (staging / entry.name).replace(entry)
    return built


def _build_compiler_rt(target: str, cpu: str) -> bytes:
    with open_workspace({}) as workspace:
        workspace.run(
            *(ZIG, "build-obj", str(_PACKAGE / "lib" / "compiler_rt.zig")),
            *("-target", target, "-mcpu", cpu, "-OReleaseFast"),
            *("-fno-builtin", "-fno-compiler-rt", "-fstrip", "-fno-unwind-tables"),
            *("-ffunction-sections", "-fdata-sections", "-femit-bin=compiler_rt.o"),
            *("--cache-dir", "cache", "--global-cache-dir", "cache"),
        )
        return workspace.read("compiler_rt.o")
