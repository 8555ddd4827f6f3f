"""The files of each format. Those that describe it to its tool come from templates/projects/."""

import re
from collections.abc import Mapping
from typing import Literal, get_args

from mcutool.codegen.render import render
from mcutool.cpu import GENERIC
from mcutool.errors import UsageError
from mcutool.projects.project import Project
from mcutool.toolchain.sources import translation_units

Format = Literal["plain", "cmake", "zephyr", "arduino", "platformio", "esp-idf"]

_BUILD_FILES: Mapping[Format, tuple[str, ...]] = {
    "plain": (),
    "cmake": ("CMakeLists.txt",),
    "zephyr": ("zephyr/module.yml", "zephyr/CMakeLists.txt", "zephyr/Kconfig"),
    "arduino": ("library.properties",),
    "platformio": ("library.json",),
    "esp-idf": ("CMakeLists.txt",),
}
# These compile all of src/, with flags that the library cannot choose.
_SCANNING: tuple[Format, ...] = ("arduino", "platformio")
_CMAKE_OWN_TARGETS = re.compile(
    r"all|clean|help|install|preinstall|test|package(_source)?|(edit|rebuild)_cache"
    r"|ALL_BUILD|INSTALL|PACKAGE|RUN_TESTS|ZERO_CHECK|debug|optimized|general"
)


def lay_out(project: Project, format: Format) -> dict[str, bytes]:
    """Every file of the output folder, by relative POSIX path."""
    _check(project, format)
    sources = _encoded(project.sources)
    # Two Arduino libraries with a runner in src/ would clash, so there it lies in a sketch.
    sketches = _sketches(project) if format == "arduino" else {}
    if project.has_runner and not sketches:
        sources |= project.members[0].runner
    if format in _SCANNING:
        sources = _under("src", _with_fpu_assembled(sources))

    units = translation_units(sources)
    described = {
        path: render(
            f"projects/{format}/{path.rpartition('/')[2]}.j2",
            project=project,
            libraries=[member.library for member in project.members],
            units=units,
            assembly=[unit for unit in units if unit.endswith(".S")],
        )
        for path in (*_BUILD_FILES[format], "README.md")
    }
    return sources | _encoded(described) | sketches


def _check(project: Project, format: Format) -> None:
    if format not in get_args(Format):
        raise UsageError(
            f"There is no format called {format!r}.",
            f"Choose one of {', '.join(get_args(Format))}.",
        )
    if format == "esp-idf" and project.cpu != GENERIC:
        raise UsageError(
            f"ESP-IDF builds for Xtensa and RISC-V, which cannot run code for {project.cpu.name}.",
            "Give --cpu generic, and no --board.",
        )
    if format == "cmake" and _CMAKE_OWN_TARGETS.fullmatch(project.name):
        raise UsageError(
            f"CMake keeps the name {project.name!r} for itself.",
            f"Choose another with --name, such as {project.name}_model.",
        )


def _with_fpu_assembled(sources: Mapping[str, bytes]) -> dict[str, bytes]:
    """Makes the FPU kernels independent of the float options that a core gives the assembler."""
    if not any(b"__ARM_FP" in text for path, text in sources.items() if path.endswith(".inc")):
        return dict(sources)
    prelude = render("projects/fpu.S.j2").encode()
    return {path: prelude + text if path.endswith(".S") else text for path, text in sources.items()}


def _sketches(project: Project) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    for member in project.members:
        for purpose, support in (("run", {}), ("test", member.runner)):
            sketch = f"{purpose}_{member.library.name}"
            text = render(
                f"projects/arduino/{purpose}.ino.j2", library=member.library, cpu=project.cpu.name
            )
            files |= _under(f"examples/{sketch}", {f"{sketch}.ino": text.encode(), **support})
    return files


def _under(folder: str, files: Mapping[str, bytes]) -> dict[str, bytes]:
    return {f"{folder}/{path}": content for path, content in files.items()}


def _encoded(files: Mapping[str, str]) -> dict[str, bytes]:
    return {path: text.encode() for path, text in files.items()}
