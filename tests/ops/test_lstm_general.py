"""Integer LSTMs that TFLite Micro lacks or gets wrong, against LiteRT and against float."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from mcutool.ir.graph import DType, Layer, Quantization, Tensor
from mcutool.ir.graph.options import Activation, UnidirectionalSequenceLSTMOptions
from mcutool.ops import fixed16
from tests.helpers import recurrent
from tests.helpers.checks import assert_c_matches_simulator, assert_same, simulate
from tests.helpers.maker import Maker
from tests.helpers.oracles import run_litert
from tests.helpers.recurrent import CELL, HIDDEN, LSTM

FLOAT, INT8, INT16 = DType.FLOAT32, DType.INT8, DType.INT16
EXTRAS = ("coupled", "peephole", "projection", "norm")
COMBINATIONS = [each for count in range(1, 5) for each in itertools.combinations(EXTRAS, count)]


def spanning(dtype, reach, zero_point=0):
    return Quantization.of(reach / dtype.limits[1], zero_point if dtype is INT8 else 0)


def add_lstm(m, dtype, extras, exponent, sizes=None, zero=0, reach=2, output=None, **options):
    """`zero` is the zero point of the hidden state, and of what is projected."""
    time_major = m.flip()
    source = m.source((m.integer(2, 4), m.integer(2, 3), 6), dtype, spanning(dtype, reach, 9))
    inputs = recurrent.lstm_inputs(m, source, INT8, time_major, extras, sizes)
    hidden = shown = spanning(dtype, 1.2, zero)
    if "projection" in extras:
        hidden = spanning(dtype, 2.5, zero)
        vector = Tensor("shown", dtype, (), shown)
        inputs[17] = recurrent.bias(m, inputs[16].shape[0], vector, inputs[16])
    inputs[HIDDEN] = replace(inputs[HIDDEN], quantization=hidden)
    inputs[CELL] = replace(inputs[CELL], quantization=Quantization.of(2.0**exponent))
    sums = [Tensor("sums", INT16, (0,), spanning(INT16, m.random.uniform(8, 16))) for _ in range(4)]
    inner = (*sums, Tensor("shown", dtype, (0,), shown))
    shape = (*source.shape[:2], inputs[HIDDEN].shape[1])
    result = Tensor("result", dtype, shape, output or hidden)
    options = UnidirectionalSequenceLSTMOptions(
        activation=Activation.TANH, time_major=time_major, **options
    )
    m.append(Layer(LSTM, tuple(inputs), (result,), options, intermediates=inner))
    return result


def reals(tensor, values):
    scaling = tensor.quantization
    return ((values.astype(float) - scaling.zero_points[0]) * scaling.scales[0]).astype("float32")


def worst_error(graph, samples):
    """Against LiteRT on the same weights in float."""

    def in_float(tensor):
        data = None if tensor.data is None else reals(tensor, tensor.data)
        return replace(tensor, dtype=FLOAT, quantization=None, data=data)

    (layer,) = graph.layers
    twins = {tensor: in_float(tensor) for tensor in (*layer.operands, layer.output)}
    twin = replace(layer.reading(twins), outputs=(twins[layer.output],), intermediates=())
    floats = replace(graph, inputs=twin.inputs[:1], outputs=twin.outputs, layers=(twin,))
    expected = run_litert(floats, [[reals(layer.input(0), sample[0])] for sample in samples])
    return np.abs(reals(layer.output, np.array(simulate(graph, samples))) - expected).max()


@pytest.mark.parametrize("extras", COMBINATIONS, ids=str)
def test_int8_equals_litert_to_the_bit(extras):
    m, outputs = Maker(extras), []
    for exponent in range(-15, -8):
        # LiteRT's peepholes need as many outputs as cells, and its clip needs no zero point.
        sizes = (m.integer(1, 20),) * 2 if "peephole" in extras else None
        clip = m.choice(0.0, 0.7, 9.0)
        options = {"zero": 0 if clip else m.integer(-15, 15), "reach": m.choice(2, 40)}
        options |= {"proj_clip": clip, "cell_clip": m.choice(0.0, 0.6)}
        outputs.append(add_lstm(m, INT8, extras, exponent, sizes, **options))
    graph = m.finish(*outputs)
    samples = m.inputs_for(graph)
    assert_same(graph, simulate(graph, samples), run_litert(graph, samples))


@pytest.mark.parametrize("extras", COMBINATIONS, ids=str)
@pytest.mark.parametrize(("dtype", "most"), [(INT8, 0.05), (INT16, 0.01)])
def test_integers_stay_near_the_same_weights_in_float(extras, dtype, most):
    m = Maker(extras, dtype)
    sizes = (16, 9) if "projection" in extras else (16, 16)
    graph = m.finish(add_lstm(m, dtype, extras, -11, sizes, zero=-15, proj_clip=0.6))
    assert worst_error(graph, m.inputs_for(graph)) < most


@pytest.mark.parametrize(("exponent", "clip"), [(-18, 0.1), (-16, 0.4), (-8, 0.0)])
def test_cell_scales_that_litert_lacks(exponent, clip):
    m = Maker(exponent)
    graph = m.finish(add_lstm(m, INT16, ["coupled"], exponent, cell_clip=clip))
    assert worst_error(graph, m.inputs_for(graph)) < 0.01


@pytest.mark.parametrize("extras", [(), ("coupled",)], ids=str)
@pytest.mark.parametrize(("dtype", "most"), [(INT8, 0.02), (INT16, 0.002)])
def test_an_output_on_another_scale_than_the_state_is_rescaled(extras, dtype, most):
    m = Maker("bidirectional")
    graph = m.finish(add_lstm(m, dtype, extras, -12, zero=-5, output=spanning(dtype, 1.7, 20)))
    assert worst_error(graph, m.inputs_for(graph)) < most


def test_c_has_every_form():
    m, outputs = Maker("forms"), []
    for extras, dtype in itertools.product([(), *COMBINATIONS], (INT8, INT16)):
        options = {"zero": m.integer(-30, 30), "reach": m.choice(2, 40)}
        options |= {"proj_clip": m.choice(0.0, 0.7), "cell_clip": m.choice(0.0, 0.6)}
        output = m.choice(None, spanning(dtype, 1.7, 20)) if extras else spanning(dtype, 2)
        outputs.append(add_lstm(m, dtype, extras, m.integer(-18, -6), output=output, **options))
    graph = m.finish(*outputs)
    assert_c_matches_simulator(graph, m.inputs_for(graph))


def test_the_curves_are_close_for_every_argument():
    values = np.arange(-(2**15), 2**15)
    assert np.abs(fixed16.logistic(values) - 2**15 / (1 + np.exp(-values / 2**12))).max() < 8
    for bits in range(9, 16):
        assert np.abs(fixed16.tanh(values, bits) - 2**15 * np.tanh(values / 2**bits)).max() < 16
