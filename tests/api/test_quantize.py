"""`quantize`, from the samples to the file."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
from PIL import Image

import mcutool
from mcutool.frontend.model import graph_of
from mcutool.ir.graph import DType
from mcutool.ir.graph.options import Activation, AddOptions
from mcutool.ir.graph.tensor import constant
from tests.helpers import flow, recurrent
from tests.helpers.maker import Maker, save
from tests.helpers.oracles import run_litert, run_tflite_micro


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def linear(b, x, weights):
    return b.dense(x, weights, weight_layout="OI")


def network():
    """The first layer's channels differ in size, as they do after batch norm."""
    b, sizes = mcutool.ModelBuilder("net"), np.geomspace(0.05, 1, 8)
    x = b.input((1, 8, 8, 1), name="image")
    x = b.conv2d(
        x, normal(8, 3, 3, 1) * sizes[:, None, None, None], activation="relu", filter_layout="OHWI"
    )
    x = b.conv2d(
        x, normal(8, 3, 3, 8, seed=1) / sizes / 9, activation="relu", filter_layout="OHWI", stride=2
    )
    x = b.flatten(x)
    return b.finish({"scores": linear(b, x, normal(5, x.shape[-1], seed=2))})


def dense(size, *weights):
    b = mcutool.ModelBuilder("dense")
    x = b.input((1, size), name="x")
    for each in weights or [normal(3, size)]:
        x = linear(b, x, each)
    return b.finish({"y": x})


IMAGES = normal(60, 1, 8, 8, 1, seed=3)


@pytest.fixture
def output(tmp_path):
    return tmp_path / "quantised.tflite"


def assert_others_agree(path, samples, runtimes=(run_litert, run_tflite_micro), steps=1):
    graph = graph_of(path)
    (port,) = graph.inputs
    integers = port.quantize(samples).clip(*port.dtype.limits).astype(port.dtype.numpy)
    want = mcutool.run(path, integers)[0].astype(int)
    for run in runtimes:
        got = [outputs[0] for outputs in run(graph, [[each] for each in integers])]
        np.testing.assert_allclose(got, want, atol=steps)


@pytest.mark.parametrize(
    ("weights", "activations", "error"),
    [("int8", "int8", 0.04), ("int8", "int16", 0.008), ("int4", "int8", 0.15)],
)
def test_the_file_is_standard_and_its_error_is_as_reported(weights, activations, error, output):
    model = network()
    report = mcutool.quantize(model, IMAGES, output, weights=weights, activations=activations)
    assert (report.calibration_samples, report.test_samples, report.float_layers) == (48, 12, ())
    ports = mcutool.load(output).inputs + mcutool.load(output).outputs
    assert [(each.name, each.dtype) for each in ports] == [
        ("image", activations),
        ("scores", activations),
    ]
    others = normal(40, 1, 8, 8, 1, seed=4)
    want, got = (mcutool.evaluate(each, others).scores for each in (model, output))
    measured = np.linalg.norm(got - want) / np.linalg.norm(want)
    assert measured < error
    assert 0.5 < report.errors[0] / measured < 2
    assert report.after.constant_bytes < report.before.constant_bytes
    share = report.int4_weights / (report.int4_weights + report.int8_weights)
    assert share >= 0.7 if weights == "int4" else share == 0
    assert_others_agree(output, others[:4], steps=1 if activations == "int8" else 2)


def test_compare_does_not_take_equalised_channels_for_error(output):
    model = network()
    mcutool.quantize(model, IMAGES, output)
    for pair in ((model, output), (output, model)):
        layers = mcutool.compare(*pair, IMAGES[:10]).layers
        assert len(layers) == 5
        assert max(max(each.own_error, each.relative_error) for each in layers) < 0.05
    assert any("equalized" in tensor.name for tensor in graph_of(output).tensors())


def test_what_a_curve_ignores_is_clipped_and_is_no_error(output):
    b, samples = mcutool.ModelBuilder("curve"), normal(60, 1, 6)
    model = b.finish(b.operator("HARD_SWISH", [linear(b, b.input((1, 6)), normal(40, 6) * 3)]))
    mcutool.quantize(model, samples, output)
    sums = graph_of(output).layers[0].output
    assert sums.dequantize(np.array(-128)) == pytest.approx(-3, abs=0.1)
    assert max(each.own_error for each in mcutool.compare(model, output, samples).layers) < 0.03


def test_the_same_samples_give_the_same_bytes(tmp_path):
    for name in "ab":
        mcutool.quantize(network(), IMAGES, tmp_path / f"{name}.circle", weights="int4")
    assert (tmp_path / "a.circle").read_bytes() == (tmp_path / "b.circle").read_bytes()


def test_the_samples_that_measure_do_not_calibrate(output):
    """Only an outlier among the others can widen the input's range."""
    widened = 0
    for number in range(10):
        samples = (
            np.sign(normal(10, 1, 16))
            * np.float32(1 + (np.arange(10) == number) / 8)[:, None, None]
        )
        report = mcutool.quantize(dense(16), samples, output)
        widened += mcutool.load(output).inputs[0].scales[0] > 2.1 / 255
    assert widened == report.calibration_samples == 8


def test_a_flash_budget_is_met_or_refused(output):
    model, samples = dense(64, normal(64, 64), normal(16, 64, seed=1)), normal(30, 1, 64)
    whole = mcutool.quantize(model, samples, output, flash_budget="1M")
    assert whole.int4_weights == 0
    output.unlink()
    with pytest.raises(mcutool.DoesNotFitError, match="Raise --flash-budget"):
        mcutool.quantize(model, samples, output, flash_budget=2000)
    assert not output.exists()
    budget = whole.after.constant_bytes - 1500
    report = mcutool.quantize(model, samples, output, flash_budget=budget)
    assert report.after.constant_bytes <= budget
    assert (report.int4_weights, report.int8_weights) == (64 * 64, 16 * 64)


@pytest.mark.parametrize(
    ("samples", "complaint"),
    [
        (IMAGES[:7], "at least 8 samples"),
        (np.zeros_like(IMAGES), "constant"),
        (np.repeat(IMAGES[:3], 20, axis=0), "only 3 differ"),
        (np.where(np.arange(60)[:, None, None, None, None] == 41, np.nan, IMAGES), "Sample 41"),
    ],
    ids=["few", "constant", "repeated", "NaN"],
)
def test_samples_that_cannot_calibrate_are_refused(samples, complaint, output):
    with pytest.raises(mcutool.InputError, match=complaint):
        mcutool.quantize(network(), samples, output)
    assert not output.exists()


def test_a_collapsed_model_is_not_written(output):
    sizes = np.float32([1e4, 1, 1, 1])
    model, samples = dense(4, normal(3, 4) / sizes), normal(40, 1, 4, seed=1) * sizes / 30
    with pytest.raises(mcutool.InputError, match="collapsed"):
        mcutool.quantize(model, samples + [[1e4, 0, 0, 0]] * (samples[..., :1] > 0) / 100, output)
    assert not output.exists()


def test_a_quantised_model_and_int4_with_int16_are_refused(output, tmp_path):
    mcutool.quantize(network(), IMAGES, output)
    with pytest.raises(mcutool.UsageError, match="integers already"):
        mcutool.quantize(output, IMAGES, tmp_path / "again.tflite")
    with pytest.raises(mcutool.UsageError, match="need int8 activations"):
        mcutool.quantize(network(), IMAGES, output, weights="int4", activations="int16")


def test_a_layer_with_no_standard_kernel_stays_float_and_is_named(output):
    b = mcutool.ModelBuilder("waves")
    (x,) = b.operator("SIN", [linear(b, b.input((1, 6), name="x"), normal(6, 6) / 4)], name="wave")
    report = mcutool.quantize(b.finish(linear(b, x, normal(3, 6))), normal(40, 1, 6), output)
    assert [each.name for each in report.float_layers] == ["wave"]
    assert report.errors[0] < 0.03
    assert_others_agree(output, normal(4, 1, 6))


def test_a_mask_before_a_softmax_does_not_take_the_whole_range(output):
    b = mcutool.ModelBuilder("masked")
    x = b.add(
        linear(b, b.input((1, 6), name="x"), normal(6, 6) / 2), np.float32([0, 0, -1e9, 0, 0, 0])
    )
    report = mcutool.quantize(b.finish(b.softmax(x)), normal(40, 1, 6), output)
    assert report.errors[0] < 0.05
    assert_others_agree(output, normal(4, 1, 6))


def test_a_custom_layer_is_written_as_it_was(output):
    negate = mcutool.CustomOperator(
        name="Negate",
        function="negate",
        shapes=lambda layer: [layer.inputs[0].shape],
        simulate=lambda layer, inputs: [-inputs[0]],
    )
    b, settings = mcutool.ModelBuilder("custom"), mcutool.Settings(plugins=[negate])
    (x,) = b.custom(
        "Negate", [linear(b, b.input((1, 6), name="x"), normal(6, 6))], [((1, 6), "float32")]
    )
    report = mcutool.quantize(b.finish(x), normal(40, 1, 6), output, settings=settings)
    assert [each.operator for each in report.float_layers] == ["Negate"]
    assert report.errors[0] < 0.03


def lstm(m):
    x = m.source((1, 4, 5), DType.FLOAT32)
    inputs = recurrent.lstm_inputs(m, x, DType.FLOAT32)
    return recurrent.lstm(m, inputs, activation=Activation.TANH)


def svdf(m):
    x = m.source((1, 5), DType.FLOAT32)
    inputs = recurrent.svdf_inputs(m, x, DType.FLOAT32, DType.FLOAT32, memory=4)
    return recurrent.svdf(m, inputs, activation=Activation.RELU)


def decaying_sum(m):
    x = m.source((1, 5), DType.FLOAT32)
    old = m.layer("MUL", [flow.read(m, "total", replace(x)), constant(0.5, DType.FLOAT32)])
    total = m.layer("ADD", [old, x], AddOptions())
    flow.assign(m, "total", total)
    return total


def loop_with_branches(m):
    def step(inner, x):
        first = inner.layer("REDUCE_MAX", [x, constant([0, 1])])
        is_high = inner.layer("GREATER", [first, constant(-9, DType.FLOAT32)], dtype=DType.BOOL)
        sides = (lambda m, x, name=name: [m.layer(name, [x])] for name in ("TANH", "LOGISTIC"))
        return flow.branch(inner, is_high, [x], *sides)

    return flow.repeat(m, m.ints([3]), [m.source((1, 5), DType.FLOAT32)], step)[0]


@pytest.mark.parametrize(
    ("make", "runtime"),
    [
        (lstm, run_tflite_micro),
        (lstm, run_litert),
        (svdf, run_tflite_micro),
        (svdf, run_litert),
        (decaying_sum, None),
        (loop_with_branches, run_litert),
    ],
)
def test_state_and_nested_graphs_are_calibrated_too(make, runtime, output, tmp_path):
    m = Maker(1)
    graph = m.finish(make(m))
    save(graph, tmp_path / "float.circle")
    samples = normal(60, *graph.inputs[0].shape)
    report = mcutool.quantize(tmp_path / "float.circle", samples, output)
    assert report.float_layers == ()
    assert report.errors[0] < 0.05
    assert_others_agree(output, samples[:4], [runtime] if runtime else [], steps=2)


def test_a_hop_is_left_to_compiling(output):
    with pytest.raises(mcutool.UsageError, match="whole windows"):
        mcutool.quantize(network(), IMAGES[:, :, :2], output, settings=mcutool.Settings(hop=2))


def test_the_model_remembers_its_pixels_and_labels(cli, tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (20, 8, 8), np.uint8)
    (tmp_path / "images").mkdir()
    for number, each in enumerate(pixels):
        Image.fromarray(each).save(tmp_path / "images" / f"{number}.png")
    (tmp_path / "labels.txt").write_text("ant\nbee\ncat\ndog\neel\n")
    mcutool.save(network(), "float.circle")
    scaling = mcutool.Preprocessing(mean=(0.4,), std=(0.25,))
    want = mcutool.evaluate("float.circle", "images", preprocessing=scaling)
    np.save("classes.npy", want.classes)
    options = [
        "--mean",
        "0.4",
        "--std",
        "0.25",
        "--labels",
        "labels.txt",
        "--expect",
        "classes.npy",
    ]
    status, text, _ = cli(
        "quantize", "float.circle", "--input", "images", "-o", "q.circle", *options
    )
    assert status == 0
    assert all(word in text for word in ("on 4 others", "Accuracy", "100.0%", "Flash", "cycles"))
    for samples in ("images", pixels[:, None, :, :, None]):
        got = mcutool.evaluate("q.circle", samples)
        assert got.labels == ("ant", "bee", "cat", "dog", "eel")
        assert np.linalg.norm(got.scores - want.scores) < 0.03 * np.linalg.norm(want.scores)
    assert "dog" in cli("run", "q.circle", "--input", "images/0.png", "--top", "5")[1]
    other = mcutool.evaluate("q.circle", "images", preprocessing=replace(scaling, mean=(0.5,)))
    assert np.linalg.norm(other.scores - want.scores) > 0.1 * np.linalg.norm(want.scores)


def test_the_model_remembers_its_sample_rate(output, tmp_path):
    sound = normal(20 * 16) / 8
    for rate in (8000, 16000):
        soundfile.write(tmp_path / f"{rate}.wav", sound, rate)
    split = mcutool.Preprocessing(audio_length="split")
    mcutool.quantize(dense(16), tmp_path / "8000.wav", output, preprocessing=split)
    assert len(mcutool.run(output, tmp_path / "8000.wav")[0]) == 20
    assert len(mcutool.run(output, tmp_path / "16000.wav")[0]) == 10


def test_the_model_remembers_what_whole_numbers_meant(output):
    readings = np.random.default_rng(0).integers(-50, 100, (20, 1, 6))
    mcutool.quantize(dense(6), readings, output)
    np.testing.assert_array_equal(*(mcutool.run(output, e)[0] for e in (readings, readings * 1.0)))


@pytest.mark.parametrize(
    ("content", "error"),
    [
        (b"{", mcutool.ModelError),
        (json.dumps({"format": 2}).encode(), mcutool.UnsupportedError),
        (b'{"format": 1, "inputs": {}, "labels": {"y": "abc"}}', mcutool.ModelError),
        (
            b'{"format":1,"inputs":{"x":{"whole_numbers":null,"headings":"ab"}},"labels":{}}',
            mcutool.ModelError,
        ),
    ],
)
def test_metadata_that_cannot_be_read_is_not_guessed_at(content, error, tmp_path):
    save(replace(graph_of(dense(6)), metadata={"mcutool_samples": content}), tmp_path / "m.circle")
    with pytest.raises(error, match="mcutool_samples"):
        mcutool.run(tmp_path / "m.circle", normal(1, 6))


def test_a_retrained_model_takes_the_int4_layers_of_the_one_that_was_shipped(cli):
    """Weights that are whole numbers up to 7 lose nothing at four bits."""
    whole = np.random.default_rng(0).integers(-7, 8, (8, 8)).astype(np.float32) / 16
    whole[:, 0], big = 7 / 16, normal(8, 8, seed=1) / 3
    np.save("x.npy", normal(30, 1, 8))
    for name, weights in (("old", (whole, big)), ("new", (big, whole))):
        mcutool.save(dense(8, *weights, normal(24, 8), normal(1, 24)), f"{name}.circle")

    def quantize(name, *options):
        return cli("quantize", f"{name}.circle", "--input", "x.npy", *options, "-o", "q.circle")

    def pack():
        return cli("pack", "q.circle", "--for", "net", "-o", "weights.bin")

    assert quantize("old", "--weights", "int4")[0] == 0
    shipped = Path("q.circle").rename("shipped.circle")
    assert cli("generate", shipped, "--updatable", "--cpu", "cortex-m4", "-o", "net")[0] == 0
    assert quantize("new", "--weights", "int4")[0] == 0
    assert "quantize --like" in pack()[2]
    assert quantize("new", "--like", shipped)[0] == 0
    assert pack()[0] == 0

    mcutool.save(dense(8), "other.circle")
    assert "another network" in quantize("other", "--like", shipped)[2]
    assert "has float weights" in quantize("new", "--like", "old.circle")[2]
    assert "own source" in quantize("new", "--like", "q.circle")[2]
    assert "both choose" in quantize("new", "--like", shipped, "--flash-budget", "1K")[2]
    assert "need int8" in quantize("new", "--like", shipped, "--activations", "int16")[2]


def test_like_looks_past_the_features(output, tmp_path):
    first = mcutool.quantize(network(), IMAGES, output, weights="int4")
    features = mcutool.Features(kind="log-mel", preset="tensorflow", frame=64, step=64, bands=8)
    shipped = mcutool.add_features(output, features)
    second = mcutool.quantize(network(), IMAGES, tmp_path / "second.circle", like=shipped)
    assert second.int4_weights == first.int4_weights > 0


def test_samples_with_their_channels_first_are_told_so(output):
    b = mcutool.ModelBuilder("series")
    model = b.finish(linear(b, b.flatten(b.input((1, 6, 3))), normal(2, 18)))
    with pytest.raises(mcutool.InputError, match="another order"):
        mcutool.quantize(model, normal(20, 3, 6), output)
