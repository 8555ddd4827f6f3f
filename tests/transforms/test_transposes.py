"""Transposes move and cancel, and the outputs stay as they were."""

import pytest

from mcutool.frontend.model import graph_of
from mcutool.ir.graph import DType
from mcutool.ir.graph.options import (
    ConcatenationOptions,
    FullyConnectedOptions,
    MulOptions,
    Pool2DOptions,
    ReducerOptions,
)
from mcutool.transforms.prepare import prepare
from tests.helpers import layers
from tests.helpers.graphs import DTYPES, TO_NCHW, TO_NHWC, cleaned, transpose
from tests.helpers.maker import Maker
from tests.helpers.needs import need_corpus

F32, I8 = DType.FLOAT32, DType.INT8
IMAGE = (2, 3, 4, 5)


def nchw(m, dtype=F32, quantization=None):
    return transpose(m, m.source(IMAGE, dtype, quantization), TO_NCHW)


def mul(m, left, right):
    return m.layer("MUL", [left, right], MulOptions(), quantization=m.quantization(left.dtype, 8))


def constant(m, shape, dtype):
    return m.constant(m.values(shape, dtype), dtype, m.quantization(dtype))


def gate(m, x):
    options = ReducerOptions(keep_dims=True)
    return mul(m, x, m.layer("MEAN", [x, m.ints([-1, -2])], options))


BETWEEN = {
    "nothing": lambda m, x: x,
    "unary": lambda m, x: m.layer("RELU", [x]),
    "constant": lambda m, x: mul(m, constant(m, (5, 1, 4), x.dtype), x),
    "vector": lambda m, x: mul(m, x, m.source((4,), x.dtype)),
    "residual": lambda m, x: layers.add(m, x, nchw(m, x.dtype)),
    "swish": lambda m, x: mul(m, x, m.layer("RELU", [x])),
    "gate": gate,
    "pad": lambda m, x: m.layer("PAD", [x, m.ints([[0, 1], [2, 0], [1, 3], [0, 4]])]),
    "concatenation": lambda m, x: m.layer(
        "CONCATENATION", [x, nchw(m, x.dtype, x.quantization)], ConcatenationOptions(axis=-3)
    ),
}


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("between", BETWEEN)
def test_a_pair_cancels(between, dtype):
    m = Maker(between, dtype)
    result = transpose(m, BETWEEN[between](m, nchw(m, dtype)), TO_NHWC)
    assert "TRANSPOSE" not in cleaned(m, result)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("keep_dims", [False, True])
@pytest.mark.parametrize("operator", ["MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN"])
def test_a_reduction_of_the_pixels_needs_none(operator, keep_dims, dtype):
    m = Maker()
    result = m.layer(
        operator, [nchw(m, dtype), m.ints([2, -1])], ReducerOptions(keep_dims=keep_dims)
    )
    assert cleaned(m, result) == [operator]


def dense(m, source, depth):
    flat = m.layer("RESHAPE", [source, m.ints([-1, depth])])
    return layers.weighted(m, "FULLY_CONNECTED", flat, (3, depth), FullyConnectedOptions())


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("depth", "stays"), [(120, False), (60, False), (12, True), (30, True)])
def test_dense_weights_absorb_one_that_stays_within_their_rows(depth, stays, dtype):
    m = Maker()
    assert ("TRANSPOSE" in cleaned(m, dense(m, nchw(m, dtype), depth))) == stays


def test_residuals_on_the_input_keep_only_the_two_at_the_edges():
    m = Maker()
    x = m.source(IMAGE, I8)
    for _ in range(3):
        pooled = m.layer("MAX_POOL_2D", [transpose(m, x, TO_NHWC)], Pool2DOptions(filter_width=2))
        x = layers.add(m, x, transpose(m, pooled, TO_NCHW))
    assert cleaned(m, x).count("TRANSPOSE") == 2


def test_a_transpose_is_not_multiplied():
    m = Maker()
    x = nchw(m)
    assert cleaned(m, m.layer("RELU", [x]), m.layer("TANH", [x])).count("TRANSPOSE") == 1


def test_none_passes_a_layer_that_minds_its_axes():
    m = Maker()
    result = transpose(m, layers.softmax(m, nchw(m)), TO_NHWC)
    assert cleaned(m, result) == ["TRANSPOSE", "SOFTMAX", "TRANSPOSE"]


def shuffled(m, x):
    return transpose(m, x, m.random.permutation(x.rank))


def with_other_unit_axes(m, x):
    shape = [extent for extent in x.shape if extent != 1]
    for _ in range(m.integer(not shape, max(4 - len(shape), 0))):
        shape.insert(m.integer(0, len(shape)), 1)
    return m.layer("RESHAPE", [x, m.ints(shape)])


def with_another(m, x):
    order = m.random.permutation(x.rank)
    shape = [m.choice(1, x.shape[axis], x.shape[axis]) for axis in order.argsort()]
    other = m.choice(transpose(m, m.source(tuple(shape), I8), order), m.operand(x.shape[1:], I8))
    return layers.add(m, x, other)


MOVES = (
    *(shuffled, shuffled, with_other_unit_axes, with_another),
    lambda m, x: mul(m, x, m.layer("RELU", [x])),
    lambda m, x: m.layer("PAD", [x, m.ints(m.random.integers(0, 2, (x.rank, 2)))]),
    lambda m, x: m.layer("CONCATENATION", [x, x], ConcatenationOptions(axis=m.integer(-1, 0))),
    lambda m, x: m.layer(
        "MEAN",
        [x, m.ints([m.integer(-x.rank, x.rank - 1)])],
        ReducerOptions(keep_dims=x.rank == 1 or m.flip()),
    ),
)


@pytest.mark.parametrize("seed", range(60))
def test_any_order_of_axes_moves_correctly(seed):
    m = Maker(seed)
    chain = [shuffled(m, m.source(m.shape(2, 5), I8))]
    for _ in range(6):
        chain.append(m.choice(*MOVES)(m, chain[-1]))
    cleaned(m, shuffled(m, chain[-1]), *[m.choice(*chain)] * m.flip())


@pytest.mark.parametrize(
    ("name", "most"), [("resnet", 1), ("conv1d", 1), ("ds_cnn", 0), ("cnn_bn_noopt", 0)]
)
def test_pytorch_exports_keep_no_batch_norm_and_only_the_inputs_transpose(name, most):
    graph = graph_of(need_corpus() / "tico" / f"{name}.circle")
    operators = [layer.operator for layer in prepare(graph).layers]
    assert operators.count("TRANSPOSE") <= most
    assert {"MUL", "PAD", "RELU"}.isdisjoint(operators)
