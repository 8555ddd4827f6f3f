"""Long jobs, which run as compiled C."""

import logging

import numpy as np
import pytest

import mcutool
from benchmarks.mobilenet import mobilenet_v3
from mcutool import Quantized, Settings, ToolchainError
from mcutool.device import evaluating


@pytest.fixture
def all_long(monkeypatch):
    monkeypatch.setattr(evaluating, "LEAST_SAMPLES", 1)
    monkeypatch.setattr(evaluating, "_COMPILING_SECONDS", 0)


def noise(model, count):
    return np.random.default_rng(0).integers(-128, 128, (count, *model.inputs[0].shape), np.int8)


def test_a_long_job_is_compiled_and_gives_the_simulators_integers(caplog, monkeypatch):
    monkeypatch.setattr("mcutool.support.progress._QUIET_SECONDS", 0)
    model = mobilenet_v3()
    samples = noise(model, 301)
    with caplog.at_level(logging.INFO, "mcutool.progress"):
        long = mcutool.evaluate(model, samples)
    assert [record.fraction for record in caplog.records] == [n / 301 for n in range(1, 302)]
    short = mcutool.evaluate(model, samples[::30])
    assert (long.on, short.on) == ("host", "sim")
    assert np.array_equal(long.outputs[0][::30], short.outputs[0])
    assert len(np.unique(short.outputs[0], axis=0)) > 5


def test_the_simulator_runs_when_it_is_asked_for(all_long, example, tmp_path):
    samples = example.with_name("samples.npz")
    assert mcutool.evaluate(example, samples, on="sim").on == "sim"
    assert mcutool.evaluate(example, samples, trace=tmp_path / "t.npz").on == "sim"
    for_board = mcutool.evaluate(example, samples, board="nrf52", cc="arm-none-eabi-gcc")
    assert for_board.on == "host"
    assert np.array_equal(for_board.outputs[0], mcutool.run(example, samples, on="sim")[0])


def test_each_file_starts_from_fresh_state(all_long, tmp_path):
    b = mcutool.ModelBuilder("sum")
    x, state = b.input((1,)), b.state((1,))
    total = b.add(x, state)
    b.update(state, total)
    files = [tmp_path / "a.npy", tmp_path / "b.npy"]
    for file in files:
        np.save(file, np.ones((40, 1), np.float32))
    result = mcutool.evaluate(b.finish(total), files)
    assert (result.on, result.outputs[0].ravel().tolist()) == ("host", [*range(1, 41)] * 2)


@pytest.mark.parametrize(("is_computed", "place"), [(False, "host"), (True, "sim")])
def test_integers_from_computed_floats_are_simulated(all_long, is_computed, place):
    b = mcutool.ModelBuilder("mixed")
    x = b.input((1, 4))
    x = b.activation(x, "tanh") if is_computed else x
    model = b.finish(b.convert(x, Quantized(0.01)))
    assert mcutool.evaluate(model, np.ones((2, 1, 4), np.float32)).on == place


def test_users_c_runs_only_when_asked_for(all_long, tmp_path):
    source = tmp_path / "negate.c"
    source.write_text("#error This must not be compiled.\n")
    negate = mcutool.CustomOperator(
        name="Negate",
        function="negate",
        sources=[source],
        shapes=lambda layer: [layer.inputs[0].shape],
        simulate=lambda _, inputs: [-inputs[0]],
    )
    b = mcutool.ModelBuilder("own")
    model = b.finish(b.custom("Negate", [b.input((1,))], [((1,), "float32")]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("subprocess.Popen", None)
        result = mcutool.evaluate(model, np.ones((2, 1)), settings=Settings(plugins=[negate]))
    assert (result.on, result.outputs[0].tolist()) == ("sim", [[-1], [-1]])


def test_a_failed_build_leaves_the_simulator(all_long, example, monkeypatch, caplog):
    def fail(*_):
        raise ToolchainError("The disk is full.", "Free some space.")

    monkeypatch.setattr("mcutool.device.inference.build_batch", fail)
    assert mcutool.evaluate(example, example.with_name("samples.npz")).on == "sim"
    assert "The disk is full." in caplog.text


def test_a_sample_that_stops_the_model_is_explained(all_long):
    b = mcutool.ModelBuilder("lookup")
    (found,) = b.operator("GATHER", [b.constant(np.ones(3)), b.input((1,), dtype="int32")])
    model, indices = b.finish(found), np.array([[0], [7], [1]], np.int32)
    with pytest.raises(mcutool.InferenceError, match="the generated C"):
        mcutool.run(model, indices, on="host")
    with pytest.raises(mcutool.InferenceError, match="GATHER"):
        mcutool.run(model, indices)
