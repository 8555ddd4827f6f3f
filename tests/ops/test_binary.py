"""What random layers against the references leave out: edges, errors and unusual quantisation."""

import itertools
import math
import operator

import numpy as np
import pytest

from mcutool.ir.graph import DType, Quantization
from mcutool.ir.graph.options import Activation, AddOptions, RopeMode, RoPEOptions
from mcutool.ops.forms import QUANTIZED
from mcutool.options.settings import Settings
from mcutool.support.errors import InferenceError, ModelError, UnsupportedError
from tests.helpers.checks import (
    assert_same,
    run_on_emulator,
    run_on_host,
    simulate,
)
from tests.helpers.maker import Maker
from tests.helpers.oracles import run_litert, run_tflite_micro
from tests.ops.cases.binary import COMPARISONS, broadcast_shapes, by_definition

AS_WRITTEN = Settings(passes=False)
RUNNERS = (simulate, run_on_host, run_on_emulator)
EXACT = {
    "ADD": operator.add,
    "SUB": operator.sub,
    "MUL": operator.mul,
    "DIV": lambda a, b: abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1),
    "FLOOR_DIV": operator.floordiv,
    "FLOOR_MOD": operator.mod,
    "SQUARED_DIFFERENCE": lambda a, b: (a - b) ** 2,
    "MAXIMUM": max,
    "MINIMUM": min,
}


def assert_follows_definitions(m, outputs, steps=1):
    """The simulator is within `steps` of the mathematics, and C equals the simulator."""
    graph = m.finish(*outputs)
    samples, expected = m.inputs_for(graph), []
    for sample in samples:
        given = dict(zip(graph.inputs, sample, strict=True))
        inputs = [[given.get(t, t.data) for t in layer.inputs] for layer in graph.layers]
        expected.append([by_definition(a, *b) for a, b in zip(graph.layers, inputs, strict=True)])
    actual = simulate(graph, samples, AS_WRITTEN)
    assert_same(graph, actual, expected, steps)
    assert_same(graph, run_on_host(graph, samples, AS_WRITTEN), actual)


def off_centre(m, dtype, reach=4.0):
    """A quantisation whose zero point is far from the middle, even for int16."""
    low, high = dtype.limits
    zero_point = m.choice(low, low + (high - low) // 5, high)
    return Quantization.of(m.quantization(dtype, reach).scales, zero_point)


@pytest.mark.parametrize("dtype", [DType.INT8, DType.INT32, DType.INT64])
def test_plain_integers_wrap(dtype):
    low, high = dtype.limits
    rights = [low, low + 1, -7, -2, -1, 1, 2, 7, high - 1, high]
    lefts, m = [*rights, 0], Maker()
    inputs = [m.input((len(lefts), 1), dtype), m.input((len(rights),), dtype)]
    graph = m.finish(*(m.layer(name, inputs) for name in EXACT))
    sample = [np.array(lefts, dtype.numpy)[:, None], np.array(rights, dtype.numpy)]
    expected = [
        np.array([[(exact(a, b) - low) % (high - low + 1) + low for b in rights] for a in lefts])
        for exact in EXACT.values()
    ]
    for run in RUNNERS:
        assert_same(graph, run(graph, [sample], AS_WRITTEN), [expected])


def test_special_floats_give_exactly_what_tflite_micro_does():
    """1 / 0.1 and its like are just short of a whole number."""
    magnitudes = [1e-45, 3e-39, 0.1, 0.3, 1, 3, 7.5, 16777215, 1e20, 3e38, math.inf]
    rights = np.array([*magnitudes, *np.negative(magnitudes), math.nan], np.float32)
    lefts, m = np.append(rights, np.float32([0, -0.0]))[:, None], Maker()
    inputs = [m.input(lefts.shape), m.input(rights.shape)]
    graph = m.finish(
        *(m.layer(name, inputs) for name in EXACT),
        *(m.layer(name, inputs, dtype=DType.BOOL) for name in COMPARISONS),
    )
    (expected,) = run_tflite_micro(graph, [[lefts, rights]])
    for run in RUNNERS:
        (actual,) = run(graph, [[lefts, rights]], AS_WRITTEN)
        for tensor, have, want in zip(graph.outputs, actual, expected, strict=True):
            np.testing.assert_array_equal(have, want, f"{tensor.name} by {run.__name__}")


@pytest.mark.parametrize("dtype", QUANTIZED)
@pytest.mark.parametrize("name", ["ADD", "SUB", "MUL", "DIV"])
def test_the_last_bit_of_each_factor_is_the_references(name, dtype):
    """It shows in few results, so these layers are large, and round scales make ties common."""
    m, outputs = Maker(name, dtype), []

    def scaling(low, high):
        scale = m.integer(low, high) / 100 / (256 if dtype is DType.INT16 else 1)
        return Quantization.of(scale, 128 if dtype is DType.UINT8 else 0)

    for _ in range(10):
        least = dtype.limits[1] * 2 // 3 if name == "DIV" else None
        inputs = [m.source(shape, dtype, scaling(2, 9), least) for shape in ((99, 1), (99,))]
        outputs.append(m.layer(name, inputs, quantization=scaling(2, 9)))
    graph = m.finish(*outputs)
    samples = m.inputs_for(graph)
    in_litert = dtype is DType.UINT8 or (name, dtype) == ("DIV", DType.INT16)
    expected = (run_litert if in_litert else run_tflite_micro)(graph, samples)
    assert_same(graph, simulate(graph, samples, AS_WRITTEN), expected)


@pytest.mark.parametrize(
    ("name", "dtype", "quantization"),
    [
        ("DIV", DType.INT32, None),
        ("FLOOR_MOD", DType.INT64, None),
        ("DIV", DType.INT8, Quantization.of(0.5, 3)),
        ("FLOOR_DIV", DType.INT8, Quantization.of(0.5, 3)),
    ],
)
def test_dividing_by_zero_is_an_error(name, dtype, quantization):
    zero = quantization.zero_points[0] if quantization else 0
    values, m = np.array([5, zero], dtype.numpy), Maker()
    dividend = m.input((2,), dtype, quantization)
    graph = m.finish(m.layer(name, [dividend, m.input((2,), dtype, quantization)]))
    for run in (simulate, run_on_host):
        with pytest.raises(InferenceError, match="dividing by zero"):
            run(graph, [[values, values]])
    m = Maker()
    inputs = [m.input((2,), dtype, quantization), m.constant(values, dtype, quantization)]
    with pytest.raises(ModelError, match="holds a zero"):
        simulate(m.finish(m.layer(name, inputs)), [])


@pytest.mark.parametrize("dtype", QUANTIZED)
def test_any_scales_and_zero_points_are_honoured(dtype):
    m, outputs = Maker(dtype), []

    def sources(count):
        shapes = [(*shape, 20) for shape in broadcast_shapes(m, count, most_rank=5)]
        return [m.source(shape, dtype, off_centre(m, dtype)) for shape in shapes]

    names = ("ADD", "SUB", "MUL", "SQUARED_DIFFERENCE", "MAXIMUM", "MINIMUM", "PRELU", "ADD_N")
    for name in names * 2:
        inputs = sources(3 if name == "ADD_N" else 2)
        reach = 128 if name == "SQUARED_DIFFERENCE" else 16
        outputs.append(m.layer(name, inputs, quantization=m.quantization(dtype, reach)))
    inputs = [m.source((20,), DType.BOOL), *sources(2)]
    outputs.append(m.layer("SELECT_V2", inputs, dtype=dtype, quantization=m.quantization(dtype)))
    assert_follows_definitions(m, outputs)


@pytest.mark.parametrize("dtype", QUANTIZED)
def test_constants_may_have_a_scale_per_channel(dtype):
    m = Maker(dtype)
    zero_points = m.values(5, dtype, 0, 100)
    scaling = Quantization.of(m.random.uniform(0.2, 1, 5) / dtype.limits[1], zero_points, axis=1)
    constant = m.constant(m.values((1, 5, 1), dtype), dtype, scaling)
    inputs = [m.source((2, 4, 5, 3), dtype), constant]
    outputs = [m.layer(name, inputs) for name in ("PRELU", "MUL", "MAXIMUM")]
    outputs.append(m.layer("ADD", inputs, AddOptions(activation=Activation.RELU_N1_TO_1)))
    outputs.append(m.layer("LESS", inputs, dtype=DType.BOOL))
    assert_follows_definitions(m, outputs)


@pytest.mark.parametrize("count", [16, 17])
def test_a_long_sum_subtracts_each_zero_point_once(count):
    m, scaling = Maker(count), Quantization.of(0.02, -128)
    inputs = [m.source((30,), DType.INT8, scaling) for _ in range(count)]
    for tensor in inputs:
        m.samples[tensor][:, 0] = 127
    total = m.layer("ADD_N", inputs, quantization=Quantization.of(0.021 * count, -128))
    assert_follows_definitions(m, [total])


def test_factors_beyond_the_references_reach():
    """Quotients that round to zero, and outputs whose scale is far finer than the inputs'."""
    m, coarse, outputs = Maker(), Quantization.of(3), []
    inputs = [m.source((60,), DType.INT8, coarse, -3, 3), m.source((60,), DType.INT8, coarse, 1)]
    for name, scale in itertools.product(("ADD", "DIV"), (1e-9, 1e-7, 0.02, 1)):
        outputs.append(m.layer(name, inputs, quantization=Quantization.of(scale)))
    assert_follows_definitions(m, outputs)


def test_comparisons_take_scales_above_one():
    m = Maker()
    inputs = [m.source((99,), DType.INT8, Quantization.of(scale, 1), -4, 4) for scale in (1e6, 2e6)]
    outputs = [m.layer(name, inputs, dtype=DType.BOOL) for name in COMPARISONS]
    assert_follows_definitions(m, outputs, steps=0)


def test_prelu_broadcasts_both_ways():
    m = Maker()
    inputs = [m.source(shape, DType.FLOAT32) for shape in ((2, 1, 3, 1, 2), (2, 1, 2, 1, 3, 1))]
    assert_follows_definitions(m, [m.layer("PRELU", inputs)])


def test_select_mixes_scalars_with_single_elements():
    m = Maker()
    inputs = [m.source((1,), DType.BOOL), m.source((), DType.INT32), m.source((1,), DType.INT32)]
    graph = m.finish(m.layer("SELECT", inputs, dtype=DType.INT32))
    samples = m.inputs_for(graph)
    assert_same(graph, simulate(graph, samples), run_litert(graph, samples))


def test_an_operand_may_be_repeated_or_empty():
    m = Maker()
    full, empty = m.source((1, 3), DType.INT32), m.source((0, 1), DType.INT32)
    outputs = [m.layer("MUL", [full, empty]), m.layer("ADD_N", [full] * 3)]
    assert_follows_definitions(m, [*outputs, m.layer("MUL", [full, full])], steps=0)


@pytest.mark.parametrize(
    ("name", "shapes", "reason"),
    [
        ("ADD", [(2, 3), (2,)], "do not broadcast"),
        ("SELECT", [(2,), (2, 3), (1, 3)], "one shape"),
        ("SELECT", [(3,), (2, 3), (2, 3)], "first axis"),
        ("ROPE", [(1, 3), (3,), (3,)], "even size"),
        ("ROPE", [(1, 4), (2, 4), (4,)], "its tables"),
    ],
)
def test_shapes_that_disagree_are_refused(name, shapes, reason):
    m = Maker()
    with pytest.raises(ModelError, match=reason):
        m.layer(name, [m.input(shape) for shape in shapes])


@pytest.mark.parametrize(
    ("name", "dtype", "scales", "options", "reason"),
    [
        ("ADD", DType.INT32, [0.5, 0.25], None, "int32 with a scale"),
        ("ADD", DType.INT8, [0.5, None], None, "has no scale"),
        ("MUL", DType.INT8, [0.5, (0.5, 0.25)], None, "a scale per channel"),
        ("ADD", DType.INT32, [None] * 2, AddOptions(activation=Activation.TANH), "TANH"),
        ("ROPE", DType.FLOAT32, [None] * 3, RoPEOptions(mode=RopeMode.GPT_J), "GPT_J"),
    ],
)
def test_what_cannot_run_exactly_is_refused(name, dtype, scales, options, reason):
    m = Maker()
    inputs = [m.input((2,), dtype, scale and Quantization.of(scale)) for scale in scales]
    with pytest.raises(UnsupportedError, match=reason):
        simulate(m.finish(m.layer(name, inputs, options)), [])
