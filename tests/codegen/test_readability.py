"""What a reviewer asks of the generated sources."""

import hashlib
import re
import subprocess
from importlib import metadata
from typing import get_args

import pytest

import mcutool
from mcutool.backend.variants.registry import variants
from mcutool.codegen import csyntax
from mcutool.codegen.projects import Format
from mcutool.ir.graph import DType, short_name
from tests.backend.variants.bench import Bench
from tests.backend.variants.cases import calls_for
from tests.codegen.test_drop_in import saved
from tests.helpers import layers
from tests.helpers.checks import STRICT
from tests.helpers.maker import Maker, save
from tests.helpers.needs import need_program

FUSED = "net/activation/Relu;net/batch_normalization/FusedBatchNormV3;net/conv2d/BiasAdd;net/Conv2D"
LONGEST_NAMES = [letter * 48 for letter in "abc"]


def assert_lines_fit(folder):
    files = [each for each in folder.rglob("*") if each.is_file() and each.name[0] != "."]
    lines = [line for each in files for line in each.read_text(encoding="utf-8").splitlines()]
    assert lines
    # Arduino's list of headers has no way to continue on another line.
    assert not [line for line in lines if len(line) > 120 and not line.startswith("includes=")]


def assert_compiles(folder):
    command = [need_program("gcc"), *STRICT, "-fsyntax-only", *folder.glob("*.c")]
    subprocess.run(command, check=True)


def classifier(folder, file="net.circle", name=FUSED):
    m = Maker()
    hidden = layers.dense(m, m.input((1, 8), name=f"{name}:input"))
    return save(m.finish(m.layer("SOFTMAX", [hidden], name=name)), folder / file)


@pytest.mark.parametrize("format", get_args(Format))
def test_no_line_is_too_long_in_any_format(tmp_path, format):
    cpu = "generic" if format == "esp-idf" else "cortex-m4"
    models = saved(tmp_path, "cnn", "real", "lstm")
    mcutool.generate(models, tmp_path / "c", cpu=cpu, name=LONGEST_NAMES, format=format)
    assert_lines_fit(tmp_path / "c")


@pytest.mark.parametrize(
    "options",
    [
        {"training": mcutool.Training(), "runner": True},
        {"settings": mcutool.Settings(external_io=True), "runner": True},
    ],
    ids=["training", "external"],
)
def test_wrapped_lines_still_compile(tmp_path, options):
    model = classifier(tmp_path, f"{'я' * 60} {'x' * 100}.circle", FUSED * 3)
    mcutool.generate(model, tmp_path / "c", cpu="generic", name=LONGEST_NAMES[0], **options)
    assert_lines_fit(tmp_path / "c")
    assert_compiles(tmp_path / "c")


def test_every_variant_has_short_lines_and_named_arguments():
    files = Bench([(each, calls_for(each)[0]) for each in variants()]).library.files
    assert max(len(line) for text in files.values() for line in text.splitlines()) <= 120
    calls = files["bench_kernels.S"].partition("/* The functions.")[2]
    arguments = re.findall(r"^    (.*?)(?:, \\)?$", calls, re.MULTILINE)
    assert len(arguments) > len(variants())
    assert all(re.fullmatch(r'[a-z]\w+=(-?\w+|"[\d,]+")', each) for each in arguments)
    steps = files["bench.c"].partition(": steps */")[2].partition(": API */")[0]
    assert not re.search(r"[{,]\s*-?\d", steps)


def test_data_is_apart_and_named_after_its_layer_and_role(tmp_path):
    mcutool.generate(classifier(tmp_path), tmp_path / "c", cpu="generic")
    source, constants = ((tmp_path / "c" / f).read_text() for f in ("net.c", "net_constants.h"))
    arrays = re.findall(r"(\w+)\[\d+\] = \{", constants)
    assert arrays[0] == "mcu_layer0_fully_connected_weights"
    assert not re.search(r"\w\[\d+\] = \{", source)
    assert re.findall(r"\.params = &(mcu_layer\d)_", source) == ["mcu_layer0", "mcu_layer1"]


def test_an_lstms_arrays_are_named_after_their_gates(tmp_path):
    mcutool.generate(saved(tmp_path, "lstm"), tmp_path / "c", cpu="generic")
    assert re.search(r"_forget\w*_weights\[", (tmp_path / "c" / "lstm_constants.h").read_text())


def test_the_header_records_what_it_was_generated_from(tmp_path):
    model = classifier(tmp_path, f"{'имя ' * 12}'x' %s.circle")
    settings = mcutool.Settings(optimize="ram", keep_inputs=True, shapes={"in0": (1, 8)})
    mcutool.generate(model, tmp_path, board="nrf52840", name="net", settings=settings)
    expected = {
        "MCUTOOL_VERSION": metadata.version("mcutool"),
        "MODEL_FILE": model.name,
        "MODEL_SHA256": hashlib.sha256(model.read_bytes()).hexdigest(),
        "OPTIONS": "--board nrf52840 --optimize ram --keep-inputs --shape in0=1,8",
    }
    puts = "".join(f"puts(NET_{macro});" for macro in expected)
    (tmp_path / "main.c").write_text(f'#include <stdio.h>\n#include "net.h"\nint main(){{{puts}}}')
    subprocess.run([need_program("gcc"), "main.c"], cwd=tmp_path, check=True)
    assert subprocess.check_output(tmp_path / "a.out").decode().splitlines() == [*expected.values()]
    comment = (tmp_path / "net.h").read_text(encoding="utf-8").partition("*/")[0]
    assert all(value in comment for value in expected.values())


def test_renaming_a_model_changes_only_that_record(tmp_path):
    def generate(file):
        model, folder = classifier(tmp_path, f"{file}.circle"), tmp_path / file
        files = mcutool.generate(model, folder, cpu="cortex-m4", name="net", runner=True).files
        return {name: (folder / name).read_text().replace(f"{file}.circle", "") for name in files}

    assert generate("first") == generate("second")


@pytest.mark.parametrize("length", [0, 1, *range(95, 104), 300])
def test_a_long_string_is_cut_between_escapes(length):
    text = "x" * length + '*/"\\??/\nя' * 9
    pieces = re.findall(r'"([^"]*)"', csyntax.string(text))
    assert b"".join(p.encode().decode("unicode_escape").encode("latin-1") for p in pieces) == (
        text.encode()
    )


@pytest.mark.parametrize(
    ("name", "short"),
    [
        ("model/dense/MatMul;model/dense/BiasAdd",) * 2,
        (FUSED, "net/activation/Relu;..."),
        (f"{'outer/' * 20}dense/MatMul", f"...{'/outer' * 5}/dense/MatMul"),
        ("x" * 100, f"...{'x' * 45}"),
    ],
)
def test_long_names_are_shortened(name, short):
    assert short_name(name) == short


def test_people_read_short_names_and_programs_get_full_ones(cli, tmp_path):
    m = Maker()
    inner = m.layer("ABS", [m.input((1, 8), DType.FLOAT32)], name=FUSED)
    model = save(m.finish(m.layer("NEG", [inner])), tmp_path / "net.circle")
    assert cli("generate", model, "--cpu", "generic", "-o", "c")[0] == 0
    assert cli("report", model, "--board", "nrf52840", "-o", "page.html")[0] == 0
    page = re.sub(r'title="[^"]*"', "", (tmp_path / "page.html").read_text(encoding="utf-8"))
    profile = cli("profile", model, "--board", "nrf52840", "--on", "emulator")[1]
    for text in (cli("inspect", model)[1], profile, page, (tmp_path / "c/net.c").read_text()):
        assert short_name(FUSED) in text
        assert "FusedBatchNorm" not in text
    assert FUSED in cli("inspect", model, "--json")[1]
    assert cli("split", model, "--at", FUSED, "-o", "parts")[0] == 0
