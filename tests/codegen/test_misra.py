"""cppcheck's MISRA C:2012 rules find only the deviations that docs/misra.md lists."""

import re
import subprocess
from dataclasses import replace
from pathlib import Path

import mcutool
from mcutool import Settings
from mcutool.backend.variants.registry import variants
from mcutool.codegen.runtime import kernels_header
from mcutool.ops.registry import operators
from mcutool.support.resources import FIRMWARE
from tests.codegen.test_updatable import network
from tests.helpers.needs import need_program

PAGE = Path(__file__).parents[2] / "docs" / "misra.md"
FLAGS = (
    *("--addon=misra", "--std=c99", "--platform=unix32", "--enable=warning,portability,style"),
    *("-D__GNUC__", "-D__ARM_FEATURE_DSP", "-D__ARM_FEATURE_UNALIGNED", "-D__ARM_FP"),
    *("-D__ARM_FEATURE_MVE", "-D__thumb__", "-D__riscv", "-D__riscv_xlen=32", "-D__riscv_mul"),
    *("-DINT_MAX=2147483647", "--quiet", "--template={id} {file}:{line} {message}"),
)


def findings(folder):
    command = [need_program("cppcheck"), *FLAGS, *sorted(folder.glob("*.c"))]
    return subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()


def test_every_finding_is_a_listed_deviation_and_every_deviation_is_found(tmp_path):
    operators(), variants()  # They define the kernels' parameters.
    headers = (file.relative_to(FIRMWARE).as_posix() for file in FIRMWARE.glob("kernels/**/*.h"))
    portable = [each for each in headers if not each.endswith("require.h")]
    (tmp_path / "all.c").write_text(kernels_header("all", portable, 2, uses_float=True))
    every = Settings(updatable=True, max_slice=150_000)
    for name, options in {"hop": {"hop": 2}, "rows": {"row_input": True}}.items():
        settings = replace(every, **options)
        mcutool.generate(network(), tmp_path, name=name, cpu="cortex-m4", settings=settings)
    mcutool.generate(network(), tmp_path, cpu="cortex-m4", settings=Settings(external_io=True))

    found = {line.split()[0].removeprefix("misra-c2012-"): line for line in findings(tmp_path)}
    first_cells = re.findall(r"^\| ([^|]+) \|", PAGE.read_text(encoding="utf-8"), re.MULTILINE)
    listed = {rule.strip("`") for cell in first_cells[1:] for rule in cell.split(", ")}
    assert [found[rule] for rule in found.keys() - listed] == []
    assert listed - found.keys() == set()
