"""The files of each format. Those that describe it to its tool come from templates/projects/."""

import posixpath
import re
from collections.abc import Mapping

from mcutool.backend.plan.plan import ARENA_ALIGNMENT
from mcutool.codegen.library import Bundle
from mcutool.codegen.projects import Format
from mcutool.codegen.projects.calls import ExampleCall, example_code
from mcutool.codegen.render import render, render_c
from mcutool.codegen.runner import translation_units
from mcutool.codegen.runtime import makes_unaligned_accesses
from mcutool.support.errors import UsageError
from mcutool.targets.architecture import CORTEX_M
from mcutool.targets.cpu import GENERIC, Cpu, Feature

Files = Mapping[str, bytes]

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


def always_has_runners(format: Format) -> bool:
    return format == "arduino"


def picks_by_chip(format: Format, cpu: Cpu) -> bool:
    """Whether the folder also holds code for RISC-V, which its build takes on such a chip."""
    return format == "esp-idf" and cpu == GENERIC


def source_files(bundle: Bundle, runners: Mapping[str, Files]) -> dict[str, bytes]:
    return _encoded(bundle.files) | {p: text for r in runners.values() for p, text in r.items()}


def lay_out(
    bundle: Bundle, cpu: Cpu, format: Format, runners: Mapping[str, Files], for_riscv: Files
) -> Files:
    """Every file of the output folder, by POSIX path. `runners` are by their models' names.

    `for_riscv` has the source files of the same models, where the format `picks_by_chip`.
    """
    _check(bundle.name, cpu, format)
    if format == "arduino":
        # Two libraries with a runner in src/ would clash, so each runner lies in its sketch.
        sources, sketches = source_files(bundle, {}), _sketches(bundle, cpu, runners)
    else:
        sources, sketches = source_files(bundle, runners), {}
    if format in _SCANNING:
        preamble = target_preamble(bundle.needs).encode() if cpu.architecture == CORTEX_M else b""
        sources |= {path: preamble + text for path, text in sources.items() if path.endswith(".S")}
        sources = _under("src", sources)

    units = translation_units(sources)
    described = {
        path: render(
            f"projects/{format}/{posixpath.basename(path)}.j2",
            bundle=bundle,
            cpu=cpu.name,
            headers=[f"{library.name}.h" for library in bundle.libraries],
            example_code=example_code(bundle.libraries, bundle.arena_bytes),
            arena_alignment=ARENA_ALIGNMENT,
            is_unaligned=makes_unaligned_accesses(bundle.needs),
            uses_helium=Feature.MVE in bundle.needs,
            units=units,
            riscv_units=translation_units(for_riscv),
            assembly=[unit for unit in units if unit.endswith(".S")],
        )
        for path in (*_BUILD_FILES[format], "README.md")
    }
    return sources | _encoded(described) | sketches | _under("riscv", for_riscv)


def _check(name: str, cpu: Cpu, format: Format) -> None:
    if format not in _BUILD_FILES:
        raise UsageError(
            f"There is no format called {format!r}.", f"Choose one of {', '.join(_BUILD_FILES)}."
        )
    if format == "esp-idf" and cpu.architecture == CORTEX_M:
        raise UsageError(
            f"ESP-IDF builds for Xtensa and RISC-V, which cannot run code for {cpu.name}.",
            "Give --cpu generic, and no --board.",
        )
    if format == "cmake" and _CMAKE_OWN_TARGETS.fullmatch(name):
        raise UsageError(
            f"CMake keeps the name {name!r} for itself.",
            f"Choose another with --name, such as {name}_model.",
        )


def _sketches(bundle: Bundle, cpu: Cpu, runners: Mapping[str, Files]) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    for library in bundle.libraries:
        for purpose, support in (("run", {}), ("test", runners[library.name])):
            sketch = f"{purpose}_{library.name}"
            text = render_c(
                f"projects/arduino/{purpose}.ino.j2",
                call=ExampleCall.of(library),
                example_code=example_code([library], bundle.arena_bytes),
                cpu=cpu.name,
            )
            files |= _under(f"examples/{sketch}", {f"{sketch}.ino": text.encode(), **support})
    return files


def _under(folder: str, files: Files) -> dict[str, bytes]:
    return {f"{folder}/{path}": content for path, content in files.items()}


def _encoded(files: Mapping[str, str]) -> dict[str, bytes]:
    return {path: text.encode() for path, text in files.items()}


def target_preamble(needs: Feature) -> str:
    """Selects the oldest architecture that has `needs`, which links with code for any later one.

    The directives make a library's assembly independent of the assembler's options.
    """
    directives, macros = [".arch armv6-m"], ["__thumb__"]
    if needs & (Feature.DSP | Feature.FPU | Feature.MVE):
        directives = [".arch armv8.1-m.main" if Feature.MVE in needs else ".arch armv7e-m"]
        macros.append("__ARM_FEATURE_DSP")
    if Feature.FPU in needs:  # Only C that was compiled for an FPU calls these kernels.
        directives.append(".fpu fpv4-sp-d16")
        macros.append("__ARM_FP")
    if Feature.MVE in needs:
        directives += [".arch_extension dsp", ".arch_extension mve"]
        macros.append("__ARM_FEATURE_MVE")
    return render("projects/target.S.j2", directives=directives, macros=macros)
