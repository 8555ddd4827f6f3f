"""--channels-last, --tie and --shape for circle and tflite models."""

from dataclasses import replace

import numpy as np
import pytest

import mcutool
from mcutool.frontend.model import graph_of
from tests.helpers.builder import NamingBuilder
from tests.helpers.maker import save

LAST = mcutool.Settings(channels_last=True)
TIED = mcutool.Settings(tie=("out1=in1",))
ONES = np.ones((3, 1, 2), np.float32)


def network(layout, channels):
    weights = np.random.default_rng(0).standard_normal((4, channels, 3, 3))
    b = mcutool.ModelBuilder("image", layout=layout)
    x = b.input((1, channels, 5, 5) if layout == "NCHW" else (1, 5, 5, channels))
    return b.finish(b.activation(b.conv2d(b.add(x, 1), weights, filter_layout="OIHW"), "tanh"))


@pytest.mark.parametrize("channels", [1, 5])
@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
def test_ports_get_their_channels_last_unless_they_have(layout, channels, tmp_path):
    image = np.random.default_rng(1).standard_normal((1, 5, 5, channels), np.float32)
    expected = mcutool.run(network("NHWC", channels), image)
    mcutool.save(network(layout, channels), tmp_path / "first.circle")
    mcutool.convert(tmp_path / "first.circle", tmp_path / "last.circle", settings=LAST)
    for name in ("first.circle", "last.circle"):
        actual = mcutool.run(tmp_path / name, image, settings=LAST)
        np.testing.assert_allclose(actual, expected, atol=1e-6)


@pytest.mark.parametrize("main", [0, 1])
def test_squashing_hides_no_channels(main, tmp_path):
    flat, path = network("NCHW", 5), tmp_path / "squashed.circle"
    mcutool.squash(flat, path, at=1, main=main)
    image = np.random.default_rng(1).standard_normal((1, 5, 5, 5), np.float32)
    expected = mcutool.run(flat, image, settings=LAST)
    np.testing.assert_allclose(mcutool.run(path, image, settings=LAST), expected, atol=1e-6)


def cell():
    b = mcutool.ModelBuilder("cell")
    total = b.add(b.input((1, 2)), b.input((1, 2)))
    return b.finish([b.multiply(total, 2), total])


@pytest.mark.parametrize("main", [0, 1])
def test_a_squashed_layer_reads_and_writes_tied_state(main, tmp_path):
    mcutool.squash(cell(), tmp_path / "cell.circle", at=0, main=main)
    (doubled,) = mcutool.run(tmp_path / "cell.circle", ONES, settings=TIED)
    assert doubled[:, 0, 0].tolist() == [2, 4, 6]


def test_a_squashed_layer_is_included_with_state_and_constants(tmp_path):
    mcutool.squash(cell(), tmp_path / "cell.circle", at=0, main=0)
    b = mcutool.ModelBuilder("counter")
    x, count = b.input((1, 2)), b.state((1, 2))
    _, total = b.include(tmp_path / "cell.circle", inputs=[b.constant(ONES[0]), count])
    b.update(count, total)
    doubled, _ = b.include(tmp_path / "cell.circle", inputs=[x, x])
    assert mcutool.run(b.finish(b.add(total, doubled)), ONES)[0][:, 0, 0].tolist() == [5, 6, 7]


def test_tied_inputs_of_one_name_keep_their_own_state(tmp_path):
    b = NamingBuilder()
    x, near, far = b.input((1, 2)), b.input((1, 2), name="h"), b.input((1, 2), name="h")
    graph = b.finish(b.layer("NEG", [far]), b.layer("ABS", [x]), b.layer("NEG", [near]))
    settings = mcutool.Settings(tie=("out1=in1", "out2=in2"))
    (delayed,) = mcutool.run(save(graph, tmp_path / "delay.circle"), ONES, settings=settings)
    assert delayed[:, 0, 0].tolist() == [0, 0, 1]


def test_a_part_with_other_ports_still_rounds_floats_as_the_whole_did(tmp_path):
    path = save(replace(graph_of(cell()), exact_floats=True), tmp_path / "part.circle")
    assert graph_of(path, TIED).exact_floats


def test_a_model_keeps_the_shapes_that_it_was_loaded_with(tmp_path):
    b = NamingBuilder()
    path = save(b.finish(b.layer("NEG", [b.input((None, 2))])), tmp_path / "open.circle")
    model = mcutool.load(path, settings=mcutool.Settings(shapes={"in0": (3, 2)}))
    assert model.inputs[0].shape == model.outputs[0].shape == (3, 2)
    for shapes, expected in ({}, (3, 2)), ({"in0": (5, 2)}, (5, 2)):
        compiled = mcutool.compile(model, cpu="generic", settings=mcutool.Settings(shapes=shapes))
        assert compiled.simulator().invoke(np.ones(expected, np.float32))[0].shape == expected
