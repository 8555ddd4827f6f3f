"""The generated C, as a user's project sees it."""

import os
import re
import subprocess
import sys

import pytest

import mcutool
from mcutool.codegen.naming import name_from
from mcutool.ir.graph import DType
from tests.helpers import layers
from tests.helpers.checks import STRICT, assert_c_matches_simulator
from tests.helpers.maker import Maker, save
from tests.helpers.needs import need_program

CALLER = """
#include "net.h"
static net_t model;
static NET_ALIGNED uint8_t arena[NET_ARENA_BYTES + 16];
#define CHECK(condition) if (!(condition)) return __LINE__
int main(void)
{
    CHECK(net_invoke(&model) == NET_STATUS_BAD_ARENA);
    CHECK(net_init(&model, arena, NET_ARENA_BYTES - 1) == NET_STATUS_BAD_ARENA);
    CHECK(net_init(&model, arena + 4, NET_ARENA_BYTES) == NET_STATUS_BAD_ARENA);
    CHECK(net_init(&model, NULL, NET_ARENA_BYTES) == NET_STATUS_BAD_ARENA);
    CHECK(net_input(&model, 0) == NULL);
    CHECK(net_init(&model, arena, NET_ARENA_BYTES) == 0);
    CHECK(NET_INPUT_0_BYTES == 64 && NET_OUTPUT_0_BYTES == 10);
    CHECK(net_input(&model, 0) != NULL && net_output(&model, 0) != NULL);
    CHECK(net_input(&model, 1) == NULL && net_output(&model, -1) == NULL);
    CHECK(net_invoke(&model) == 0);
    net_reset(&model);
    return 0;
}
"""


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_the_c_api_checks_its_arguments(example, tmp_path):
    mcutool.generate(example, tmp_path, cpu="generic", name="net")
    (tmp_path / "main.c").write_text(CALLER)
    subprocess.run([need_program("gcc"), *STRICT, "main.c", "net.c"], cwd=tmp_path, check=True)
    assert subprocess.run([tmp_path / "a.out"]).returncode == 0


def test_a_library_needs_nothing_and_keeps_no_statics(example, tmp_path):
    mcutool.generate(example, tmp_path, cpu="cortex-m4", name="net")
    compiler = [need_program("arm-none-eabi-gcc"), "-mcpu=cortex-m4", "-O2", *STRICT]
    link = ["-nostdlib", "-r", "-I.", *tmp_path.rglob("*.[cS]"), "-o", "all.o"]
    subprocess.run([*compiler, *link], cwd=tmp_path, check=True)
    listing = subprocess.check_output(["arm-none-eabi-nm", tmp_path / "all.o"], text=True)
    symbols = [line.split()[-2:] for line in listing.splitlines()]
    assert {name for kind, name in symbols if kind == "U"} <= {"memcpy", "memset"}
    assert not [name for kind, name in symbols if kind in "bBdDC"]
    assert all(name.startswith("net_") for kind, name in symbols if kind in "TR")


def test_the_same_model_gives_the_same_bytes_in_any_process(example, tmp_path):
    for seed in "12":
        command = ["generate", example, "--cpu", "cortex-m4", "-o", tmp_path / seed]
        environment = {**os.environ, "PYTHONHASHSEED": seed}
        subprocess.run([sys.executable, "-m", "mcutool", *command], env=environment, check=True)
    assert contents(tmp_path / "1") == contents(tmp_path / "2")


def test_only_the_kernels_in_use_are_copied(tmp_path):
    m = Maker()
    model = save(m.finish(layers.softmax(m, m.source((4,), DType.INT8))), tmp_path / "m.circle")
    files = mcutool.generate(model, tmp_path / "c", cpu="cortex-m4").files
    assert files == ("m.h", "m.c", "m_constants.h", "m_kernels.h", "README.md")
    kernels = (tmp_path / "c" / "m_kernels.h").read_text()
    assert "mcu_softmax" in kernels
    assert not re.search(r"mcu_conv|mcu_\w*pool", kernels)


def test_names_cannot_change_the_c():
    m = Maker()
    name = '*/ #error "\\\n??/ /* \x1b[2J \u202e имя %s'
    source = m.source((3,), DType.FLOAT32)
    constant = m.constant([1, 2, 3], DType.FLOAT32, name=name)
    graph = m.finish(m.layer("ADD", [source, constant], name=name))
    assert_c_matches_simulator(graph, m.inputs_for(graph))


def test_outputs_may_be_inputs_constants_repeats_or_empty():
    m = Maker()
    source, empty = m.source((3,), DType.FLOAT32), m.source((0, 3), DType.FLOAT32)
    constant = m.constant([float("inf"), float("nan"), -0.0, 1e-42], DType.FLOAT32)
    total = layers.add(m, source, source)
    graph = m.finish(source, constant, total, total, layers.add(m, empty, source))
    assert_c_matches_simulator(graph, m.inputs_for(graph))


@pytest.mark.parametrize(
    ("stem", "name"),
    [("Kws v2.1", "kws_v2_1"), ("3d", "model_3d"), ("int8", "model_int8"), ("модель", "model")],
)
def test_a_name_comes_from_any_file_name(stem, name):
    assert name_from(stem) == name


@pytest.mark.parametrize("name", ["", "a-b", "../x", "float", "stdint", "mcu_step", "x\n", "Aux"])
def test_unusable_names_are_refused(example, tmp_path, name):
    with pytest.raises(mcutool.UsageError, match="cannot name a C library"):
        mcutool.generate(example, tmp_path / "c", cpu="generic", name=name)
    assert not (tmp_path / "c").exists()


def test_regenerating_removes_only_our_stale_files(example, tmp_path):
    mcutool.generate(example, tmp_path / "fresh", cpu="generic", name="new")
    mcutool.generate(example, tmp_path / "used", cpu="cortex-m4", name="new")
    for folder in ("fresh", "used"):
        (tmp_path / folder / "notes.txt").write_text("mine")
    mcutool.generate(example, tmp_path / "used", cpu="generic", name="new")
    assert contents(tmp_path / "used") == contents(tmp_path / "fresh")


def test_a_users_file_is_never_overwritten(example, tmp_path):
    (tmp_path / "main.c").write_text("mine")
    with pytest.raises(mcutool.UsageError, match="did not write it"):
        mcutool.generate(example, tmp_path, cpu="generic", name="main")
    assert list(contents(tmp_path).values()) == [b"mine"]
