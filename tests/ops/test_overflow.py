"""Layers whose sums really wrap: the warning, and the same wrong answer everywhere."""

from dataclasses import replace

import numpy as np
import pytest

import mcutool
from mcutool.backend.compiler import compile_graph
from mcutool.ir.graph import DType, Quantization
from mcutool.ir.graph.options import (
    BatchMatMulOptions,
    Conv2DOptions,
    DepthwiseConv2DOptions,
    FullyConnectedOptions,
    Padding,
    ReducerOptions,
    SoftmaxOptions,
    TransposeConvOptions,
)
from mcutool.ops.fixedpoint import INT32_MAX, INT32_MIN
from tests.helpers import layers, recurrent
from tests.helpers.checks import assert_c_matches_simulator, assert_same, simulate
from tests.helpers.maker import Maker, save
from tests.helpers.needs import need_corpus
from tests.helpers.oracles import run_tflite_micro

INT8, INT16, INT32, INT64 = DType.INT8, DType.INT16, DType.INT32, DType.INT64
UNIT = Quantization.of(1.0)


def overflows(graph):
    steps = compile_graph(graph).program.steps
    return {step.origins[-1].name: how for step in steps if (how := step.kernel.overflow())}


def dense(m, bias, scale=2.0**24):
    """Its products sum to between -1148 and 1147, which the first two samples reach."""
    source = m.source((1, 2), INT8, UNIT)
    m.samples[source][:2] = [[-128, 127]], [[127, -128]]
    inputs = [source, m.constant([[5, -4]], INT8, UNIT), m.constant([bias], INT32, UNIT)]
    output = Quantization.of(scale)
    return m.layer("FULLY_CONNECTED", inputs, FullyConnectedOptions(), quantization=output)


@pytest.mark.parametrize(
    ("bias", "scale"), [(INT32_MAX - 1147, 2**24), (INT32_MIN + 1148, 2**24), (2**27 - 1148, 1 / 8)]
)
@pytest.mark.parametrize("beyond", [False, True])
def test_the_warning_starts_exactly_where_an_input_wraps(bias, scale, beyond):
    m = Maker()
    graph = m.finish(dense(m, bias + beyond * np.sign(bias), scale))
    answers = [outputs[0].item() for outputs in simulate(graph, m.inputs_for(graph))]
    assert any(np.sign(answers) != np.sign(bias)) == beyond
    assert bool(overflows(graph)) == beyond


def weighted(m, operator, dtype, bias_type, scale):
    source = m.source((1, 5, 5, 4), dtype, UNIT)
    window = {"padding": Padding.SAME, "stride_h": 1, "stride_w": 1}
    shape, options = {
        "CONV_2D": ((4, 3, 3, 4), Conv2DOptions(**window)),
        "DEPTHWISE_CONV_2D": ((1, 3, 3, 4), DepthwiseConv2DOptions(depth_multiplier=1, **window)),
        "TRANSPOSE_CONV": ((4, 3, 3, 4), TransposeConvOptions(**window)),
        "FULLY_CONNECTED": ((4, 100), FullyConnectedOptions()),
    }[operator]
    weights = m.constant(m.values(shape, INT8, -127), INT8, UNIT)
    bias = m.constant([INT32_MAX, INT32_MIN, INT32_MAX - 9000, 0], bias_type, UNIT)
    inputs = [source, weights, bias]
    if operator == "TRANSPOSE_CONV":
        inputs = [m.ints(source.shape), weights, source, bias]
    return m.layer(operator, inputs, options, dtype=dtype, quantization=Quantization.of(scale))


def with_huge_biases(inputs):
    return [
        replace(t, data=np.full_like(t.data, INT32_MAX)) if t and t.dtype is INT32 else t
        for t in inputs
    ]


def wrapping_layers(m):
    for operator in ("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED"):
        yield weighted(m, operator, INT8, INT32, 2.0**25)
        yield weighted(m, operator, INT8, INT32, 2.0**-18)
        yield weighted(m, operator, INT16, INT64, 2.0**-12)
    fine = Quantization.of(2.0**-24)
    sides = [m.source(shape, INT8, UNIT) for shape in ((2, 3, 8), (2, 8, 4))]
    yield m.layer("BATCH_MATMUL", sides, BatchMatMulOptions(), quantization=fine)
    for operator in ("SUM", "MEAN"):
        inputs = [m.source((1, 4, 4, 8), INT8, UNIT), m.ints([1, 2])]
        yield m.layer(operator, inputs, ReducerOptions(), quantization=Quantization.of(2.0**-27))
    lstm = recurrent.lstm_inputs(m, m.source((1, 9, 7), INT8), INT8)
    yield recurrent.lstm(m, with_huge_biases(lstm))
    for dtype in (INT8, INT16):
        svdf = recurrent.svdf_inputs(m, m.source((2, 7), INT8), INT8, dtype)
        yield recurrent.svdf(m, with_huge_biases(svdf))


def test_each_kind_of_layer_warns_and_wraps_as_the_reference_does():
    m = Maker("wrapping")
    graph = m.finish(*wrapping_layers(m))
    assert overflows(graph).keys() == {tensor.name for tensor in graph.outputs}
    samples = m.inputs_for(graph)
    assert_same(graph, simulate(graph, samples), run_tflite_micro(graph, samples))
    assert_c_matches_simulator(graph, samples)


@pytest.mark.parametrize(
    ("operator", "dtype", "inputs", "last_safe_scale"),
    [
        ("MUL", INT8, (-128, -128), 2.0**-15),
        ("MUL", INT16, (-32768, -32768), 2.0),
        ("SQUARED_DIFFERENCE", INT16, (32767, -32768), 8.0),
        ("PRELU", INT8, (-128, -128), 2.0**-15),
        ("RELU", INT8, (127,), 2.0**-23),
        ("RELU", INT16, (32767,), 2.0**-15),
        ("QUANTIZE", INT32, (INT32_MAX,), 2.0),
    ],
    ids=str,
)
@pytest.mark.parametrize("beyond", [False, True])
def test_a_large_factor_warns_where_it_wraps(operator, dtype, inputs, last_safe_scale, beyond):
    """Each of these results should saturate upwards."""
    m, output_type = Maker(), INT16 if dtype is INT32 else dtype
    operands = [m.input((1,), dtype, UNIT) for _ in inputs]
    output = Quantization.of(last_safe_scale / (1 + beyond))
    graph = m.finish(m.layer(operator, operands, dtype=output_type, quantization=output))
    ((answer,),) = simulate(graph, [[np.array([each], dtype.numpy) for each in inputs]])
    assert (answer.item() != output_type.limits[1]) == beyond
    assert bool(overflows(graph)) == beyond


@pytest.mark.parametrize(("scale", "wraps"), [(4.9, False), (5.1, True)])
def test_an_int16_softmax_warns_where_a_distance_wraps(scale, wraps):
    m, output = Maker(), Quantization.of(2.0**-15)
    source = m.input((1, 2), INT16, Quantization.of(scale))
    graph = m.finish(m.layer("SOFTMAX", [source], SoftmaxOptions(beta=1.0), quantization=output))
    ((shares,),) = simulate(graph, [[np.int16([[32767, -32768]])]])
    assert (shares[0, 1] > 100) == bool(overflows(graph)) == wraps


@pytest.mark.parametrize(("scale", "wraps"), [(0.001, False), (1.0, True)])
def test_an_interpolated_curve_warns_where_a_piece_is_too_steep(scale, wraps):
    m, output = Maker(), Quantization.of(11 / 32767)
    source = m.input((128,), INT16, Quantization.of(scale))
    graph = m.finish(m.layer("LOG", [source], quantization=output))
    ((logs,),) = simulate(graph, [[np.arange(128, dtype=np.int16)]])
    assert any(logs[1:] < logs[:-1]) == bool(overflows(graph)) == wraps


@pytest.mark.parametrize("dtype", [INT8, DType.UINT8, INT16])
def test_an_ordinary_network_is_quiet(dtype):
    assert not overflows(layers.small_network(Maker(), dtype))


@pytest.mark.parametrize("command", ["run --input x.npy", "generate --cpu cortex-m4 -o out"])
def test_a_command_warns_once(cli, caplog, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", np.zeros((1, 2), np.int8))
    m = Maker()
    model = save(m.finish(dense(m, INT32_MAX)), tmp_path / "net.circle")
    assert cli(*command.split(), model)[0] == 0
    (warning,) = (message for message in caplog.messages if "overflow" in message)
    assert (
        "layer 0 (FULLY_CONNECTED 'fully_connected_0'): a sum could reach 2,147,484,794" in warning
    )


def test_the_keyword_model_warns_of_its_svdf_layers(caplog):
    mcutool.compile(need_corpus() / "tflm" / "keyword_svdf.tflite", board="nrf52")
    assert ["(SVDF " in message for message in caplog.messages] == [True] * 7
