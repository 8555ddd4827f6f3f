"""Recurrent layers: their state, the options that TFLite Micro lacks, and what is refused."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from mcutool.ir.graph import DType, Quantization
from mcutool.ir.graph.options import Activation
from mcutool.ops.lowering import lower
from mcutool.support.errors import McutoolError
from tests.helpers import recurrent
from tests.helpers.checks import assert_c_matches_simulator, assert_same, run_on_host, simulate
from tests.helpers.maker import Maker
from tests.helpers.oracles import run_litert, run_tflite_micro
from tests.helpers.recurrent import CELL, HIDDEN

FLOAT, INT8, INT16 = DType.FLOAT32, DType.INT8, DType.INT16
RELUS = (Activation.RELU, Activation.RELU6, Activation.RELU_N1_TO_1)
EXTRAS = ("coupled", "peephole", "projection", "norm")
COMBINATIONS = [extras for count in range(5) for extras in itertools.combinations(EXTRAS, count)]


def lstm_with(m, extras, weight_type=FLOAT):
    time_major = m.flip()
    source = m.source((m.integer(1, 4), m.integer(1, 3), m.integer(1, 6)), FLOAT)
    return recurrent.lstm(
        m,
        recurrent.lstm_inputs(m, source, weight_type, time_major, extras),
        time_major=time_major,
        activation=m.choice(Activation.TANH, Activation.TANH, *RELUS),
        cell_clip=m.choice(0.0, 0.5),
        proj_clip=m.choice(0.0, 0.2),
    )


@pytest.mark.parametrize("extras", COMBINATIONS, ids=str)
def test_a_float_lstm_matches_litert(extras):
    m = Maker(extras)
    graph = m.finish(*(lstm_with(m, extras) for _ in range(10)))
    samples = m.inputs_for(graph)
    assert_same(graph, simulate(graph, samples), run_litert(graph, samples))


def test_integer_weights_stand_for_their_real_values():
    def in_float(tensor):
        if tensor is None or tensor.dtype is not INT8:
            return tensor
        return m.constant((tensor.data.T * np.array(tensor.quantization.scales)).T, FLOAT)

    m = Maker("hybrid")
    graph = m.finish(*(lstm_with(m, extras, INT8) for extras in COMBINATIONS))
    layers = (replace(layer, inputs=tuple(map(in_float, layer.inputs))) for layer in graph.layers)
    samples = m.inputs_for(graph)
    expected = run_litert(replace(graph, layers=tuple(layers)), samples)
    assert_same(graph, simulate(graph, samples), expected)


def test_c_has_every_option_of_a_float_lstm():
    m = Maker("options")
    graph = m.finish(*(lstm_with(m, extras, m.choice(FLOAT, INT8)) for extras in COMBINATIONS))
    assert_c_matches_simulator(graph, m.inputs_for(graph))


def test_integer_sums_wrap_and_saturate_as_in_the_reference():
    def with_huge_biases(inputs):
        return [
            replace(t, data=m.random.choice([-(2**31), 2**31 - 1, 0], t.shape).astype(t.data.dtype))
            if t and t.dtype in (DType.INT32, DType.INT64)
            else t
            for t in inputs
        ]

    m, outputs = Maker("extremes"), []
    for dtype in (INT8, INT16) * 4:
        loud = m.quantization(dtype, reach=60)
        inputs = recurrent.lstm_inputs(m, m.source((1, 9, 7), dtype, loud), INT8)
        outputs.append(recurrent.lstm(m, with_huge_biases(inputs)))
        inputs = recurrent.svdf_inputs(
            m, m.source((2, 7), INT8, m.quantization(INT8, 60)), INT8, dtype
        )
        outputs.append(recurrent.svdf(m, with_huge_biases(inputs)))
    graph = m.finish(*outputs)
    samples = m.inputs_for(graph)
    expected = run_tflite_micro(graph, samples)
    assert_same(graph, simulate(graph, samples), expected)
    assert_same(graph, run_on_host(graph, samples), expected)


@pytest.mark.parametrize(("dtype", "time_type"), [(FLOAT, FLOAT), (INT8, INT8), (INT8, INT16)])
def test_an_absent_svdf_bias_is_zero(dtype, time_type):
    def answers(change):
        m = Maker("bias")
        inputs = recurrent.svdf_inputs(m, m.source((2, 5), dtype), dtype, time_type, rank=2)
        inputs[3] = change(inputs[3])
        graph = m.finish(recurrent.svdf(m, inputs, 2, Activation.NONE))
        return simulate(graph, m.inputs_for(graph))

    zeros = answers(lambda bias: replace(bias, data=np.zeros_like(bias.data)))
    np.testing.assert_array_equal(answers(lambda _: None), zeros)


def test_a_gru_of_no_steps_gives_its_initial_state():
    m = Maker("empty")
    inputs = recurrent.gru_inputs(m, m.source((0, 1, 3), FLOAT), FLOAT)
    inputs[5] = m.source(inputs[5].shape, FLOAT)
    graph = m.finish(recurrent.gru(m, inputs))
    ((result,),) = simulate(graph, m.inputs_for(graph)[:1])
    np.testing.assert_array_equal(result[0], m.samples[inputs[5]][0])


def refusal(add_layer, m, inputs, **options):
    with pytest.raises(McutoolError) as caught:
        lower(m.finish(add_layer(m, inputs, **options)))
    return str(caught.value)


@pytest.mark.parametrize(
    ("dtype", "extras", "options", "reason"),
    [
        (INT8, ["norm"], {}, "layer normalisation needs a scale on its intermediate"),
        (INT16, ["projection"], {}, "projection needs a scale on its intermediate"),
        (INT8, [], {"activation": Activation.RELU}, "RELU"),
        (FLOAT, [], {"activation": Activation.SIGN_BIT}, "SIGN_BIT"),
        (FLOAT, [], {"activation": Activation.NONE}, "NONE"),
        (FLOAT, [], {"diagonal_recurrent_tensors": True}, "diagonal_recurrent_tensors"),
    ],
)
def test_lstm_options_are_refused_by_name(dtype, extras, options, reason):
    m = Maker(reason)
    inputs = recurrent.lstm_inputs(m, m.source((1, 2, 3), dtype), INT8, extras=extras)
    assert reason in refusal(recurrent.lstm, m, inputs, **options)


def quantized(*arguments):
    return lambda tensor: replace(tensor, quantization=Quantization.of(*arguments))


def longer(tensor):
    shape = (tensor.shape[0] + 1, *tensor.shape[1:])
    data = None if tensor.data is None else np.resize(tensor.data, shape)
    return replace(tensor, shape=shape, data=data)


@pytest.mark.parametrize(
    ("index", "change", "reason"),
    [
        (1, lambda _: None, "input 1 is missing"),
        (3, quantized(0.01, 1), "zero point"),
        (3, quantized([0.01, 0.02]), "scale per channel"),
        (7, longer, "must have the shape"),
        (13, longer, "elements"),
        (HIDDEN, longer, "elements"),
        (CELL, longer, "elements"),
        (CELL, quantized(0.0003), "power of two"),
        (CELL, lambda cell: replace(cell, dtype=INT8), "is int8, not int16"),
        (21, lambda _: Maker().constant([1], INT16), "only some of its gates"),
    ],
)
def test_unsuitable_lstm_inputs_are_refused(index, change, reason):
    m = Maker(reason)
    inputs = recurrent.lstm_inputs(m, m.source((1, 2, 3), INT8), INT8)
    inputs[index] = change(inputs[index])
    assert reason in refusal(recurrent.lstm, m, inputs)


def test_one_variable_cannot_be_both_states():
    m = Maker("shared")
    inputs = recurrent.lstm_inputs(m, m.source((1, 2, 3), FLOAT), FLOAT)
    inputs[CELL] = inputs[HIDDEN]
    assert "also another input" in refusal(recurrent.lstm, m, inputs)


@pytest.mark.parametrize(
    ("options", "reason"), [({"rank": 0}, "rank 0"), ({"activation": Activation.TANH}, "TANH")]
)
def test_svdf_options_are_refused_by_name(options, reason):
    m = Maker(reason)
    inputs = recurrent.svdf_inputs(m, m.source((1, 3), INT8), INT8, INT16)
    assert reason in refusal(recurrent.svdf, m, inputs, **options)


@pytest.mark.parametrize(
    ("batches", "options", "reason"),
    [(2, {}, "time_major"), (1, {"activation": Activation.RELU}, "RELU")],
)
def test_gru_options_are_refused_by_name(batches, options, reason):
    m = Maker(reason)
    inputs = recurrent.gru_inputs(m, m.source((2, batches, 3), FLOAT), FLOAT)
    assert reason in refusal(recurrent.gru, m, inputs, **options)
