"""Rules that hold across the whole codebase."""

import ast
import graphlib
import pkgutil
import subprocess
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from mcutool.codegen import csyntax
from mcutool.codegen.declarations import all_structs
from mcutool.codegen.runtime import kernels_header
from mcutool.ops.registry import operators
from mcutool.support.resources import FIRMWARE
from tests.helpers.checks import STRICT
from tests.helpers.firmware import arm_compiler, m4
from tests.helpers.needs import need_program

PACKAGE = Path(__file__).parents[1] / "mcutool"
# Each may import only those before it.
PIPELINE = [
    "support",
    "optional",
    "options",
    "targets",
    "ir",
    "formats",
    "samples",
    "ops",
    "plugins",
    "transforms",
    "frontend",
    "backend",
    "sim",
    "codegen",
    "device",
    "reports",
    "api",
    "pytest_plugin",
    "cli",
    "__main__",
]
# The Thumb-1 variants are inner loops for the portable variants' drivers.
FAMILIES_BUILT_ON_OTHERS = {("rv32", "portable"), ("thumb1", "portable")}


@pytest.fixture(scope="module")
def imports():
    """Each module's path in the package, with that of each of our names that it imports."""
    found = []
    for file in PACKAGE.rglob("*.py"):
        module = file.relative_to(PACKAGE).with_suffix("").parts
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert not getattr(node, "level", 0), f"{file} has a relative import"
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                paths = (f"{prefix}{alias.name}".split(".") for alias in node.names)
                found += [(module, tuple(path[1:])) for path in paths if path[0] == "mcutool"]
    return found


def test_every_part_has_its_place_in_the_pipeline():
    parts = [module.name for module in pkgutil.iter_modules([str(PACKAGE)])]
    assert sorted(parts) == sorted(PIPELINE)


def test_imports_run_one_way(imports):
    def place(path):
        # The package itself, and each public name, leads to the API.
        return PIPELINE.index(path[0] if path and path[0] in PIPELINE else "api")

    assert [(module, name) for module, name in imports if place(name) > place(module)] == []


def test_no_modules_import_each_other(imports):
    modules = {file.relative_to(PACKAGE).with_suffix("").parts for file in PACKAGE.rglob("*.py")}

    def home(name):
        places = (name, (*name, "__init__"), name[:-1], (*name[:-1], "__init__"))
        return next((place for place in places if place in modules), None)

    needs = defaultdict(set)
    for module, name in imports:
        needs[module].add(home(name))
    graphlib.TopologicalSorter({m: each - {m} for m, each in needs.items()}).prepare()


def test_no_class_name_is_defined_twice():
    trees = (ast.parse(file.read_text(encoding="utf-8")) for file in PACKAGE.rglob("*.py"))
    classes = (node for tree in trees for node in tree.body if isinstance(node, ast.ClassDef))
    names = Counter(node.name for node in classes)
    assert [name for name, count in names.items() if count > 1] == []


def test_no_private_name_is_imported(imports):
    assert [(module, name) for module, name in imports if name and name[-1].startswith("_")] == []


def test_families_of_variants_stand_apart(imports):
    modules = pkgutil.iter_modules([str(PACKAGE / "backend" / "variants")])
    families = {("backend", "variants", module.name) for module in modules if module.ispkg}
    crossings = {
        (module[2], name[2])
        for module, name in imports
        if module[:2] == ("backend", "variants") and name[:3] in families - {module[:3]}
    }
    assert crossings == FAMILIES_BUILT_ON_OTHERS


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
