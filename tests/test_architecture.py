"""Rules that hold across the whole codebase."""

import ast
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from mcutool.codegen import csyntax
from mcutool.codegen.declarations import all_structs
from mcutool.codegen.runtime import kernels_header
from mcutool.ops.registry import operators
from mcutool.resources import FIRMWARE
from tests.support.checks import STRICT
from tests.support.firmware import arm_compiler, m4
from tests.support.needs import need_program

PACKAGE = Path(__file__).parents[1] / "mcutool"
# Each may import only those before it.
PIPELINE = [
    "errors",
    "limits",
    "resources",
    "outputs",
    "folders",
    "processes",
    "cpu",
    "extension",
    "settings",
    "preprocessing",
    "board",
    "graph",
    "formats",
    "program",
    "ops",
    "builder",
    "lowering",
    "plugins",
    "ports",
    "shapes",
    "passes",
    "training",
    "authoring",
    "variants",
    "plan",
    "schedule",
    "compiler",
    "splitting",
    "sim",
    "codegen",
    "toolchain",
    "projects",
    "emulator",
    "harness",
    "flashing",
    "checkup",
    "page",
    "api",
    "pytest_plugin",
    "cli",
    "__main__",
]


def test_imports_run_one_way():
    for file in PACKAGE.rglob("*.py"):
        part = file.relative_to(PACKAGE).parts[0].removesuffix(".py")
        allowed = PIPELINE[: PIPELINE.index(part) + 1] if part != "__init__" else []
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("mcutool."):
                assert node.module.split(".")[1] in allowed, f"{file} imports {node.module}"


@pytest.fixture
def structs():
    operators()
    return [kind for kind in all_structs() if kind.__module__.startswith("mcutool.ops")]


def test_no_two_structs_have_one_name_in_c(structs):
    names = Counter(map(csyntax.type_name, structs))
    assert [name for name, count in names.items() if count > 1] == []


def test_all_portable_kernels_compile_together(structs, tmp_path):
    headers = sorted({kind.source for kind in structs if hasattr(kind, "source")})
    assert all((FIRMWARE / header).is_file() for header in headers)
    (tmp_path / "all.c").write_text(kernels_header("all", headers, space_count=2, uses_float=True))
    subprocess.run([need_program("gcc"), *STRICT, "-c", "all.c"], cwd=tmp_path, check=True)
    # On Arm int32_t is long under GCC, which changes what counts as a conversion.
    for compiler in map(arm_compiler, ("gcc", "clang")):
        subprocess.run([*compiler, *m4("hard"), *STRICT, "-c", "all.c"], cwd=tmp_path, check=True)
