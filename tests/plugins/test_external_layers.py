"""Squashed layers that another engine runs."""

import json
import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import mcutool
from mcutool.formats.writer import write_bytes
from mcutool.ir.graph import DType, Graph, Layer, Tensor
from mcutool.ir.graph.graph import number_layers
from mcutool.ir.graph.options import CustomOptions
from mcutool.ir.graph.squash import squashed_layer
from tests.helpers.needs import need_corpus, need_module

EXAMPLES = Path(__file__).parents[2] / "examples"
HEAD = "int {}(const void *const in[], void *const out[], void *scratch, const void *parameters)"


@pytest.fixture
def squashed(cli, example):
    assert cli("split", example, "--at", 0, "--at", 3, "--squash", "squashed.circle")[0] == 0
    return "squashed.circle"


def write_engine(part, function, arena):
    """Writes engine.c, which calls a library of the part. Returns the size of that one's arena."""
    settings = mcutool.Settings(external_io=True, ram_budget=16_000)
    library = mcutool.generate(part, "subnet", board="nrf52", name="subnet", settings=settings)
    binds = (
        f"subnet_bind_input(&m, {i}, in[{i}], SUBNET_INPUT_{i}_BYTES);"
        for i in range(len(mcutool.load(part).inputs))
    )
    Path("engine.c").write_text(
        f"""#include "subnet.h"
        static SUBNET_ALIGNED uint8_t own[SUBNET_ARENA_BYTES];
        {HEAD.format(function)} {{
            subnet_t m;
            subnet_init(&m, {arena}, SUBNET_ARENA_BYTES);
            {" ".join(binds)}
            subnet_bind_output(&m, 0, out[0], SUBNET_OUTPUT_0_BYTES);
            return subnet_invoke(&m);
        }}"""
    )
    return library.arena_bytes


def save_squashed(layer):
    subnet = Graph("part", layer.inputs[:1], layer.outputs, number_layers([layer], "part"))
    graph = replace(subnet, name="main", layers=number_layers([squashed_layer(subnet)]))
    Path("m.circle").write_bytes(write_bytes(graph))
    return "m.circle"


def test_the_example_runs_as_its_readme_says(cli, monkeypatch):
    need_module("ai_edge_litert")
    for folder in ("digits", "external_engine"):
        shutil.copytree(EXAMPLES / folder, folder)
    monkeypatch.chdir("external_engine")
    printed = ""
    for command in re.findall(r"^mcutool (.*)", Path("README.md").read_text(), re.MULTILINE):
        status, out, err = cli(*shlex.split(command))
        assert status == 0, err
        printed += out
    assert printed.count("PASS on the emulated nrf52") == 2
    assert "inside an external layer" in printed
    for used, bound in re.findall(r"Stack: ([\d,]+) B.* bound of ([\d,]+) B", printed):
        assert int(used.replace(",", "")) <= int(bound.replace(",", ""))


def test_the_subnet_leaves_the_image_and_a_wrong_function_is_named(cli, squashed):
    Path("idle.c").write_text(HEAD.format("external_layer_1") + "{ return 0; }")
    external = mcutool.Settings(external=["flatten"], sources=["idle.c"])
    whole = mcutool.build(squashed, "whole", board="nrf52")
    rest = mcutool.build(squashed, "rest", board="nrf52", settings=external)
    weights = 16 * 3 * 3 * 8
    assert rest.constant_bytes <= whole.constant_bytes - weights
    assert rest.flash_bytes <= whole.flash_bytes - weights
    assert rest.arena_bytes < whole.arena_bytes

    verdict = mcutool.test(squashed, board="nrf52", samples=1, settings=external)
    assert [(layer.number, layer.name) for layer in verdict.mismatches[0].layers] == [
        (1, "flatten")
    ]


def test_a_second_library_runs_in_scratch_and_is_profiled_as_one_layer(cli, example, squashed):
    assert cli("split", example, "--at", 0, "--at", 3, "-o", "parts")[0] == 0
    nbytes = write_engine("parts/part_1.circle", "engine", arena="scratch")
    layer = mcutool.ExternalLayer(layer=1, function="engine", scratch_bytes=nbytes)
    settings = mcutool.Settings(plugins=[layer], sources=["engine.c", "subnet"])
    profile = mcutool.profile(squashed, board="nrf52", settings=settings)
    assert max(profile.layers, key=lambda row: row.cycles).kernels == ("mcu_call_user",)


def test_the_stack_bound_follows_a_table_that_is_named_as_the_models_own(squashed):
    Path("deep.c").write_text(
        f"""static int deep(int i) {{ volatile char frame[3000]; frame[i] = 0; return frame[i]; }}
        static int shallow(int i) {{ return i; }}
        static int (*const mcu_steps[])(int) = {{deep, shallow, deep, shallow}};
        {HEAD.format("external_layer_1")} {{
            volatile int frame[500];
            frame[*(const unsigned char *)in[0]] = 0;
            return mcu_steps[frame[0] & 3](0) + frame[1];
        }}"""
    )
    settings = mcutool.Settings(external=[1], sources=["deep.c"])
    report = mcutool.build(squashed, "out", board="nrf52", settings=settings)
    assert report.inference_stack_bytes > 3000 + 500 * 4


def test_the_simulator_runs_the_subnet_or_the_given_callable(example, squashed):
    x = np.random.default_rng(0).integers(-128, 128, (1, 8, 8, 1), np.int8)
    (flat,) = mcutool.run(example, x)
    assert np.array_equal(
        mcutool.run(squashed, x, settings=mcutool.Settings(external=[1]))[0], flat
    )
    dark = mcutool.ExternalLayer(layer=1, simulate=lambda _: [np.full((1, 256), -128, np.int8)])
    (other,) = mcutool.run(squashed, x, settings=mcutool.Settings(plugins=[dark]))
    assert not np.array_equal(other, flat)


def test_the_other_engine_may_have_operators_that_mcutool_lacks(cli):
    x, y = (Tensor(name, DType.FLOAT32, (2,)) for name in "xy")
    model = save_squashed(Layer("CUSTOM", (x,), (y,), CustomOptions(name="Flip")))
    status, out, _ = cli("generate", model, "--external", 0, "--cpu", "generic", "-o", "lib")
    assert status == 0
    assert "must define external_layer_0" in out
    flip = mcutool.ExternalLayer(layer="y", simulate=lambda inputs: [inputs[0][::-1]])
    (result,) = mcutool.run(model, np.float32([1, 2]), settings=mcutool.Settings(plugins=[flip]))
    assert result.tolist() == [2, 1]


def test_a_subnet_with_state_is_refused(cli):
    x, y = (Tensor(name, DType.FLOAT32, (2,)) for name in "xy")
    state = Tensor("memory", DType.FLOAT32, (2,), is_variable=True)
    model = save_squashed(Layer("ADD", (x, state), (y,)))
    with pytest.raises(mcutool.UnsupportedError, match="keeps state in 'memory'"):
        mcutool.Simulator(model, settings=mcutool.Settings(external=[0]))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("build", "--external", 0), "Choose among 1 ('flatten')"),
        (("build", "--external", 1), "external_layer_1, which the option --external 1 needs"),
        (("generate", "squashed.circle", "--external", 1), "belongs to one model"),
    ],
)
def test_misuse_is_explained(cli, squashed, arguments, message):
    command, *rest = arguments
    status, _, err = cli(command, squashed, *rest, "--board", "nrf52", "-o", "out")
    assert status == 2
    assert message in err


def test_image_classification_passes_with_its_main_part_external(cli):
    model, cuts = need_corpus() / "mlperf" / "ic.circle", ("--at", 1, "--at", 7)
    assert cli("split", model, *cuts, "--squash", "squashed.circle")[0] == 0
    assert cli("split", model, *cuts, "-o", "parts")[0] == 0
    write_engine("parts/part_1.circle", "external_layer_2", arena="own")
    options = "--external", 2, "--source", "engine.c", "--source", "subnet"
    status, out, err = cli("test", "squashed.circle", "--board", "nrf52", *options, "--json")
    assert status == 0, err
    assert json.loads(out)["passed"]
