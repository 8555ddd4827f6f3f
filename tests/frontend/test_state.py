"""State that a user declares, and state that is cleared on every invoke."""

import numpy as np
import pytest

import mcutool
from mcutool.ir.graph import DType
from tests.helpers import recurrent
from tests.helpers.maker import Maker, save
from tests.helpers.needs import need_module

X = np.float32([[[1, 2]], [[3, -1]], [[2, 2]]])


def accumulator(dtype="float32", *, is_updated=True):
    b = mcutool.ModelBuilder("cell")
    cell = b.finish(b.add(*(b.input((1, 2), dtype=dtype) for _ in range(2)), dtype=dtype))
    b = mcutool.ModelBuilder("sum")
    total = b.state((1, 2), dtype=dtype, name="total")
    (result,) = b.include(cell, inputs=[b.input((1, 2), dtype=dtype), total])
    if is_updated:
        b.update(total, result)
    return b.finish({"result": result})


@pytest.mark.parametrize("on", ["sim", "host"])
@pytest.mark.parametrize(("dtype", "zero"), [("float32", 0), (mcutool.Quantized(1, 5), 5)])
def test_updated_state_reaches_the_next_inference(on, dtype, zero):
    (sums,) = mcutool.run(accumulator(dtype), X, on=on)
    assert (sums - zero).tolist() == X.cumsum(axis=0).tolist()


def test_litert_keeps_the_state_too(tmp_path):
    mcutool.save(accumulator(), tmp_path / "sum.tflite")
    other = need_module("ai_edge_litert.interpreter").Interpreter(str(tmp_path / "sum.tflite"))
    other.allocate_tensors()
    for x in X:
        other.set_tensor(other.get_input_details()[0]["index"], x)
        other.invoke()
    assert other.get_tensor(other.get_output_details()[0]["index"]).tolist() == [[6, 3]]


def test_state_that_nothing_writes_is_refused():
    with pytest.raises(mcutool.UsageError, match="Nothing writes the state 'total'"):
        accumulator(is_updated=False)


def test_states_are_updated_all_at_once():
    b = mcutool.ModelBuilder("delay")
    x, near, far = b.input((1, 2)), b.state((1, 2)), b.state((1, 2))
    b.update(near, x)
    b.update(far, near)
    assert mcutool.run(b.finish(far), X)[0].tolist() == [[[0, 0]], [[0, 0]], [[1, 2]]]


def test_an_update_must_suit_its_state():
    b = mcutool.ModelBuilder("bad")
    x, state = b.input((1, 2)), b.state((2,))
    with pytest.raises(mcutool.UsageError, match="not a state"):
        b.update(x, x)
    with pytest.raises(mcutool.UsageError, match="type, scale or shape"):
        b.update(state, x)


@pytest.fixture(params=["variable", "svdf"])
def stateful(request, tmp_path):
    if request.param == "variable":
        mcutool.save(accumulator(mcutool.Quantized(1, 5)), tmp_path / "model.circle")
        return tmp_path / "model.circle"
    m, real = Maker(1), DType.FLOAT32
    inputs = recurrent.svdf_inputs(m, m.source((1, 2), real), real, real, memory=4)
    return save(m.finish(recurrent.svdf(m, inputs)), tmp_path / "model.circle")


@pytest.mark.parametrize("on", ["sim", "emulator"])
def test_state_reset_makes_each_inference_the_first(stateful, on):
    alone = np.stack([mcutool.run(stateful, x)[0] for x in X])
    assert not np.allclose(mcutool.run(stateful, X)[0], alone)
    settings = mcutool.Settings(state="reset")
    (outputs,) = mcutool.run(stateful, X, on=on, board="nrf52", settings=settings)
    np.testing.assert_allclose(outputs, alone, rtol=1e-5)


def test_generate_says_when_a_model_keeps_state(cli, stateful, example):
    command = "--cpu", "generic", "--name", "m", "-o", "out"
    assert "m keeps state" in cli("generate", stateful, *command)[1]
    assert "keeps state" not in cli("generate", stateful, *command, "--state", "reset")[1]
    assert "keeps state" not in cli("generate", example, *command)[1]
