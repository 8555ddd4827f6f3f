"""`run` on the example's own files."""

import itertools
import json
import logging
import shutil
import zipfile

import numpy as np
import pytest

import mcutool
from mcutool import Settings, UsageError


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
    arguments = "--trace", "t.npz", "-o", "o.npz", "--pixel-range", "-0.001,1"
    assert cli("run", example, "--input", digits / "seven.png", *arguments)[0] == 0
    trace = np.load("t.npz")
    assert list(trace) == ["image", *(layer.name for layer in mcutool.inspect(example).layers)]
    assert trace["scores"].dtype == np.int8
    assert np.array_equal(trace["scores"], np.load("o.npz")["out0"])


def test_a_long_run_reports_progress(example, digits, caplog, monkeypatch):
    monkeypatch.setattr("mcutool.support.progress._QUIET_SECONDS", 0)
    with caplog.at_level(logging.INFO, "mcutool.progress"):
        mcutool.run(example, digits / "samples.npz")
    assert [record.fraction for record in caplog.records] == [n / 20 for n in range(1, 21)]


@pytest.mark.parametrize("expect", ["o.npz", "real.npy", "saturated.npz"])
def test_another_models_outputs_give_agreement_and_not_accuracy(cli, example, digits, expect):
    samples = digits / "samples.npz"
    result = mcutool.evaluate(example, samples, output="o.npz")
    np.save("real.npy", result.scores)
    np.savez("saturated.npz", out0=np.eye(10)[list(result.classes)])
    out = cli("run", example, "--input", samples, "--expect", expect)[1]
    assert "Agreement: 20 of 20 (100.0%)" in out
    assert "Accuracy" not in out
    assert "WRONG" not in out


def test_one_hot_rows_in_the_outputs_own_type_are_classes(example, digits):
    samples = digits / "samples.npz"
    rows = np.eye(10, dtype=np.int8)[np.load(samples)["labels"]]
    result = mcutool.evaluate(example, samples, expect=rows)
    assert (result.accuracy, result.agreement) == (0.95, None)


def test_a_folder_of_expected_outputs_must_have_the_samples_names(example, digits, tmp_path):
    for folder, names in (("in", "ab"), ("out", "bc")):
        (tmp_path / folder).mkdir()
        for name in names:
            np.save(tmp_path / folder / name, np.zeros(64 if folder == "in" else 10))
    with pytest.raises(mcutool.InputError, match="do not pair up"):
        mcutool.evaluate(example, tmp_path / "in", expect=tmp_path / "out")


def test_training_refuses_samples_that_would_mostly_be_clipped(example, tmp_path):
    data = {"x": np.full((4, 8, 8), 100.0), "y": [0, 1, 2, 3]}
    with pytest.raises(mcutool.InputError, match="clips 256 of 256"):
        mcutool.train(example, data, output=tmp_path / "out.circle", last=1, epochs=1)


@pytest.fixture
def running_sum(tmp_path):
    """A model that adds up its inputs, and two files of two samples each."""
    builder = mcutool.ModelBuilder("sum")
    state = builder.state((2,))
    total = builder.add(builder.input((2,)), state)
    builder.update(state, total)
    model = builder.finish(total)
    for name, rows in (("a", [[5, 0], [1, 0]]), ("b", [[0, 2], [0, 1]])):
        np.save(tmp_path / name, np.float32(rows))
    return model, [tmp_path / "a.npy", tmp_path / "b.npy"]


SUMS = [[5, 0], [6, 0], [0, 2], [0, 3]]


@pytest.mark.parametrize("on", ["sim", "host", "emulator"])
def test_each_file_starts_from_fresh_state(running_sum, on):
    model, files = running_sum
    assert mcutool.run(model, files, on=on, board="nrf52")[0].tolist() == SUMS
    expect = np.float32(SUMS)
    assert mcutool.test(model, on=on, board="nrf52", inputs=files, expect=expect).passed


def test_a_file_starts_afresh_when_it_is_traced_or_repeated(running_sum, tmp_path):
    model, files = running_sum
    result = mcutool.evaluate(model, [files[0]] * 2, trace=tmp_path / "t.npz")
    assert result.outputs[0].tolist() == SUMS[:2] * 2


def test_the_saved_input_of_a_mismatch_goes_back_to_the_start_of_its_file(running_sum, tmp_path):
    model, files = running_sum
    wrong = np.float32([*SUMS[:3], [9, 9]])
    verdict = mcutool.test(
        model, on="sim", board="nrf52", inputs=files, expect=wrong, save_to=tmp_path
    )
    assert np.load(verdict.saved_input)["in0"].tolist() == [[0, 2], [0, 1]]


def test_scoring_a_sequence_needs_a_choice_of_state(running_sum):
    model, files = running_sum
    with pytest.raises(UsageError, match=r"--state reset.*--state keep"):
        mcutool.evaluate(model, files, expect=[0, 0, 1, 1])
    kept = mcutool.evaluate(model, files, expect=[0, 0, 1, 1], settings=Settings(state="keep"))
    assert kept.accuracy == 1
    apart = mcutool.evaluate(model, files, expect=[0, 0, 1, 1], settings=Settings(state="reset"))
    assert apart.outputs[0].tolist() == [[5, 0], [1, 0], [0, 2], [0, 1]]
    assert mcutool.evaluate(model, np.float32([0, 1]), expect=[1]).accuracy == 1


def score(cli, classes, true, given, *options):
    """Runs a model that gives each sample the class in `given`."""
    b = mcutool.ModelBuilder("echo")
    mcutool.save(b.finish(b.activation(b.input((1, classes)), "relu")), "echo.circle")
    np.savez("s.npz", x=np.eye(classes, dtype=np.float32)[given], y=true)
    return cli("run", "echo.circle", "--input", "s.npz", "--expect", "s.npz", *options)[1]


def test_scoring_gives_a_confusion_matrix_and_not_every_sample(cli):
    true, given = [0] * 8 + [2] * 4, [0] * 7 + [2] + [1, 1, 1, 2]
    lines = [line.split() for line in score(cli, 4, true, given).splitlines()]
    assert lines[1:3] == [["0", "7", ".", "1", "87.5%"], ["2", ".", "3", "1", "25.0%"]]
    assert [line[0] for line in lines if "WRONG:" in line] == [f"s.npz[{n}]" for n in range(7, 11)]
    assert score(cli, 4, true, given, "--top", 1).count("s.npz[") == 12
    result = mcutool.evaluate("echo.circle", "s.npz", expect="s.npz")
    assert result.confusion.tolist() == [[7, 0, 1, 0], [0] * 4, [0, 3, 1, 0], [0] * 4]
    assert (result.recalls, result.misclassified) == ({0: 7 / 8, 2: 1 / 4}, (7, 8, 9, 10))


def test_many_classes_take_few_lines(cli):
    true = [*range(150), 77, 77]
    out = score(cli, 300, true, [299 if n == 77 else n + n % 2 for n in true])
    assert len(out.splitlines()) < 40
    assert "class 77 taken for class 299 3 of 3" in " ".join(out.split())
    assert "the first 10 of 77" in out


@pytest.mark.parametrize("option", ["--input", "--expect"])
def test_no_file_below_a_folder_of_samples_is_replaced(cli, example, digits, tmp_path, option):
    kept = tmp_path / "data" / "sevens" / "a.npz"
    kept.parent.mkdir(parents=True)
    shutil.copy(digits / "samples.npz", kept)
    given = {"--input": digits / "samples.npz", option: "data"}
    status, _, err = cli("run", example, *itertools.chain(*given.items()), "-o", kept)
    assert (status, "folder of samples" in err) == (2, True)
    assert kept.read_bytes() == (digits / "samples.npz").read_bytes()


def test_scores_with_a_nan_are_never_right(caplog):
    b = mcutool.ModelBuilder("m")
    model, samples = b.finish(b.softmax(b.input((1, 2)))), np.float32([[1, 0], [np.nan, 0]])
    result = mcutool.evaluate(model, samples, expect=[0, 0])
    assert (result.accuracy, result.misclassified, result.recalls) == (0.5, (1,), {0: 0.5})
    assert "1 of 2 samples have a NaN" in caplog.text
    assert mcutool.evaluate(model, samples, expect=np.float32([[0.7, 0.3]] * 2)).agreement == 0.5


def test_top_lists_classes_that_have_no_labels(cli, example, digits):
    assert "class 7 0.996" in cli("run", example, "--input", digits / "seven.csv", "--top", 1)[1]


def test_an_archive_of_other_files_is_refused(cli, example, digits):
    with zipfile.ZipFile("y.npz", "w") as archive:
        archive.writestr("y.txt", "7")
    assert cli("run", example, "--input", digits / "seven.csv", "--expect", "y.npz")[0] == 2


@pytest.mark.parametrize(
    "words",
    ["A --input S B", "--input S A B", "--input S A --json B", "--json A --expect S --input S B"],
)
def test_compare_keeps_its_models_in_order_among_lists(cli, example, digits, words):
    files = {"A": shutil.copy(example, "a.circle"), "B": example, "S": digits / "samples.npz"}
    words = words if "--json" in words else f"{words} --json"
    out = cli("compare", *(files.get(word, word) for word in words.split()), "--layer-samples", 1)[
        1
    ]
    assert (json.loads(out)["a"], json.loads(out)["b"]) == ("a", "digits")


def test_compare_does_not_blame_the_model_for_a_hop(example, digits):
    with pytest.raises(UsageError, match="not --hop"):
        mcutool.compare(example, example, digits / "samples.npz", settings=Settings(hop=2))


@pytest.mark.parametrize(
    ("words", "said", "status"),
    [
        ("run --input {samples} --min-score 0.2", "--min-score", 2),
        ("train --data {samples} --last 1 --epochs 1 --state keep -o a.circle", "--state", 2),
        ("quantize --input {samples} --weights int4 --like {model} -o a.circle", "--like", 2),
        ("run --input {samples} --board nrf52 --no-flash", "--no-flash is ignored", 0),
        ("run --input {samples} --cc gcc", "--cc is ignored", 0),
        ("test --board nrf52 --on sim --input {samples} --samples 1", "--seed are ignored", 0),
        ("test --board nrf52 --on sim --window-step 4", "--window-step is ignored", 0),
    ],
)
def test_an_option_that_does_nothing_is_named(cli, example, digits, caplog, words, said, status):
    paths = {"samples": digits / "samples.npz", "model": example}
    command, *options = (word.format(**paths) for word in words.split())
    actual, _, error = cli(command, example, *options)
    assert (actual, said in error + caplog.text) == (status, True)


def test_top_lists_classes_beside_an_output_file_or_says_that_there_are_none(cli, example, digits):
    out = cli("run", example, "--input", digits / "seven.png", "--top", 1, "-o", "out.npz")[1]
    assert "7 0.996" in out
    b = mcutool.ModelBuilder("table")
    mcutool.save(b.finish(b.add(b.input((2, 2)), 1)), "table.circle")
    np.save("table.npy", np.ones((2, 2), np.float32))
    status, _, error = cli("run", "table.circle", "--input", "table.npy", "--top", 1)
    assert (status, "--top is ignored" in error) == (0, True)
