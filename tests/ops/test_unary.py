"""Operators of one operand, over whole ranges and at their edges."""

import math

import numpy as np
import pytest

from mcutool.ir.graph import DType, Quantization
from mcutool.ir.graph.options import GeluOptions, LeakyReluOptions
from mcutool.ops.forms import STORABLE
from mcutool.ops.unary.floats import Curve
from mcutool.options.settings import Settings
from mcutool.support.errors import InferenceError, McutoolError, UnsupportedError
from tests.helpers.checks import assert_same, run_on_emulator, run_on_host, simulate
from tests.helpers.maker import Maker
from tests.helpers.oracles import run_litert, run_tflite_micro
from tests.ops.cases.unary import SIGMOID_OUTPUTS, by_definition

AS_WRITTEN = Settings(passes=False)
EDGES = [0, 1e-45, 1e-39, 1e-20, 0.49999997, 0.5, 1, 1.5, 2.5, 3, 88.7, 103, 127.9, 128, 256, 2**15]
EDGES += [2**23 - 0.5, 2**23 + 1, 2**31, 2**40 + 2**20, 2**63, 7.729179e28, 3.4e38, math.inf]
SPECIAL = np.array([*EDGES, *np.negative(np.array(EDGES, float)), math.nan], np.float32)
MOST_ULPS = dict.fromkeys(Curve, 0) | {
    **dict.fromkeys((Curve.EXP, Curve.LOG, Curve.RSQRT, Curve.HARD_SWISH), 2),
    **dict.fromkeys((Curve.SIN, Curve.COS, Curve.ELU, Curve.LOGISTIC, Curve.TANH), 3),
    **dict.fromkeys((Curve.GELU, Curve.GELU_TANH), 6),
}


def add_curve(m, curve, source):
    if curve in (Curve.GELU, Curve.GELU_TANH):
        return m.layer("GELU", [source], GeluOptions(approximate=curve is Curve.GELU_TANH))
    options = LeakyReluOptions(alpha=0.25) if curve is Curve.LEAKY_RELU else None
    return m.layer(curve.name, [source], options)


def every(dtype, least=None):
    low, high = dtype.limits
    return np.arange(low if least is None else least, high + 1).astype(dtype.numpy)


def one_layer(operator, values, taken, given, options=None, dtype=None):
    m, given_type = Maker(), dtype or DType.of(values)
    source = m.input(values.shape, DType.of(values), taken and Quantization.of(*taken))
    quantization = given and Quantization.of(*given)
    output = m.layer(operator, [source], options, dtype=given_type, quantization=quantization)
    return m.finish(output)


@pytest.mark.parametrize(("run", "count"), [(run_on_host, 20000), (run_on_emulator, 150)])
def test_float_functions_are_accurate_over_the_whole_range(run, count):
    m = Maker()
    anywhere = m.random.integers(0, 0x7F800000, count).astype(np.uint32).view(np.float32)
    usual = m.random.uniform(0, 1, count) * m.random.choice([1, 4, 16, 110], count)
    sizes = np.concatenate([anywhere, usual, np.arange(1, 40) * math.pi / 2])
    x = np.concatenate([SPECIAL, sizes * m.random.choice([-1, 1], len(sizes))]).astype(np.float32)
    source = m.input(x.shape)
    graph = m.finish(*(add_curve(m, curve, source) for curve in Curve))
    (results,), (expected,) = run(graph, [[x]], AS_WRITTEN), simulate(graph, [[x]], AS_WRITTEN)
    for curve, have, want in zip(Curve, results, expected, strict=True):
        number = ~np.isnan(want)
        np.testing.assert_array_equal(np.isnan(have), ~number, curve.name)
        # The bits of floats of one sign are in order, and those of opposite signs far apart.
        ulps = np.abs(have.view(np.int32).astype(np.int64) - want.view(np.int32))
        if curve is Curve.GELU_TANH:
            # Its tail magnifies the rounding of the cubic, which is an error in x of about an ulp.
            ulps = ulps / np.maximum(1, np.clip(-x, 0, 11) ** 2)
        assert ulps[number].max() <= MOST_ULPS[curve], (curve, x[number][ulps[number].argmax()])


@pytest.mark.parametrize(
    ("dtype", "zero"), [(DType.INT8, -128), (DType.UINT8, 255), (DType.INT16, 0)]
)
def test_quantising_rounds_as_a_division_does_next_to_every_tie(dtype, zero):
    ties = np.arange(dtype.limits[0] - 2, dtype.limits[1] + 2) - zero + 0.5
    ties = ties[:: 1 + len(ties) // 4000]
    m = Maker()
    scales = np.float32([*np.geomspace(1e-3, 7, 9), 2**-5, 1e-39, 3e33])
    samples = []
    for scale in scales:
        bits = (ties * scale).astype(np.float32).view(np.int32)[:, None] + np.arange(-4, 5)
        samples.append(np.concatenate([bits.astype(np.int32).view(np.float32).ravel(), SPECIAL]))
    outputs = (
        m.layer("QUANTIZE", [m.input(x.shape)], dtype=dtype, quantization=Quantization.of(s, zero))
        for x, s in zip(samples, scales, strict=True)
    )
    graph = m.finish(*outputs)
    assert_same(graph, run_on_host(graph, [samples]), simulate(graph, [samples]))


@pytest.mark.parametrize("operator", ["LOGISTIC", "TANH"])
@pytest.mark.parametrize("dtype", [DType.INT8, DType.INT16], ids=str)
def test_sigmoids_equal_the_reference_at_every_input(operator, dtype):
    values = every(dtype)
    scales = np.geomspace(1e-7, 2.5, 12) if dtype is DType.INT16 else np.geomspace(1e-6, 7, 60)
    for scale in (*scales, 2**-12, 2**-11, 2**-7):
        graph = one_layer(operator, values, (scale, 0), SIGMOID_OUTPUTS[operator][dtype])
        assert_same(graph, simulate(graph, [[values]]), run_tflite_micro(graph, [[values]]))


def test_int16_c_equals_the_simulator_at_every_input():
    m, values = Maker(), every(DType.INT16)
    source = m.input(values.shape, DType.INT16, Quantization.of(4e-4))
    operators = "LOGISTIC", "TANH", "EXP", "LOG", "ELU", "FLOOR", "SIN", "ABS"
    unit = Quantization.of(2**-15)
    outputs = [m.layer(operator, [source], quantization=unit) for operator in operators]
    graph = m.finish(*outputs, m.layer("SQRT", [outputs[-1]]))
    assert_same(graph, run_on_host(graph, [[values]]), simulate(graph, [[values]]))


@pytest.mark.parametrize(
    ("operator", "taken", "given"),
    [
        ("HARD_SWISH", (4e-4, 0), (2e-4, 0)),
        ("ELU", (1e-3, 0), (4e-5, 0)),
        ("SQUARE", (1e-4, 0), (3e-4, 0)),
        ("ROUND", (1e-3, 0), (1e-3, 0)),
        ("EXP", (1e-4, 300), (1e-3, -9000)),
        ("LOGISTIC", (3e-4, 0), (2e-5, 0)),
        ("LOGISTIC", (9.0, 0), (2**-15, 0)),
        ("TANH", (1e-4, 50), (2**-15, 0)),
    ],
)
def test_int16_without_a_reference_is_within_a_step_at_every_input(operator, taken, given):
    values = every(DType.INT16)
    graph = one_layer(operator, values, taken, given)
    expected = by_definition(graph.layers[0], values)
    assert_same(graph, simulate(graph, [[values]]), [[expected]], steps=1)


@pytest.mark.parametrize(
    ("operator", "taken", "given"),
    [
        ("LOGISTIC", (0.05, 3), (0.003, -100)),
        ("LOGISTIC", (9.0, 0), (2**-8, -128)),
        ("TANH", (0.02, 0), (2**-7, 20)),
        ("HARD_SWISH", (0.5, 0), (0.003, 0)),
    ],
)
def test_int8_scales_that_the_reference_mishandles_follow_the_formula(operator, taken, given):
    values = every(DType.INT8)
    graph = one_layer(operator, values, taken, given)
    assert_same(graph, simulate(graph, [[values]]), [[by_definition(graph.layers[0], values)]])


@pytest.mark.parametrize("dtype", [DType.INT8, DType.INT16], ids=str)
def test_relu6_honours_a_change_of_scale(dtype):
    values, steps = every(dtype), dtype.limits[1] + 1
    graph = one_layer("RELU6", values, (16 / steps, 0), (7 / steps, 0))
    assert_same(graph, simulate(graph, [[values]]), run_litert(graph, [[values]]), steps=1)
    assert simulate(graph, [[values]])[0][0].max() == round(6 / 7 * steps)


def test_a_negative_slope_rounds_halves_as_the_reference_does():
    values = every(DType.INT16)
    graph = one_layer("LEAKY_RELU", values, (0.1, 0), (0.1, 0), LeakyReluOptions(alpha=-0.5))
    assert_same(graph, simulate(graph, [[values]]), run_tflite_micro(graph, [[values]]))


@pytest.mark.parametrize("run", [simulate, run_on_host])
@pytest.mark.parametrize(("operator", "dtype"), [("RSQRT", np.int8), ("SQRT", np.int16)])
def test_a_negative_quantised_root_stops_the_model(run, operator, dtype):
    values = np.array([4, 0, -1], dtype)
    with pytest.raises(InferenceError, match="status 4"):
        run(one_layer(operator, values, (0.1, 0), (0.1, 0)), [[values]])


def converted(x, dtype, rounding):
    low, high = dtype.limits
    return 0 if math.isnan(x) else high if x > high else low if x < low else rounding(x)


@pytest.mark.parametrize("run", [simulate, run_on_host, run_on_emulator])
def test_floats_saturate_as_integers(run):
    m = Maker()
    source, unit = m.input(SPECIAL.shape), Quantization.of(1.0)
    integers = [dtype for dtype in STORABLE if dtype.numpy.kind in "iu"]
    casts = [m.layer("CAST", [source], dtype=dtype) for dtype in (*integers, DType.BOOL)]
    graph = m.finish(*casts, m.layer("QUANTIZE", [source], dtype=DType.INT16, quantization=unit))
    reals = SPECIAL.tolist()
    assert [result.tolist() for result in run(graph, [[SPECIAL]])[0]] == [
        *([converted(x, dtype, int) for x in reals] for dtype in integers),
        [x != 0 for x in reals],
        [converted(x, DType.INT16, lambda x: int(x + math.copysign(0.5, x))) for x in reals],
    ]


@pytest.mark.parametrize("run", [simulate, run_on_host])
def test_plain_integers_wrap(run):
    m, values = Maker(), [np.array([t.limits[0], -3], t.numpy) for t in (DType.INT16, DType.INT64)]
    sources = [m.input((2,), DType.of(each)) for each in values]
    graph = m.finish(*(m.layer(name, [s]) for s in sources for name in ("ABS", "NEG", "SQUARE")))
    expected = [row for x in values for row in ([x[0], 3], [x[0], 3], [0, 9])]
    assert [result.tolist() for result in run(graph, [values])[0]] == expected


@pytest.mark.parametrize(
    ("operator", "taken", "given", "error", "reason"),
    [
        ("SIN", (0.5, 0), (2**-15, 0), UnsupportedError, "more than 4096 pieces"),
        ("TANH", None, None, UnsupportedError, "has no scale"),
        ("RELU", (0.0, 0), (0.1, 0), McutoolError, "scale of zero"),
        ("QUANTIZE", (1e9, 0), (1e-9, 0), McutoolError, "scale is too small"),
        ("QUANTIZE", (0.1, 0), ([0.1, 0.2], 0), UnsupportedError, "scale per channel"),
    ],
)
def test_refusals(operator, taken, given, error, reason):
    values = np.zeros(2, np.int16)
    with pytest.raises(error, match=reason):
        simulate(one_layer(operator, values, taken, given), [[values]])


def test_only_constants_are_dequantised_per_channel():
    values = np.zeros(2, np.int8)
    graph = one_layer("DEQUANTIZE", values, ([0.1, 0.2], 0), None, dtype=DType.FLOAT32)
    with pytest.raises(UnsupportedError, match="per channel but is computed"):
        simulate(graph, [[values]])
