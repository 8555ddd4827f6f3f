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
    "pico-sdk": ("CMakeLists.txt",),
}
_PICO, _PICO_2 = ("pico", "rp2040"), ("pico2", "rp2350-arm-s")
_PICOS = {
    **dict.fromkeys(("generic", "cortex-m0", "cortex-m0plus"), _PICO),
    **dict.fromkeys(("cortex-m3", "cortex-m4", "cortex-m23", "cortex-m33"), _PICO_2),
    **dict.fromkeys(("rv32imc", "rv32imac"), ("pico2", "rp2350-riscv")),
}
"""By CPU, the SDK's board and platform for the first Pico that runs its code."""
# These compile all of src/, with flags that the library cannot choose.
_SCANNING: tuple[Format, ...] = ("arduino", "platformio")
_CMAKE_OWN_TARGETS = re.compile(
    r"all|clean|help|install|preinstall|test|package(_source)?|(edit|rebuild)_cache"
    r"|ALL_BUILD|INSTALL|PACKAGE|RUN_TESTS|ZERO_CHECK|debug|optimized|general"
)
_PICO_SDK_TARGETS = re.compile(r"(pico|hardware|tinyusb|boot|bs2|cmsis)_\w+")


def always_has_runners(format: Format) -> bool:
    return format in ("arduino", "pico-sdk")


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
        sources, programs = source_files(bundle, {}), _sketches(bundle, cpu, runners)
    elif format == "pico-sdk":
        sources, programs = source_files(bundle, {}), _pico_programs(cpu, runners)
    else:
        sources, programs = source_files(bundle, runners), {}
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
            pico=_PICOS.get(cpu.name),
            program_units=_units_by_folder(programs),
            assembly=[unit for unit in units if unit.endswith(".S")],
        )
        for path in (*_BUILD_FILES[format], "README.md")
    }
    return sources | _encoded(described) | programs | _under("riscv", for_riscv)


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
    if format == "pico-sdk" and cpu.name not in _PICOS:
        raise UsageError(
            f"No Pico can run code for {cpu.name}.",
            "Give --cpu cortex-m0plus for a Pico, and cortex-m33 or rv32imac for a Pico 2.",
        )
    if format == "pico-sdk" and _PICO_SDK_TARGETS.fullmatch(name):
        raise UsageError(
            f"The Pico SDK keeps names such as {name!r} for its own libraries.",
            f"Choose another with --name, such as my_{name}.",
        )
    if format in ("cmake", "pico-sdk") and _CMAKE_OWN_TARGETS.fullmatch(name):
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


def _pico_programs(cpu: Cpu, runners: Mapping[str, Files]) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    for name, runner in runners.items():
        main = render_c("projects/pico-sdk/main.c.j2", name=name, cpu=cpu.name)
        files |= _under(f"test_{name}", {"main.c": main.encode(), **runner})
    return files


def _units_by_folder(files: Files) -> dict[str, list[str]]:
    folders: dict[str, list[str]] = {}
    for unit in translation_units(files):
        folders.setdefault(posixpath.dirname(unit), []).append(unit)
    return folders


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
