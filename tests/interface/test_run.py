"""`run` on the example's own files."""

import logging
import shutil

import numpy as np
import pytest

import mcutool


@pytest.fixture
def digits(example):
    return example.parent


def test_a_png_and_a_spreadsheets_csv_are_classified_alike(cli, example, digits, caplog):
    files = [digits / "seven.png", digits / "seven.csv"]
    status, out, _ = cli("run", example, "--input", *files, "--labels", digits / "labels.txt")
    assert (status, out.count("seven 0.996")) == (0, 2)
    assert "black is 0 and white is 1" in caplog.text
    images = mcutool.evaluate(example, files, trace="layers.npz").layers["image"]
    assert np.array_equal(images, np.load(digits / "samples.npz")["in0"][[0, 0]])


def test_accuracy_is_the_same_from_numbers_names_and_outputs(cli, example, digits, tmp_path):
    samples, labels = digits / "samples.npz", digits / "labels.txt"
    truth = np.load(samples)["labels"]
    np.savetxt("numbers.txt", truth)
    np.savetxt("names.csv", np.array(labels.read_text().split())[truth], "%s")
    np.savetxt("one-hot.csv", np.eye(10)[truth], "%d", delimiter=",")
    for expect in (samples, "numbers.txt", "names.csv", "one-hot.csv"):
        out = cli("run", example, "--input", samples, "--labels", labels, "--expect", expect)[1]
        assert "Accuracy: 19 of 20 (95.0%)" in out
        assert out.count("WRONG") == 1
    assert (
        mcutool.evaluate(example, samples, expect=truth.tolist(), output="o.npz").accuracy == 0.95
    )
    assert mcutool.evaluate(example, samples, expect="o.npz").largest_differences == (0,)


def test_y_comes_before_labels_as_it_does_in_training(example, digits):
    samples = np.load(digits / "samples.npz")
    both = {"x": samples["in0"][:2], "labels": [0, 1], "y": [2, 3]}
    assert list(mcutool.evaluate(example, both, expect=both).expected_classes) == [2, 3]


def test_a_folder_may_hold_its_own_labels(example, digits, tmp_path):
    for name in ("seven.png", "labels.txt"):
        shutil.copy(digits / name, tmp_path)
    result = mcutool.evaluate(example, tmp_path, labels=tmp_path / "labels.txt", expect=["seven"])
    assert (result.classes, result.accuracy) == ((7,), 1)


def test_a_trace_has_every_layer(cli, example, digits):
    arguments = "--trace", "t.npz", "-o", "o.npz", "--pixel-range", "-1,1"
    assert cli("run", example, "--input", digits / "seven.png", *arguments)[0] == 0
    trace = np.load("t.npz")
    assert list(trace) == ["image", *(layer.name for layer in mcutool.inspect(example).layers)]
    assert trace["scores"].dtype == np.int8
    assert np.array_equal(trace["scores"], np.load("o.npz")["out0"])


def test_a_long_run_reports_progress(example, digits, caplog, monkeypatch):
    monkeypatch.setattr("mcutool.api.progress._QUIET_SECONDS", 0)
    with caplog.at_level(logging.INFO, "mcutool.progress"):
        mcutool.run(example, digits / "samples.npz")
    assert [record.fraction for record in caplog.records] == [n / 20 for n in range(1, 21)]
