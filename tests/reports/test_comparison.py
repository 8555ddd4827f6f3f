"""`compare`, on models whose errors are known."""

import json
import math
from pathlib import Path

import numpy as np
import pytest

import mcutool
from benchmarks.formats import NETWORKS
from mcutool import Quantized, UsageError
from mcutool.reports.comparison.difference import Difference

RANDOM = np.random.default_rng(0)
WEIGHTS = RANDOM.standard_normal((3, 8, 8)) / 3
SAMPLES = RANDOM.uniform(-1, 1, (30, 1, 8)).astype(np.float32)
NAMES = ("first", "second", "third")


def chain(scales=None, names=NAMES, gains=(1, 1, 1)):
    """Three dense layers: float, or int8 with the scales of their results."""
    b = mcutool.ModelBuilder("int8" if scales else "float")
    x = b.input((1, 8), dtype=Quantized(1 / 127) if scales else "float32", name="x")
    for place, name in enumerate(names):
        kind = {"dtype": Quantized(scales[place])} if scales else {}
        x = b.dense(x, WEIGHTS[place] * gains[place], weight_layout="OI", name=name, **kind)
    return b.finish(x)


@pytest.mark.parametrize("names", [NAMES, ("p", "q", "r")])
@pytest.mark.parametrize("coarse", range(3))
def test_the_coarse_layer_loses_most_and_later_ones_are_not_blamed(coarse, names):
    scales = [0.4 if place == coarse else 0.02 for place in range(3)]
    result = mcutool.compare(chain(), chain(scales, names), SAMPLES)
    assert (result.worst.a.number, result.worst.b.name) == (coarse, names[coarse])
    assert result.worst.matched_by == ("name" if names is NAMES else "order")
    assert result.worst.rms_error == pytest.approx(0.4 / math.sqrt(12), rel=0.15)
    assert all(layer.own_error < 0.03 for layer in result.layers if layer is not result.worst)
    assert result.layers[-1].relative_error > 0.1
    assert (result.unmatched_a, result.unmatched_b) == ((), ())


def test_errors_are_those_of_the_real_values():
    models = chain(), chain([0.02] * 3)
    result = mcutool.compare(*models, SAMPLES)
    a, b = (mcutool.evaluate(each, SAMPLES).real_outputs[0] for each in models)
    for found in (result.outputs[0], result.layers[-1]):
        assert found.largest_error == pytest.approx(np.abs(a - b).max())
        assert found.rms_error == pytest.approx(np.sqrt(np.mean((a - b) ** 2)))
        assert found.relative_error == pytest.approx(np.linalg.norm(a - b) / np.linalg.norm(a))
    assert result.agreement == np.mean(a.argmax(-1) == b.argmax(-1))
    assert result.layers[0].rms_error == pytest.approx(1 / 127 / math.sqrt(12), rel=0.15)


def test_a_broken_layer_is_matched_without_its_name():
    result = mcutool.compare(chain(), chain(names="pqr", gains=(1, -1, 1)), SAMPLES)
    assert [layer.own_error for layer in result.layers] == pytest.approx([0, 0, 2, 0])


def test_branches_may_come_in_another_order_and_activations_be_fused():
    def branches(order, is_fused):
        b = mcutool.ModelBuilder("branches")
        x, sides = b.input((1, 8)), {}
        for n in order:
            options = {"activation": "relu"} if is_fused else {}
            y = b.dense(x, WEIGHTS[n], weight_layout="OI", name=f"{is_fused} {n}", **options)
            sides[n] = y if is_fused else b.activation(y, "relu", name=f"relu {n}")
        return b.finish(b.subtract(sides[0], sides[1], name=f"{is_fused}"))

    result = mcutool.compare(branches((0, 1), False), branches((1, 0), True), SAMPLES)
    pairs = {layer.name: layer.a.name for layer in result.layers[1:]}
    assert pairs == {"True 0": "relu 0", "True 1": "relu 1", "True": "False"}
    assert [origin.name for origin in result.unmatched_a] == ["False 0", "False 1"]
    assert result.worst is None


@pytest.mark.parametrize("keeps_relu", [False, True])
def test_a_range_that_leaves_out_what_a_relu_drops_is_no_loss(keeps_relu):
    def network(source, kind, has_relu):
        b = mcutool.ModelBuilder("clamped")
        y = b.dense(
            b.input((1, 8), dtype=source), WEIGHTS[0], weight_layout="OI", name="dense", **kind
        )
        return b.finish(b.activation(y, "relu", name="relu") if has_relu else y)

    positive = {"dtype": Quantized(0.01, -128)}
    quantised = network(Quantized(1 / 127), positive, keeps_relu)
    result = mcutool.compare(network("float32", {}, True), quantised, SAMPLES)
    assert result.layers[-1].a.name == "relu"
    assert result.worst.own_error < 0.02


@pytest.mark.parametrize("order", [1, -1])
def test_quantised_samples_reach_a_float_model_as_real_values(order, caplog):
    integers = np.rint(SAMPLES * 127).astype(np.int8)
    result = mcutool.compare(*[chain(), chain([0.02] * 3)][::order], integers)
    assert result.outputs[0].relative_error < 0.05
    assert "Both models get the samples as" in caplog.text


def test_ports_are_paired_by_name():
    def two_ports(order):
        b = mcutool.ModelBuilder("two")
        ports = {name: b.input((1, 8), name=name) for name in "uv"[::order]}
        results = b.subtract(*map(ports.get, "uv"), name="d"), b.add(*ports.values(), name="s")
        return b.finish(results[::order])

    result = mcutool.compare(two_ports(1), two_ports(-1), [SAMPLES, SAMPLES[::-1]])
    assert [(each.name, each.largest_error) for each in result.outputs] == [("d", 0), ("s", 0)]


def test_an_onnx_model_takes_the_layout_of_its_twin():
    content, twin = NETWORKS["CNN"]()
    images = np.random.default_rng(0).standard_normal((2, *twin.inputs[0].shape), np.float32)
    result = mcutool.compare(mcutool.load(content), twin, images)
    assert sum(layer.b.operator == "CONV_2D" for layer in result.layers[1:]) == 3
    assert max(layer.relative_error for layer in result.layers) < 1e-5


def test_state_is_followed_through_a_sequence():
    def total(gain):
        b = mcutool.ModelBuilder("sum")
        state = b.state((1, 8))
        y = b.add(b.multiply(b.input((1, 8)), b.constant(np.array([gain])), name="gain"), state)
        b.update(state, y)
        return b.finish(y)

    result = mcutool.compare(total(1.0), total(2.0), SAMPLES, layer_samples=5)
    assert (result.worst.name, result.layer_samples) == ("gain", 5)
    assert result.layers[-1].largest_error == pytest.approx(np.abs(SAMPLES[:5].cumsum(0)).max())


def test_values_that_are_not_finite():
    odd = np.array([1, np.nan, np.inf])
    assert Difference.between([odd], [odd]).relative == 0
    assert Difference.between([np.ones(3)], [odd]).relative == math.inf
    assert Difference.between([np.zeros(3)], [np.ones(3)]).relative == math.inf


def test_the_command_gives_text_json_and_a_page(cli):
    mcutool.save(chain(), "a.circle")
    mcutool.save(chain([0.02, 0.4, 0.02], ("first", "<script>\x1b", "third")), "b.tflite")
    np.savez("s.npz", x=SAMPLES, y=mcutool.evaluate("a.circle", SAMPLES).classes)
    command = "compare", "a.circle", "b.tflite", "--input", "s.npz", "--expect", "s.npz"
    status, out, _ = cli(*command, "-o", "errors.html")
    assert (status, "\x1b" in out) == (0, False)
    assert "Loses most: B's layer 1 " in out
    assert "Accuracy of A: 30 of 30" in out
    page = Path("errors.html").read_text(encoding="utf-8")
    assert (page.count('class="bar"'), page.count("column peak")) == (4, 1)
    assert "<script>" not in page
    assert "&lt;script&gt;" in page
    found = json.loads(cli(*command, "--json", "-o", "errors.html")[1])
    assert (found["format"], found["layers"][found["worst"]]["b"]["number"]) == (1, 1)
    assert found["accuracy_b"] == found["agreement"] < found["accuracy_a"]
    assert cli(*command, "-o", "b.tflite")[0] == cli(*command, "--layer-samples", 0)[0] == 2


def test_unlike_models_are_refused(example):
    with pytest.raises(UsageError, match=r"inputs differ .* float32\[1, 8\] against int8"):
        mcutool.compare(chain(), example, SAMPLES)
