"""Real models with recorded outputs, from the folder that MCUTOOL_CORPUS names."""

import csv
import os
from pathlib import Path

import numpy as np
import pytest

import mcutool
from mcutool.targets.board import load_board
from tests.device.boards import QUICK_BOARDS
from tests.helpers.needs import EFFORT, need_corpus, need_program

SETS = (".", "found", "onnx", "hop", "sensor")


def cases():
    if "MCUTOOL_CORPUS" not in os.environ:
        yield pytest.param(None, None, None, None, id="no corpus")
        return
    for folder in SETS:
        with Path(os.environ["MCUTOOL_CORPUS"], folder, "cases.tsv").open() as table:
            for number, row in enumerate(csv.DictReader(table, delimiter="\t")):
                name, flags = Path(folder, row["model"]), (row.get("flags") or "").split()
                for on in ("sim", "emulator") if number % 4 < EFFORT else ("sim",):
                    case = name, float(row["tolerance"]), flags, on
                    yield pytest.param(*case, id=f"{name.as_posix()}-{on}")


@pytest.mark.parametrize(("name", "tolerance", "flags", "on"), list(cases()))
def test_outputs_match_the_record(cli, name, tolerance, flags, on):
    model = need_corpus() / name
    recorded = np.load(model.with_suffix(".npz"))
    np.savez("in.npz", **{key: recorded[key] for key in recorded if key.startswith("in")})
    options = ["--input", "in.npz", "-o", "out.npz", "--on", on, "--board", "nrf52840", *flags]
    status, _, error = cli("run", model, *options)
    assert status == 0, error
    for key in (key for key in recorded if key.startswith("out")):
        actual, expected = np.load("out.npz")[key], recorded[key]
        assert actual.dtype == expected.dtype
        relative = 1e-5 if expected.dtype.kind == "f" else 0
        np.testing.assert_allclose(
            actual.squeeze().astype(float), expected.squeeze().astype(float), relative, tolerance
        )


@pytest.mark.parametrize("name", ["kws", "vww", "ic", "ad"])
def test_mlperf_tiny_fits_and_passes_on_the_small_nrf52(name):
    model = need_corpus() / "mlperf" / f"{name}.circle"
    assert mcutool.test(model, board="nrf52", on="emulator", samples=1).passed


@pytest.mark.parametrize("board", QUICK_BOARDS[:: max(4 // EFFORT, 1)])
def test_micro_speech_passes_on_emulated_boards(cli, board):
    model = need_corpus() / "tflm" / "micro_speech.tflite"
    if load_board(board).qemu:
        need_program("qemu-system-arm")
    status, out, _ = cli("test", "--on", "emulator", "--board", board, "--samples", "1", model)
    assert status == 0
    assert f"emulated {board} " in out


@pytest.mark.parametrize(
    ("name", "operator"),
    [
        ("ethos_u_compiled.tflite", "ethos-u"),
        ("while_with_custom_op.circle", "BatchMatMulV2"),
    ],
)
def test_unknown_custom_operators_are_listed_and_refused_by_name(cli, name, operator):
    model = need_corpus() / "other" / name
    status, out, _ = cli("inspect", model)
    assert status == 0
    assert f" {operator} " in out
    assert "UNSUPPORTED" in out
    status, _, err = cli("build", "--board", "nrf52", model)
    assert status == 2
    assert f"({operator} " in err
