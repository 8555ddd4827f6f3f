"""The command line, from arguments to exit status."""

import json
from pathlib import Path

import numpy as np
import pytest

import mcutool
from mcutool.ir.graph import DType, Layer, Tensor
from mcutool.ir.graph.options import Activation, AddOptions, CustomOptions
from mcutool.ops.pool import Pool
from mcutool.targets.board import load_board
from tests.device.server import serve_board
from tests.helpers import layers
from tests.helpers.kits import attached
from tests.helpers.maker import Maker, save
from tests.helpers.needs import need_program


@pytest.fixture
def unsupported(tmp_path_factory):
    m = Maker()
    x = m.layer("ADD", [m.input((4,))] * 2, AddOptions(activation=Activation.SIGN_BIT), name="sum")
    y, z = Tensor("spectrum\x1b[2J", DType.FLOAT32, (4,)), Tensor("z", DType.FLOAT32, (4,))
    m.append(Layer("CUSTOM", (x,), (y,), CustomOptions(name="MyFft")))
    m.append(Layer("MATRIX_DIAG", (y,), (z,)))
    return save(m.finish(layers.softmax(m, z)), tmp_path_factory.mktemp("models") / "odd.circle")


def test_inspect_lists_layers_tensors_and_totals(cli, example):
    status, out, _ = cli("inspect", example)
    assert status == 0
    assert "1   CONV_2D  conv2  (73,728 MACs, 1,216 B of weights)" in out
    assert "Total: 6 layers, 80,896 MACs, 3,928 B of weights" in out
    (row,) = (line.split() for line in out.splitlines() if line.endswith("conv2/weights"))
    assert row[:9] == ["const", "int8[16,", "3,", "3,", "8]", "1,152", "B", "16", "scales"]


def test_inspect_as_json(cli, example):
    report = json.loads(cli("inspect", example, "--json")[1])
    assert (report["format"], report["macs"]) == (1, 80896)
    assert [layer["number"] for layer in report["layers"]] == list(range(6))
    assert report["layers"][0]["inputs"][0]["name"] == "image"


def test_inspect_marks_unsupported_layers(cli, unsupported):
    status, out, _ = cli("inspect", unsupported)
    assert status == 0
    assert out.count("    UNSUPPORTED") == 3
    assert "MyFft  spectrum\\x1b[2J" in out
    assert "\x1b" not in out


def test_build_lists_all_unsupported_layers_at_once(cli, unsupported, tmp_path):
    status, out, err = cli("build", "--board", "nrf52", unsupported)
    assert (status, out) == (2, "")
    assert "layer 0 (ADD 'sum'): the fused activation SIGN_BIT" in err
    assert "layer 1 (MyFft " in err
    assert "layer 2 (MATRIX_DIAG 'z')" in err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("cc", [None, "arm-none-eabi-gcc"])
def test_build_writes_an_image_and_reports_its_size(cli, example, tmp_path, cc):
    status, out, _ = cli(
        "build", "--board", "nrf52", example, *(["--cc", need_program(cc)] if cc else [])
    )
    folder = tmp_path / "build" / "digits-nrf52"
    report = json.loads((folder / "report.json").read_text())
    assert status == 0
    assert report["flash_bytes"] == (folder / "firmware.bin").stat().st_size
    assert f"{report['ram_bytes']:,}" in out
    assert "65,536" in out
    assert "524,288" in out
    for name in ("firmware.elf", "firmware.hex", "firmware.map", "src/model.c", "src/model.h"):
        assert (folder / name).is_file()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (lambda model: b"", "is empty"),
        (lambda model: model[: len(model) // 2], "truncated"),
        (lambda model: b"\x89HDF\r\n\x1a\n" + model, "Keras"),
        (lambda model: b"hello", "not a circle or tflite model"),
    ],
)
@pytest.mark.parametrize("command", [["inspect"], ["build", "--board", "nrf52"]])
def test_a_bad_file_gets_a_cause_and_a_remedy(cli, example, tmp_path, command, content, cause):
    if content:
        (tmp_path / "m.circle").write_bytes(content(example.read_bytes()))
    status, out, err = cli(*command, "m.circle")
    first, remedy = err.splitlines()
    assert (status, out) == (2, "")
    assert cause in first
    assert remedy.endswith(".")
    assert not (tmp_path / "build").exists()


def test_a_model_too_big_for_the_board_is_refused(cli, tmp_path):
    m = Maker()
    save(m.finish(layers.softmax(m, m.input((100, 200)))), tmp_path / "big.circle")
    status, _, err = cli("build", "--board", "nrf52", "big.circle")
    assert status == 2
    assert "65,536" in err
    assert "nrf52840" in err
    assert not (tmp_path / "build").exists()


@pytest.mark.parametrize(
    "arguments",
    [
        ["build"],
        ["build", "--board", "nrf99"],
        ["generate", "-o", "c"],
        ["generate", "-o", "c", "--cpu", "z80"],
        ["run"],
        ["run", "--input", "x.npz", "--on", "emulator"],
        ["test", "--board", "nrf52", "--optimize", "size"],
        ["test", "--board", "nrf52", "--samples", "0"],
    ],
)
def test_bad_usage_exits_2(cli, example, arguments):
    status, out, err = cli(arguments[0], example, *arguments[1:])
    assert (status, out) == (2, "")
    assert err.startswith("error: ")


@pytest.mark.parametrize("on", ["sim", "host", "emulator"])
def test_the_example_reads_its_digits(cli, example, tmp_path, on):
    samples = example.with_name("samples.npz")
    assert (
        cli(
            "run", example, "--input", samples, "--output", "o.npz", "--on", on, "--board", "nrf52"
        )[0]
        == 0
    )
    scores = np.load(tmp_path / "o.npz")["out0"]
    assert (scores.shape, scores.dtype) == ((20, 1, 10), np.int8)
    assert (scores[:, 0].argmax(axis=1) == np.load(samples)["labels"]).sum() >= 19


def test_with_no_board_the_emulator_runs_and_says_so(cli, example):
    status, out, err = cli("test", "--board", "nrf52", example)
    assert status == 0
    assert "No nrf52 board is attached" in err
    assert out.startswith("PASS on the emulated nrf52 (not hardware)")


def test_asking_for_a_board_that_is_absent_exits_3(cli, example):
    with attached():
        status, out, err = cli("test", "--board", "nrf52", "--on", "board", example)
    assert (status, out) == (3, "")
    assert "No nrf52 board is attached" in err


def test_a_difference_exits_1(cli, example, monkeypatch):
    compute = Pool.compute
    monkeypatch.setattr(Pool, "compute", lambda *arguments: compute(*arguments)[..., ::-1])
    status, out, _ = cli("test", "--board", "nrf52", example)
    assert status == 1
    assert "first at layer 2 (MAX_POOL_2D" in out
    assert "scores" in out
    assert "FAIL on the emulated nrf52" in out


def test_the_simulator_alone_passes_only_against_expected_outputs(cli, example):
    samples = example.with_name("samples.npz")
    command = ("test", example, "--board", "nrf52", "--on", "sim", "--input", samples)
    assert cli(*command)[1].startswith("RAN 20 samples in the simulator only")
    (scores,) = mcutool.run(example, samples)
    np.savez("right.npz", out0=scores)
    np.savez("wrong.npz", out0=scores ^ 1)
    assert cli(*command, "--expect", "right.npz")[0] == 0
    assert cli(*command, "--expect", "wrong.npz")[0] == 1


def test_a_flashed_board_is_reached_by_port_and_must_hold_this_build(cli, example, tmp_path):
    mcutool.build(example, tmp_path, board="nrf52")
    other = save(layers.small_network(Maker()), tmp_path / "other.circle")
    with serve_board(load_board("nrf52"), (tmp_path / "firmware.bin").read_bytes()) as url:
        assert cli("test", "--board", "nrf52", "--port", url, example)[0] == 0
        status, _, err = cli("test", "--board", "nrf52", "--port", url, other)
    assert status == 3
    assert "stale" in err


def test_boards_and_operators_are_listed(cli):
    assert "nrf52840" in cli("boards")[1]
    assert "int8, int8, [int32] -> int8" in cli("ops")[1]


def test_the_manual_has_the_registrys_table(cli):
    manual = (Path(__file__).parents[2] / "docs" / "operators.md").read_text(encoding="utf-8")
    assert manual.endswith(f"follows.\n\n{cli('ops', '--markdown')[1]}")


def test_a_model_may_follow_a_list_of_files(cli, example):
    np.savez("a.npz", in0=np.zeros(mcutool.load(example).inputs[0].shape, np.int8))
    once = cli("run", example, "--input", "a.npz")
    assert once[0] == 0
    assert cli("run", "--input", "a.npz", example) == once
    assert cli("run", "--input=a.npz", example, "--on", "sim") == once
    twice = cli("run", example, "--input", "a.npz", "a.npz")
    assert cli("run", "--input", "a.npz", "a.npz", example) == twice
    status, _, err = cli("run", "--input", "a.npz", "model.bin")
    assert status == 2
    assert "--input takes all the files that follow it" in err
