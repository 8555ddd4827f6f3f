"""`mcutool train` in the simulator."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import mcutool
from mcutool.ir.graph import DType
from mcutool.ir.graph.options import FullyConnectedOptions
from tests.helpers import recurrent
from tests.helpers.builder import NamingBuilder
from tests.helpers.maker import Maker, save
from tests.helpers.needs import need_corpus


@pytest.fixture
def train(cli, example):
    """Trains a copy of the example on 20 inverted digits. Later options take the place of these."""
    samples = np.load(example.with_name("samples.npz"))
    np.savez("data.npz", x=~samples["in0"], y=samples["labels"])
    shutil.copy(example, "model.circle")

    def run(*more, **options):
        given = {"data": "data.npz", "last": 1, "epochs": 1, "output": "out.circle"} | options
        return cli("train", "model.circle", *more, *(f"--{k}={v}" for k, v in given.items()))

    return run


@pytest.fixture
def line(tmp_path):
    """y = x, for one real x."""
    builder = NamingBuilder()
    inputs = [builder.input((1, 1)), builder.constant([[1]], DType.FLOAT32)]
    graph = builder.finish(builder.layer("FULLY_CONNECTED", inputs, FullyConnectedOptions()))
    return save(graph, tmp_path / "line.circle")


def test_it_says_what_it_chose_and_other_commands_take_what_it_writes(train, cli):
    status, out, _ = train(epochs=2, validation="data.npz")
    assert status == 0
    assert "cross-entropy, with Adam at 0.001 and a batch of 8" in out
    assert out.count("validation loss") == 2
    accuracy = mcutool.evaluate("out.circle", "data.npz", expect="data.npz").accuracy
    assert f"validation data is {accuracy:.1%}" in out
    assert cli("inspect", "out.circle")[0] == 0
    assert cli("generate", "out.circle", "--board", "nrf52", "-o", "c")[0] == 0


def test_resuming_equals_never_having_stopped_and_validation_teaches_nothing(train):
    train(epochs=2, output="whole.circle", validation="data.npz")
    train(checkpoint="state", output="half.circle")
    train(resume="state", checkpoint="state", output="resumed.circle")
    train(epochs=2, seed=1, output="reordered.circle")
    whole, *others = (
        Path(f"{name}.circle").read_bytes() for name in ("whole", "resumed", "half", "reordered")
    )
    assert [each == whole for each in others] == [True, False, False]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"output": "model.circle"}, "its own source"),
        ({"output": "data.npz"}, "its own source"),
        ({"checkpoint": "model.circle"}, "its own source"),
        ({"checkpoint": "out.circle"}, "Two files are both"),
        ({"output": "out.tflite"}, "would hold a circle model"),
        ({"output": "."}, "is a folder"),
        ({"output": "data.npz/out.circle"}, "Cannot write"),
        ({"resume": "absent"}, "Cannot read 'absent'"),
        ({"resume": "data.npz"}, "not a checkpoint"),
        ({"data": "absent.npz"}, "Cannot read 'absent.npz'"),
        ({"epochs": 0}, "1 or more"),
        ({"batch": 21}, "nothing would be learnt"),
        ({"lr": "nan"}, "out of range"),
        ({"on": "emulator"}, "--board"),
        ({"last": 4}, "it has 3"),
        ({"on": "board", "board": "microbit"}, "'dense') keeps 41,152 bytes"),
    ],
)
def test_what_can_be_known_is_refused_before_anything_starts(train, options, message):
    status, out, error = train(**options)
    assert (status, out) == (2, "")
    assert message in error
    assert not Path("out.circle").exists()


def test_real_targets_get_the_squared_error(line, tmp_path):
    x, output = np.linspace(-1, 1, 8), tmp_path / "out.circle"
    run = mcutool.train(
        line, {"x": x, "y": 3 * x}, output, last=1, epochs=30, optimizer="sgd", learning_rate=0.5
    )
    assert (run.training.loss, run.accuracy, run.epochs[0].accuracy) == ("mse", None, None)
    assert run.epochs[0].loss == pytest.approx(np.mean((2 * x) ** 2))
    assert mcutool.run(output, x)[0].ravel() == pytest.approx(3 * x, abs=1e-4)


def test_no_sample_sees_the_recurrent_state_of_another(tmp_path):
    m, real = Maker(0), DType.FLOAT32
    memory = recurrent.svdf(
        m, recurrent.svdf_inputs(m, m.source((1, 8), real), real, real, memory=4)
    )
    weights = m.constant(m.values((2, memory.shape[-1]), real), real)
    graph = m.finish(m.layer("FULLY_CONNECTED", [memory, weights], FullyConnectedOptions()))
    model, x = save(graph, tmp_path / "svdf.circle"), m.values((8, 8), real)
    alone = np.stack([mcutool.run(model, each)[0] for each in x])
    data, output = {"x": x, "y": alone + 1}, tmp_path / "out.circle"
    assert not np.allclose(mcutool.run(model, x)[0], alone)
    run = mcutool.train(model, data, output, last=1, epochs=1)
    assert run.epochs[0].loss == pytest.approx(1, rel=1e-3)


def test_cross_entropy_is_refused_for_targets_that_are_not_classes(train):
    np.savez("real.npz", x=np.load("data.npz")["x"], y=np.full((20, 10), 0.5))
    status, _, error = train(data="real.npz", loss="cross-entropy")
    assert status == 2
    assert "sample 0 in 'real.npz'" in error


@pytest.mark.parametrize(
    ("on", "samples", "epochs"), [("sim", 1, 6), ("sim", 2, 9), ("sim", 9, 1), ("host", 3, 5)]
)
def test_a_loss_that_is_not_finite_leaves_no_model(cli, line, on, samples, epochs):
    # Each step multiplies the weight by 1 - 2 * 500.5. The seventh finds too large a gradient, and
    # it may be within an epoch, the first of one, or beyond the end of the run.
    np.savez("data.npz", x=np.ones(samples), y=np.zeros(samples))
    options = f"--last 1 --epochs {epochs} --optimizer sgd --lr 500.5 --batch 1 --on {on}"
    status, _, error = cli("train", line, "--data", "data.npz", "-o", "o.circle", *options.split())
    assert status == 2
    assert "not finite" in error
    assert not Path("o.circle").exists()


def test_a_run_that_ends_far_worse_leaves_no_model_and_keeps_the_good_checkpoint(train, example):
    options = {"data": example.with_name("samples.npz"), "checkpoint": "state"}
    assert train(**options, output="good.circle")[0] == 0
    good = Path("state").read_bytes()
    status, _, error = train(**options, resume="state", lr=5)
    assert (status, "Training diverged" in error) == (2, True)
    assert not Path("out.circle").exists()
    assert Path("state").read_bytes() == good


def test_a_regression_whose_loss_grows_has_diverged(line, tmp_path):
    x, output = np.linspace(-1, 1, 8), tmp_path / "out.circle"
    with pytest.raises(mcutool.InferenceError, match=r"began with a loss of 1\.714"):
        mcutool.train(
            line, {"x": x, "y": 3 * x}, output, last=1, epochs=5, optimizer="sgd", learning_rate=3
        )
    assert not output.exists()


def test_numbers_classification_learns_its_own_training_set(tmp_path):
    folder, output = need_corpus() / "training", tmp_path / "out.circle"
    model, data = (folder / f"numbers_classification.{end}" for end in ("circle", "train.npz"))
    run = mcutool.train(model, data, output, last=2, epochs=30, learning_rate=0.02)
    assert run.accuracy_before < 0.75
    assert mcutool.evaluate(output, data, expect=data).accuracy == 1
