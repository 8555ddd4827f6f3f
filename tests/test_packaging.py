"""What an install brings with it."""

import importlib.metadata
import re
import sys
import tomllib
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]


def files_in(folder):
    return {
        path.relative_to(ROOT).as_posix()
        for path in (ROOT / folder).rglob("[!.]*")
        if path.is_file() and "__pycache__" not in path.parts
    }


def test_the_wheel_holds_the_package_and_every_data_file(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        held = {name for name in archive.namelist() if ".dist-info/" not in name}
    data = files_in("boards") | files_in("firmware") | files_in("templates")
    assert held == files_in("mcutool") | {f"mcutool/data/{name}" for name in data}


def test_the_dependencies_are_what_the_package_imports():
    source = "\n".join(path.read_text("utf-8") for path in (ROOT / "mcutool").rglob("*.py"))
    statements = re.findall(
        r"^ *(?:import (\w+)[\w.]*(?: as \w+)?$|from (\w+)\S* import )", source, re.M
    )
    modules = {"".join(each) for each in statements} - sys.stdlib_module_names
    # ziglang is run and not imported, and only pytest loads the plugin that imports it.
    modules = (modules | {"ziglang"}) - {"mcutool", "pytest", "_typeshed"}
    providers = importlib.metadata.packages_distributions()
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    declared = {canonicalize_name(Requirement(each).name) for each in project["dependencies"]}
    assert {canonicalize_name(providers[module][0]) for module in modules} == declared


def test_the_native_extra_holds_what_windows_on_arm_goes_without():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    windows_on_arm = {"sys_platform": "win32", "platform_machine": "ARM64"}
    left_out = [
        f"{each.name}{each.specifier}"
        for each in map(Requirement, project["dependencies"])
        if each.marker and not each.marker.evaluate(windows_on_arm)
    ]
    assert left_out == project["optional-dependencies"]["native"]
