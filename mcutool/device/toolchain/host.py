"""Builds the runner and a library as a program for this computer."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field

from mcutool.codegen.library import Library
from mcutool.codegen.runner import ServedModel, translation_units
from mcutool.device.toolchain import sources
from mcutool.device.toolchain.objects import compile_units
from mcutool.device.toolchain.user_code import gather_user_code
from mcutool.device.toolchain.workspace import find_compiler, open_workspace
from mcutool.device.toolchain.zig import ZIG

PROGRAM = "model.exe"  # Windows needs the suffix, and other systems do not mind it.
_BUILT_IN = (ZIG, "cc", "-g0")  # Debugging information would take a fifth of the time.
_NO_SUPPORT_ROUTINES = ("-rtlib=none",) if sys.platform == "linux" else ()
"""zig takes seconds to compile them on first use, and on Linux no kernel calls one."""


@dataclass(frozen=True)
class HostProgram:
    """Serves a model on its standard input and output."""

    executable: bytes = field(repr=False)
    build_id: str
    model: ServedModel


def build_host(library: Library, cc: str | None = None, flags: Sequence[str] = ()) -> HostProgram:
    """A program that speaks the serial protocol.

    It is compiled with the built-in clang, or with `cc`. `flags` follow and override the defaults.
    """
    return _build(library, sources.host_runner(), cc, flags)


def build_batch(library: Library, cc: str | None = None) -> HostProgram:
    """Like `build_host`, for a program that only turns a stream of inputs into outputs."""
    return _build(library, sources.batch_runner(), cc, () if cc else _NO_SUPPORT_ROUTINES)


def _build(
    library: Library, runner: dict[str, bytes], cc: str | None, flags: Sequence[str]
) -> HostProgram:
    compiler = _BUILT_IN if cc is None else (find_compiler(cc),)
    command = (*compiler, *sources.C_FLAGS, *flags)
    user = gather_user_code(library)
    files, model, build_id = sources.bind(library, runner | user.files, command)
    with open_workspace(files) as workspace, user.explaining_errors():
        objects = compile_units(workspace, command, translation_units(runner), runner)
        units = translation_units(files.keys() - runner.keys())
        workspace.run(*command, *user.include_flags, *units, *objects, "-o", PROGRAM)
        executable = workspace.read(PROGRAM)
    return HostProgram(executable, build_id, model)
