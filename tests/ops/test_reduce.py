"""Reductions, normalisation and softmax where the random layers of test_operators do not go."""

import numpy as np
import pytest

from mcutool.ir.graph import DType, Layer, Quantization, Tensor
from mcutool.ir.graph.options import (
    Activation,
    CumsumOptions,
    InstanceNormOptions,
    L2NormOptions,
    RmsNormOptions,
)
from mcutool.ops.forms import QUANTIZED
from mcutool.ops.lowering import lower
from mcutool.options.settings import Settings
from mcutool.support.errors import McutoolError
from tests.helpers.checks import assert_same, run_on_host, simulate
from tests.helpers.maker import Maker
from tests.helpers.oracles import run_tflite_micro
from tests.ops.cases.normalization import instance_formula, l2_formula, rms_formula
from tests.ops.cases.reduce import cumulative_sum_formula, quantized, real
from tests.ops.cases.softmax import logits, softmax_formula

AS_WRITTEN = Settings(passes=False)
FLOAT_MAX = np.finfo(np.float32).max
FORMULAS = {
    "CUMSUM": cumulative_sum_formula,
    "INSTANCE_NORM": instance_formula,
    "L2_NORMALIZATION": l2_formula,
    "LOG_SOFTMAX": softmax_formula,
    "REDUCE_MAX": lambda layer, x, _: quantized(layer.output, real(layer.input(0), x).max(axis=0)),
    "RMS_NORM": rms_formula,
    "SOFTMAX": softmax_formula,
}


def given(m, values, dtype=DType.FLOAT32, quantization=None):
    """An input whose samples all hold `values`."""
    source = m.source(np.shape(values), dtype, quantization)
    m.samples[source][...] = values
    return source


def run(graph, samples):
    """The simulator's results, which the C must share."""
    results = simulate(graph, samples, AS_WRITTEN)
    assert_same(graph, run_on_host(graph, samples, AS_WRITTEN), results)
    return results


def assert_gives(m, expected):
    graph = m.finish(*expected)
    wanted = [np.asarray(values, tensor.dtype.numpy) for tensor, values in expected.items()]
    assert_same(graph, run(graph, m.inputs_for(graph)[:1]), [wanted])


def assert_follows_formulas(m, outputs):
    graph = m.finish(*outputs)
    samples, expected = m.inputs_for(graph), []
    for sample in samples:
        values = dict(zip(graph.inputs, sample, strict=True))
        expected.append(
            [
                FORMULAS[layer.kind](layer, *(values.get(t, t.data) for t in layer.inputs))
                for layer in graph.layers
            ]
        )
    assert_same(graph, run(graph, samples), expected, steps=1)


def test_a_reduction_of_nothing_is_its_identity():
    m, expected, tenths = Maker(), {}, Quantization.of(0.1, 5)
    for operator, dtype, identity in [
        ("SUM", DType.FLOAT32, 0),
        ("SUM", DType.INT8, 5),
        ("MEAN", DType.FLOAT32, 0),
        ("MEAN", DType.INT32, 0),
        ("MEAN", DType.UINT8, 5),
        ("REDUCE_PROD", DType.INT64, 1),
        ("REDUCE_PROD", DType.INT8, 15),
        ("REDUCE_MAX", DType.FLOAT32, -FLOAT_MAX),
        ("REDUCE_MIN", DType.INT64, 2**63 - 1),
        ("REDUCE_ALL", DType.BOOL, True),
        ("REDUCE_ANY", DType.BOOL, False),
    ]:
        source = m.source((2, 0, 5), dtype, tenths if dtype in QUANTIZED else None)
        expected[m.layer(operator, [source, m.ints([1], DType.INT64)])] = np.full((2, 5), identity)
        expected[m.layer(operator, [source, m.ints([1, 2])])] = np.full(2, identity)
    assert_gives(m, expected)


def test_edge_values():
    m, nan, inf = Maker(), np.nan, np.inf
    rows = given(m, [[nan, 1, 2], [1, nan, 2], [inf, 1, 2], [FLOAT_MAX, FLOAT_MAX, 1]])
    large = given(m, [[2**31 - 1, 2**31 - 1], [-3, -4]], DType.INT32)
    masked, axis = given(m, [0, -inf, 0]), m.ints(-1)
    expected = {
        m.layer("SUM", [rows, axis]): [nan, nan, inf, inf],
        m.layer("REDUCE_MIN", [rows, axis]): [1, 1, 1, 1],
        m.layer("ARG_MAX", [rows, axis], dtype=DType.INT32): [0, 2, 0, 0],
        m.layer("SUM", [large, axis]): [-2, -7],
        m.layer("MEAN", [large, axis]): [2**31 - 1, -3],
        m.layer("REDUCE_PROD", [large, axis]): [1, 12],
        m.layer("SOFTMAX", [masked]): [0.5, 0, 0.5],
        m.layer("LOG_SOFTMAX", [masked]): [-np.log(2), -inf, -np.log(2)],
        m.layer("L2_NORMALIZATION", [given(m, [[0, 0], [1e-7, 0]])]): [[0, 0], [0.1, 0]],
    }
    assert_gives(m, expected)


def test_long_float_sums_stay_accurate():
    """Adding 0.1 this many times in plain single precision is out by more than 1e-4."""
    m, count = Maker(), 50_000
    source, axis = given(m, np.full(count, 0.1)), m.ints(0)
    expected = {
        m.layer("SUM", [source, axis]): count / 10,
        m.layer("CUMSUM", [source, axis]): np.arange(1, count + 1) / 10,
        m.layer("RMS_NORM", [source, m.constant([1], DType.FLOAT32)]): np.ones(count),
    }
    assert_gives(m, expected)


def test_a_small_variance_survives_a_large_mean():
    m, outputs = Maker(), []
    for dtype, low, high in [(DType.FLOAT32, 1000, 1000.01), (DType.INT16, 32000, 32001)]:
        source, one = m.source((1, 2, 3000), dtype, None, low, high), m.constant([1], DType.FLOAT32)
        outputs.append(m.layer("INSTANCE_NORM", [source, one, one], InstanceNormOptions()))
    assert_follows_formulas(m, outputs)


def test_outputs_may_have_scales_that_the_reference_lacks():
    m, outputs = Maker(), []
    for dtype in QUANTIZED * 4:
        relu = L2NormOptions(activation=Activation.RELU)
        for operator, inputs, options, reach in [
            ("SOFTMAX", [logits(m, dtype)], None, 0.2),
            ("LOG_SOFTMAX", [logits(m, dtype)], None, m.choice(2, 100)),
            ("L2_NORMALIZATION", [m.source((3, 9), dtype)], relu, 1),
            ("REDUCE_MAX", [m.source((3, 9), dtype), m.ints(0)], None, 4),
        ]:
            scale = m.quantization(dtype, reach)
            outputs.append(m.layer(operator, inputs, options, quantization=scale))
    for _ in range(6):
        source = logits(m, DType.UINT8)
        outputs.append(m.layer("SOFTMAX", [source], quantization=Quantization.of(1 / 255)))
    assert_follows_formulas(m, outputs)


def test_a_softmax_may_have_thousands_of_equal_inputs():
    m = Maker()
    source, fine = given(m, np.zeros(8192), DType.INT8), Quantization.of(2**-16, -32768)
    result = m.layer("SOFTMAX", [source], dtype=DType.INT16, quantization=fine)
    assert_gives(m, {result: np.full(8192, 8 - 32768)})


def test_a_quantised_cumulative_sum_is_right_where_tflite_micro_is_not():
    m, axis, options = Maker(), Maker().ints(0), CumsumOptions()
    shifted = given(m, [11, 12, 13], DType.INT8, Quantization.of(1, 10))
    long = given(m, np.full(50, 100), DType.INT8, Quantization.of(1))
    expected = {
        m.layer("CUMSUM", [shifted, axis], options, quantization=Quantization.of(1)): [1, 3, 6],
        m.layer("CUMSUM", [long, axis], options, quantization=Quantization.of(100)): range(1, 51),
    }
    assert_gives(m, expected)
    graph = m.finish(*expected)
    ((offset, overflowed),) = run_tflite_micro(graph, m.inputs_for(graph)[:1])
    assert offset.tolist() == [-9, -7, -4]
    assert overflowed[-1] < 0


def ints(*values):
    return Tensor("axes", DType.INT32, (len(values),), data=np.array(values, np.int32))


def floats(*shape):
    return Tensor("floats", DType.FLOAT32, shape)


@pytest.mark.parametrize(
    ("operator", "inputs", "options", "reason"),
    [
        ("SUM", [floats(2, 3), ints(2)], None, "no axis 2"),
        ("MEAN", [floats(2, 3), Tensor("axes", DType.INT32, (1,))], None, "computed at run time"),
        ("ARG_MAX", [floats(2, 0), ints(1)], None, "no elements"),
        ("CUMSUM", [floats(2, 3), ints(0, 1)], None, "one axis, not 2"),
        ("RMS_NORM", [floats(2, 3), floats(2)], None, "not 1 or 3"),
        ("RMS_NORM", [floats(2, 3), floats(3)], RmsNormOptions(epsilon=-1), "epsilon"),
        ("INSTANCE_NORM", [floats(2, 3), floats(3), floats(3)], None, "rank 3 or 4"),
    ],
)
def test_bad_layers_are_refused(operator, inputs, options, reason):
    m = Maker()
    sources = tuple(t if t.is_constant else m.input(t.shape, t.dtype) for t in inputs)
    result = Tensor("result", DType.INT32 if operator == "ARG_MAX" else DType.FLOAT32, (2, 3))
    m.append(Layer(operator, sources, (result,), options))
    with pytest.raises(McutoolError, match=reason):
        lower(m.finish(result))
