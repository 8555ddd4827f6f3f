"""Files of different builds do not make a program."""

import shutil
import subprocess

import pytest

import mcutool
from mcutool.codegen import runner, runtime
from mcutool.support.resources import FIRMWARE
from tests.helpers import layers
from tests.helpers.firmware import arm_compiler, m4
from tests.helpers.maker import Maker, save

MAIN = """
#include "kws.h"
static kws_t model;
static KWS_ALIGNED uint8_t arena[KWS_ARENA_BYTES];
int main(void) { return kws_init(&model, arena, sizeof arena) || kws_invoke(&model); }
"""
LIBRARY = ["kws.h", "kws.c", "kws_constants.h", "kws_kernels.h", "kws_kernels.S"]


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    """One build, and others that differ from it in one way."""
    folder = tmp_path_factory.mktemp("builds")

    def generate(name, seed=0, **settings):
        graph = layers.small_network(Maker(seed))
        path, settings = save(graph, folder / "kws.circle"), mcutool.Settings(**settings)
        mcutool.generate(path, folder / name, cpu="cortex-m4", runner=True, settings=settings)
        (folder / name / "main.c").write_text(MAIN)

    generate("first")
    generate("model", seed=1)
    generate("options", keep_inputs=True)
    later = shutil.copytree(FIRMWARE, folder / "firmware")
    for path in ("kernels/function.inc", "runner/mcu_frame.c"):
        (later / path).write_text((later / path).read_text() + "/* changed */\n")
    with pytest.MonkeyPatch.context() as patch:
        for module in (runtime, runner):
            patch.setattr(module, "FIRMWARE", later)
        generate("version")
    return folder


def gcc(folder, *arguments):
    command = [*arm_compiler("gcc"), *m4("hard"), *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def link(folder, *arguments):
    stripping = "-O1", "-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections,-emain"
    return gcc(folder, *stripping, "-nostartfiles", "kws.c", "kws_kernels.S", *arguments)


def mixed(builds, folder, other, file):
    shutil.copytree(builds / "first", folder, dirs_exist_ok=True)
    shutil.copy(builds / other / file, folder)
    return folder


@pytest.mark.parametrize("other", ["model", "options", "version"])
@pytest.mark.parametrize("file", LIBRARY)
def test_one_file_of_another_build_stops_it(builds, tmp_path, other, file):
    errors = link(mixed(builds, tmp_path, other, file), "main.c").stderr
    assert ("undefined reference" if file.endswith(".S") else "different builds") in errors


@pytest.mark.parametrize("lto", ["-flto", "-fno-lto"])
def test_the_linker_takes_only_objects_of_one_build(builds, tmp_path, lto):
    mixed(builds, tmp_path, "version", "kws_kernels.S")
    assert "undefined reference to `kws_conv_" in link(tmp_path, lto, "main.c").stderr
    assert gcc(builds / "first", "-O1", lto, "-c", "main.c", "-o", tmp_path / "m.o").returncode == 0
    assert link(builds / "first", lto, tmp_path / "m.o").returncode == 0
    errors = link(builds / "model", lto, tmp_path / "m.o").stderr
    assert "undefined reference to `kws_init_" in errors


@pytest.mark.parametrize(
    ("other", "file"),
    [("model", "mcu_binding.c"), ("version", "mcu_frame.c"), ("version", "mcu_runner.h")],
)
def test_a_file_of_another_runner_stops_it(builds, tmp_path, other, file):
    units = "-fsyntax-only", "mcu_binding.c", "mcu_frame.c", "mcu_runner.c"
    assert gcc(builds / "first", *units).returncode == 0
    assert "different builds" in gcc(mixed(builds, tmp_path, other, file), *units).stderr
