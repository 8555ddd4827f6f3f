"""Training in the simulator, against the mathematics and against the model that it starts from."""

import struct
import zlib
from dataclasses import replace

import numpy as np
import pytest

import mcutool
from mcutool.frontend.model import graph_of
from mcutool.ir.graph import DType, Quantization
from mcutool.targets.cpu import find_cpu
from tests.helpers.builder import NamingBuilder
from tests.helpers.maker import save
from tests.transforms.training.pupil import BIAS, WEIGHTS, Pupil, X, dense, int8_layer


def loss_of(parameters, x, target, loss, beta):
    y = x @ parameters[:12].reshape(3, 4).T + parameters[12:]
    logs = y * (beta or 1) - np.logaddexp.reduce(y * (beta or 1), axis=1, keepdims=True)
    if loss == "mse":
        return np.mean(((np.exp(logs) if beta else y) - target) ** 2)
    return -np.sum(target * logs) / len(x)


@pytest.mark.parametrize(("optimizer", "batch"), [("sgd", 1), ("sgd", 3), ("adam", 2)])
@pytest.mark.parametrize("beta", [None, 0.7])
@pytest.mark.parametrize("kind", ["labels", "one-hot", "mse"])
def test_steps_follow_the_definitions_in_float64(kind, beta, optimizer, batch):
    loss, random = "mse" if kind == "mse" else "cross-entropy", np.random.default_rng(1)
    options = {"loss": loss, "one_hot": kind == "one-hot", "optimizer": optimizer, "batch": batch}
    pupil = Pupil(dense(2, beta), learning_rate=0.05, **options)
    w = np.concatenate([WEIGHTS.ravel(), BIAS]).astype(float)
    mean = square = 0
    for update in range(1, 5):
        g = 0
        for _ in range(batch):
            x, labels = random.normal(size=(2, 4)), random.integers(3, size=2)
            case = x, np.eye(3)[labels], loss, beta
            reported = pupil.step(x, labels if kind == "labels" else case[1])
            assert reported == pytest.approx(loss_of(w, *case), abs=1e-5)
            rises = [loss_of(w + d, *case) - loss_of(w - d, *case) for d in 1e-6 * np.eye(15)]
            g += np.array(rises) / 2e-6 / batch
        if optimizer == "adam":
            mean, square = 0.9 * mean + 0.1 * g, 0.999 * square + 0.001 * g**2
            g = mean / (1 - 0.9**update) / (np.sqrt(square / (1 - 0.999**update)) + 1e-7)
        w -= 0.05 * g
    np.testing.assert_allclose(np.concatenate(pupil.weights(), None), w, atol=1e-5)


def test_cross_entropy_is_stable_where_a_probability_rounds_to_zero():
    logits = (1000 * X @ WEIGHTS.T + BIAS)[0]
    loss = Pupil(dense(beta=1)).step(1000 * X, logits.argmin())
    assert loss == pytest.approx(logits.max() - logits.min(), rel=1e-5)


@pytest.mark.parametrize(
    "options", [{"last": 1}, {"last": 3}, {"last": 2, "biases_only": True}], ids=str
)
def test_an_int8_model_starts_as_itself_and_is_written_as_trained(example, tmp_path, options):
    pupil = Pupil(graph_of(example), batch=1, learning_rate=0.01, **options)
    x = np.random.default_rng(2).integers(-128, 128, (1, 8, 8, 1)).astype(np.int8)
    (before,) = mcutool.compile(example, cpu="generic").simulator().invoke(x)
    # The int8 model rounds its logits to steps of 0.3, and the float head does not.
    assert np.abs(pupil.infer(x).astype(int) - before).max() <= 20
    label = np.argsort(before[0], kind="stable")[-2]
    losses = [pupil.step(x, label) for _ in range(4)]
    assert losses[-1] < losses[0]

    written = save(pupil.trainable.trained_model(pupil.save()), tmp_path / "trained.circle")
    old, new = mcutool.load(example), mcutool.load(written)
    assert (new.inputs, new.outputs) == (old.inputs, old.outputs)
    (after,) = mcutool.compile(new, cpu="generic").simulator().invoke(x)
    np.testing.assert_array_equal(after, pupil.infer(x))


def test_logits_that_outgrow_their_scale_keep_the_best_class():
    b = NamingBuilder()
    x = b.input((1, 4), DType.INT8, Quantization.of(1 / 32))
    # Each logit starts beyond the output's range, where all would be clipped to one value.
    pupil = Pupil(
        b.finish(int8_layer(b, x, np.ones((3, 4)), Quantization.of(0.01))),
        batch=1,
        learning_rate=0.05,
    )
    for _ in range(3):
        pupil.step(64, 2)
    assert pupil.infer(64).argmax() == 2


def test_a_relu_that_the_quantiser_left_to_the_range_is_kept():
    b = NamingBuilder()
    x = b.input((1, 4), DType.INT8, Quantization.of(1 / 32))
    hidden = int8_layer(b, x, -np.eye(4), Quantization.of(1 / 32, -128))
    graph = b.finish(int8_layer(b, hidden, np.eye(4), Quantization.of(1 / 32)))
    assert Pupil(graph, last=2).infer([[32, -32, 5, -5]]).tolist() == [[0, 32, 0, 5]]


def test_a_quantised_regression_is_warned_of_its_range(caplog):
    b = NamingBuilder()
    x = b.input((1, 4), DType.INT8, Quantization.of(1 / 32))
    Pupil(b.finish(int8_layer(b, x, WEIGHTS, Quantization.of(0.5))), loss="mse")
    assert "holds -64 to 63.5" in caplog.text


def test_a_checkpoint_is_laid_out_as_documented_and_suits_every_cpu():
    pupil = Pupil(dense(), optimizer="sgd")
    assert pupil.save() == pupil.trainable.layout.initial()
    pupil.step(X, 1)
    saved = pupil.save()
    # Users hold checkpoints, so the recipe of the id must never change.
    assert saved[:16].hex() == "4d435554" + "01000000" + "d8896db01b91c565"
    assert struct.unpack_from("<i", saved, 16) == (1,)
    assert saved[28:88] == WEIGHTS.tobytes() + BIAS.tobytes()
    assert saved[148:] == struct.pack("<I", zlib.crc32(saved[:148]))
    other = Pupil(dense(), find_cpu("cortex-m4"), optimizer="sgd", learning_rate=0.5)
    other.executor.restore_checkpoint(saved + b"\xff" * 9)
    assert other.save() == saved


def test_a_torn_or_foreign_checkpoint_is_refused():
    pupil = Pupil(dense())
    saved = pupil.save()
    pupil.step(X, 0)
    kept = pupil.save()
    for given, cause in [
        (b"", "not a checkpoint"),
        (saved[:-1], "cut short"),
        (saved[:4] + b"\2" + saved[5:], "version 2"),
        (saved[:40] + b"\xff" * (len(saved) - 40), "damaged"),
        (Pupil(dense(beta=1)).save(), "another model"),
        (Pupil(dense(), batch=4).save(), "another model"),
    ]:
        with pytest.raises(mcutool.InputError, match=cause):
            pupil.executor.restore_checkpoint(given)
    assert pupil.save() == kept


@pytest.mark.parametrize(
    ("x", "label", "cause"),
    [(X, 3, "label"), (X, -1, "label"), (X * np.nan, 0, "not finite"), (X * 1e25, 0, "not finite")],
)
def test_a_bad_step_changes_nothing(x, label, cause):
    pupil = Pupil(dense(), batch=1)
    pupil.step(X, 1)
    kept = pupil.save()
    with pytest.raises(mcutool.InferenceError, match=cause):
        pupil.step(x, label)
    assert pupil.save() == kept


def test_what_cannot_be_trained_is_refused_by_name():
    two_outputs = dense(then="RELU")
    two_outputs = replace(two_outputs, outputs=tuple(x.output for x in two_outputs.layers))
    for graph, options, cause in [
        (dense(then="FLOOR"), {}, "FLOOR 'last'.*no gradient"),
        (dense(), {"last": 2}, "it has 1"),
        (two_outputs, {}, "one output.*'last'"),
        (dense(), {"learning_rate": float("nan")}, "learning rate"),
        (dense(), {"batch": 0}, "batch of 0"),
        (dense(), {"loss": "hinge"}, "loss cannot be 'hinge'"),
    ]:
        with pytest.raises(mcutool.McutoolError, match=cause):
            Pupil(graph, **options)


def test_trained_layers_may_not_feed_a_variable():
    b = mcutool.ModelBuilder("cell")
    state = b.state((1, 3))
    hidden = b.add(b.dense(b.input((1, 4)), WEIGHTS, weight_layout="OI"), state)
    b.update(state, hidden)
    graph = graph_of(b.finish(b.dense(hidden, np.eye(3), weight_layout="OI")))
    Pupil(graph, last=1).step(X, 1)
    with pytest.raises(mcutool.UnsupportedError, match="ASSIGN_VARIABLE"):
        Pupil(graph, last=2)
