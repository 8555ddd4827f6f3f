"""Operators that a plugin declares."""

import runpy
import shutil
import struct
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import mcutool
from mcutool.formats.writer import write_bytes
from mcutool.ir.graph import DType, Graph, Layer, Tensor
from mcutool.ir.graph.graph import number_layers
from mcutool.ir.graph.options import CustomOptions
from tests.helpers.checks import STRICT
from tests.helpers.needs import need_program

EXAMPLE = Path(__file__).parents[2] / "examples" / "custom_operator"
MEDIAN = ("peaks.circle", "--plugin", "median.py")
HEAD = "int {}(const void *const in[], void *const out[], void *scratch, const void *parameters)"


@pytest.fixture(autouse=True)
def example_here(cli):
    shutil.copytree(EXAMPLE, ".", dirs_exist_ok=True)
    np.save("x.npy", np.zeros((1, 3, 32), np.int8))


def edit(file, old, new):
    text = Path(file).read_text()
    assert old in text
    Path(file).write_text(text.replace(old, new))


def test_the_examples_script_makes_its_model():
    shipped = Path("peaks.circle").read_bytes()
    Path("peaks.circle").unlink()
    runpy.run_path("make_model.py")
    assert Path("peaks.circle").read_bytes() == shipped


def test_the_example_removes_a_spike_and_leaves_nothing_registered():
    x = np.zeros((1, 3, 32), np.int8)
    x[0, 0, 9:11], x[0, 1, 9:12], x[0, 2] = 100, 50, -90
    (peaks,) = mcutool.run("peaks.circle", x, settings=mcutool.Settings(plugins=["median.py"]))
    assert peaks.tolist() == [[0, 50, -90]]
    assert not any("median" in name or name == "mcutool_plugin" for name in sys.modules)
    with pytest.raises(mcutool.UnsupportedError, match=r"MedianFilter.*--plugin"):
        mcutool.run("peaks.circle", x)


def test_a_wrong_function_is_blamed_on_its_layer(cli):
    edit("median.c", "sorted[p->window / 2]", "sorted[0]")
    status, out, _ = cli("test", *MEDIAN, "--board", "nrf52", "--samples", 1)
    assert status == 1
    assert "layer 0 (MedianFilter 'despiked')" in out


def test_a_failing_function_is_named_with_its_status(cli, caplog):
    edit("median.c", "return 0;", "return 5;")
    arguments = "--board", "nrf52", "--on", "host", "--cc", need_program("gcc")
    status, out, _ = cli("test", *MEDIAN, *arguments)
    assert status == 1
    assert "layer 0 (MedianFilter 'despiked')" in out
    assert caplog.text.count("status 133 in the generated C: a C function of yours returned 5") == 1


@pytest.mark.parametrize(("returned", "status"), [(127, 255), (256, 128)])
def test_a_failure_reaches_the_caller(cli, returned, status):
    edit("median.c", "return 0;", f"return {returned};")
    arguments = "--input", "x.npy", "--on", "host", "--cc", need_program("gcc")
    code, _, err = cli("run", *MEDIAN, *arguments)
    assert code == 2
    assert f"status {status} " in err


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("import struct", "import absent_module", ["as it was loaded", "absent_module", "line 6"]),
        ("import struct", "import struct struct", ["SyntaxError"]),
        ("import struct", "raise SystemExit", ["as it was loaded"]),
        ("MEDIAN = ", "", ["declares nothing"]),
        ('"median_filter"', '"f(); //"', ["cannot name its C function"]),
        ("return [x.shape]", "return x.shape", ["(1, 3, 32) from `shapes`"]),
        ("return [x.shape]", "return [(2, 48)]", ["gives [2, 48], not int8[1, 3, 32]"]),
        ("% 2 == 0", "% 2 == 1", ["refuses it: its window must be odd"]),
        ('options["window"]', 'options["width"]', ["KeyError", "layer 0"]),
        ("scratch_bytes=window", "scratch_bytes=lambda _: -1", ["-1 as `scratch_bytes`"]),
        ("parameters=parameters", "parameters=window", ["in `parameters`"]),
        (".astype(np.int8)", "", ["[float64[1, 3, 32]]", "not the list [int8[1, 3, 32]]"]),
        (".astype(np.int8)", ".astype(np.int8)[0]", ["[int8[3, 32]]"]),
        ("(x,) = inputs", "x = 1 / 0", ["in `simulate` for layer 0", "ZeroDivisionError"]),
    ],
)
def test_a_fault_names_the_plugin(cli, old, new, words):
    edit("median.py", old, new)
    status, _, err = cli("run", *MEDIAN, "--input", "x.npy")
    assert status == 2
    assert [word for word in ["plugin median.py", *words] if word not in err] == []


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("median.c", "median_filter", "other", "median_filter, which the plugin median.py needs"),
        ("median.py", '["median.c"]', "[]", "median_filter, which the plugin median.py needs"),
        ("median.py", '["median.c"]', '["gone.c"]', "gone.c cannot be read"),
        ("median.py", '["median.c"]', '["x.npy"]', "x.npy is not C"),
        ("median.c", "return 0;", "return 0", "Check your C"),
    ],
)
def test_missing_or_broken_c_is_explained(cli, file, old, new, message):
    edit(file, old, new)
    arguments = "--input", "x.npy", "--on", "host", "--cc", need_program("gcc")
    status, _, err = cli("run", *MEDIAN, *arguments)
    assert status in (2, 3)
    assert message in err


def test_two_declarations_of_an_operator_are_refused_but_one_file_may_be_given_twice(cli):
    shutil.copy("median.py", "copy.py")
    assert cli("inspect", *MEDIAN, "--plugin", Path("median.py").resolve())[0] == 0
    status, _, err = cli("inspect", *MEDIAN, "--plugin", "copy.py")
    assert status == 2
    assert "by the plugin median.py and by the plugin copy.py" in err


def test_the_build_id_follows_the_c_and_not_its_place():
    def build_id(folder):
        settings = mcutool.Settings(plugins=[Path(folder, "median.py")])
        return mcutool.build("peaks.circle", "out", board="nrf52", settings=settings).build_id

    original = build_id(EXAMPLE)
    assert build_id(".") == original
    edit("median.c", "return 0;", "return 1;")
    assert build_id(".") != original


def test_a_declaration_with_constants_and_several_outputs_compiles_strictly():
    x, total, difference = (Tensor(n, DType.FLOAT32, (5,)) for n in ("x", "total", "difference"))
    weights = Tensor("w", DType.FLOAT32, (5,), data=np.arange(5, dtype=np.float32))
    options = CustomOptions(name="Butterfly", data=b"\3")
    layers = number_layers([Layer("CUSTOM", (x, weights), (total, difference), options)])
    Path("m.circle").write_bytes(write_bytes(Graph("main", (x,), (difference, total), layers)))
    Path("butterfly.c").write_text(
        f"""#include <string.h>
        #include "model.h"
        {HEAD.format("butterfly")} {{
            const float *x = in[0], *w = in[1];
            float gain;
            memcpy(&gain, parameters, sizeof gain);
            for (int i = 0; i < 5; i++) {{
                ((float *)out[0])[i] = x[i] + gain * w[i];
                ((float *)out[1])[i] = x[i] - gain * w[i];
            }}
            return scratch != 0;
        }}"""
    )
    butterfly = mcutool.CustomOperator(
        name="Butterfly",
        function="butterfly",
        shapes=lambda layer: [layer.inputs[0].shape] * 2,
        simulate=lambda _, inputs: [inputs[0] + 3 * inputs[1], inputs[0] - 3 * inputs[1]],
        parameters=lambda layer: struct.pack("<f", layer.option_bytes[0]),
    )
    settings = mcutool.Settings(plugins=[butterfly], sources=["butterfly.c"])
    outputs = mcutool.run("m.circle", np.ones(5, np.float32), on="host", settings=settings)
    assert [each.tolist() for each in outputs] == [[1, -2, -5, -8, -11], [1, 4, 7, 10, 13]]
    own_buffers = replace(settings, external_io=True)
    assert mcutool.test("m.circle", board="nrf52", samples=1, settings=own_buffers).passed

    generated = mcutool.generate("m.circle", "lib", cpu="generic", name="model", settings=settings)
    assert generated.user_functions == ("butterfly",)
    command = need_program("gcc"), *STRICT, "-Ilib", "-c", "lib/model.c", "butterfly.c"
    subprocess.run(command, check=True)


def test_a_lone_path_is_not_taken_for_a_list():
    with pytest.raises(mcutool.UsageError, match=r"plugins=\["):
        mcutool.Settings(plugins="median.py")
