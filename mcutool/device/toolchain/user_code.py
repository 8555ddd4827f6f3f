"""The C in which users define the functions that a library calls."""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mcutool.codegen.library import Library
from mcutool.codegen.runner import read_source
from mcutool.device.toolchain.workspace import CommandError
from mcutool.ir.program.kernel import UserFunction
from mcutool.support.errors import ToolchainError, UsageError
from mcutool.support.resources import FIRMWARE

_UNITS = (".c", ".S")
_HEADERS = (".h", ".inc")
_WHERE_TO_DEFINE = "Give its C file with --source, or under `sources` in the declaration."


@dataclass(frozen=True)
class UserCode:
    functions: Sequence[UserFunction] = ()
    files: dict[str, bytes] = field(default_factory=dict)
    """By their place in a build."""
    include_flags: tuple[str, ...] = ()

    @contextlib.contextmanager
    def explaining_errors(self) -> Iterator[None]:
        """Explains a failure to compile or link."""
        try:
            yield
        except CommandError as error:
            for function in self.functions:
                # As lld and GNU ld say it. Mach-O puts an underscore first.
                if re.search(rf"undefined.*[ `]_?{function.symbol}\b", error.output):
                    raise ToolchainError(_undefined(function), _WHERE_TO_DEFINE) from error
            if not self.functions:
                raise
            remedy = (
                "Check your C, which is under user/ above. It must be C99, and on a board it "
                "has no C library beyond memcpy, memmove, memset and memcmp."
            )
            raise ToolchainError(error.cause, remedy) from error


def gather_user_code(library: Library, is_freestanding: bool = False) -> UserCode:
    if not library.user_functions:
        return UserCode()
    given = dict.fromkeys(path for each in library.user_functions for path in each.sources)
    if not given:
        raise UsageError(_undefined(library.user_functions[0]), _WHERE_TO_DEFINE)
    contents = {path: content for source in given for path, content in _read(source).items()}
    # Files keep their places relative to each other, and the build id knows no more of their paths.
    root = _common_folder(contents)
    places = {path: "user" / path.relative_to(root) for path in contents}
    files = {places[path].as_posix(): content for path, content in contents.items()}
    flags = tuple(dict.fromkeys(f"-I{place.parent.as_posix()}" for place in places.values()))
    if is_freestanding:
        files["runner/include/string.h"] = read_source(FIRMWARE / "include" / "string.h")
        flags += ("-idirafter", "runner/include")
    return UserCode(library.user_functions, files, flags)


def _common_folder(files: Iterable[Path]) -> str:
    try:
        return os.path.commonpath([file.parent for file in files])
    except ValueError as error:
        raise UsageError("The C sources are on several drives.", "Put them on one.") from error


def _undefined(function: UserFunction) -> str:
    return f"No source defines the C function {function.symbol}, which {function.author} needs."


def _read(source: Path) -> Mapping[Path, bytes]:
    """A file or those of a folder, and the headers beside them."""
    try:
        path = source.resolve(strict=True)
        beside = sorted((path if path.is_dir() else path.parent).iterdir())
        units = [each for each in (beside if path.is_dir() else [path]) if each.suffix in _UNITS]
        if not units:
            raise UsageError(
                f"The source {source} is not C, nor a folder with C directly in it.",
                "Give .c or .S files, or their folder.",
            )
        headers = (each for each in beside if each.suffix in _HEADERS and each.is_file())
        return {each: read_source(each) for each in (*units, *headers)}
    except OSError as error:
        raise UsageError(
            f"The source {source} cannot be read: {error.strerror}.", "Check its path."
        ) from error
