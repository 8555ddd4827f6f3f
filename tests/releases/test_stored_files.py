"""What a release stored opens whole. Each archive has what that release's commands wrote.

`checkpoint.bin` is from one epoch of TRAINING, and `trained.circle` from two.
"""

import json
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest

import mcutool
from mcutool.frontend.model import graph_of

TRAINING = "train tiny.circle --data data.npz --last 2 --optimizer adam --batch 4"


@pytest.fixture(
    autouse=True, params=sorted(Path(__file__).parent.glob("*.zip")), ids=lambda p: p.stem
)
def stored(cli, request):
    with zipfile.ZipFile(request.param) as archive:
        archive.extractall()


def assert_answers_as_then(outputs):
    (expected,) = np.load("outputs.npz").values()
    np.testing.assert_allclose(outputs, expected, atol=1e-6)


@pytest.mark.parametrize("model", ["tiny.circle", "squashed.circle"])
def test_a_written_model_gives_the_same_answers(model):
    assert_answers_as_then(*mcutool.run(model, np.load("inputs.npy")))


def test_a_squashed_layer_opens(cli):
    assert cli("unsquash", "squashed.circle", "-o", "flat.circle")[0] == 0
    assert len(mcutool.inspect("flat.circle").layers) == 4
    assert_answers_as_then(*mcutool.run("flat.circle", np.load("inputs.npy")))


def test_parts_join_and_can_be_split_anew(cli):
    values = np.load("inputs.npy")
    for part in json.loads(Path("parts/parts.json").read_bytes())["parts"]:
        (values,) = mcutool.run(Path("parts", part["file"]), values)
    assert_answers_as_then(values)
    assert cli("split", "tiny.circle", "--at", "0", "-o", "parts")[0] == 0
    assert sorted(each.stem for each in Path("parts").glob("*.circle")) == ["part_0", "part_1"]


def test_training_goes_on_from_a_checkpoint_as_if_it_had_not_stopped(cli):
    resumed = "--resume", "checkpoint.bin", "--epochs", "1", "-o", "resumed.circle"
    assert cli(*TRAINING.split(), *resumed)[0] == 0
    first, now, then = (
        np.concatenate([t.values().ravel() for t in graph.tensors() if t.is_constant])
        for graph in map(
            graph_of, map(mcutool.load, ("tiny.circle", "resumed.circle", "trained.circle"))
        )
    )
    assert np.abs(then - first).max() > 1e-3
    np.testing.assert_allclose(now, then, atol=1e-6)


@pytest.mark.parametrize("board", ["microbit", "nrf52840", "nucleo-f429zi"])
def test_a_board_file_describes_the_same_board_as_todays(cli, board):
    for name, folder in ((f"boards/old-{board}", "then"), (board, "now")):
        assert cli("build", "tiny.circle", "--board", name, "-o", folder)[0] == 0
    then, now = (json.loads(Path(each, "report.json").read_bytes()) for each in ("then", "now"))
    for size in ("board_flash_bytes", "board_ram_bytes", "ram_bytes"):
        assert then[size] == now[size]


def test_a_library_is_replaced_whole_and_keeps_its_names_and_the_users_files(cli):
    header, own = Path("library/tiny.h"), Path("library/main.c")
    own.write_text("mine")
    names = set(re.findall(r"\b(?:tiny|TINY)_\w+", header.read_text()))
    command = "generate", "tiny.circle", "--cpu", "cortex-m4", "--runner", "-o"
    assert (cli(*command, "library")[0], cli(*command, "fresh")[0]) == (0, 0)
    files, fresh = (
        {each.name for each in Path(folder).iterdir()} for folder in ("library", "fresh")
    )
    assert (files, own.read_text()) == (fresh | {own.name}, "mine")
    assert names <= set(re.findall(r"\w+", header.read_text()))


def keys_of(value, path=""):
    if isinstance(value, list):
        return {key for each in value for key in keys_of(each, path)}
    members = value.items() if isinstance(value, dict) else ()
    return {path}.union(*(keys_of(each, f"{path}/{key}") for key, each in members))


@pytest.mark.parametrize("command", ["inspect", "build", "test", "profile"])
def test_a_report_has_every_field_that_it_had(cli, command):
    options = {"inspect": "--json", "build": "--board nrf52 -o built"}.get(
        command, "--board nrf52 --on emulator --json"
    )
    _, printed, _ = cli(command, "tiny.circle", *options.split())
    now = json.loads(Path("built/report.json").read_bytes() if command == "build" else printed)
    then = json.loads(Path("reports", f"{command}.json").read_bytes())
    assert now["format"] == then["format"]
    assert keys_of(then) <= keys_of(now)
