"""POW at its edges."""

import itertools
import math

import numpy as np
import pytest

from mcutool.ir.graph import DType
from mcutool.ir.program import Step
from mcutool.ops.binary.plain import Arithmetic
from mcutool.ops.lowering import lower
from mcutool.support.errors import McutoolError
from tests.helpers.checks import run_on_emulator, run_on_host, simulate
from tests.helpers.maker import Maker
from tests.helpers.oracles import run_litert

FLOAT, INT32 = DType.FLOAT32, DType.INT32


def powers(run, bases, exponents, dtype=FLOAT):
    m = Maker()
    sample = [np.array(values, dtype.numpy) for values in (bases, exponents)]
    graph = m.finish(m.layer("POW", [m.input(values.shape, dtype) for values in sample]))
    return run(graph, [sample])[0][0]


@pytest.mark.parametrize("run", [simulate, run_on_host, run_on_emulator])
def test_floats_are_as_in_c_over_their_whole_range(run):
    sizes = [0, 1e-42, 0.3, 0.5, 1, 2, 2.5, 3, 17, 301, 2**24 - 1, 2**24, 3e38, math.inf]
    special = [math.nan, *sizes, *(-float(size) for size in sizes)]
    random = np.random.default_rng(0)
    logs = np.float32([1e-4, 0.35, 5, 85]).repeat(500) * random.uniform(-1, 1, 2000)
    pairs = [*itertools.product(special, special)]
    pairs += zip(np.exp(logs), random.uniform(-100, 88, logs.size) / logs, strict=True)
    pairs += zip(random.uniform(-9, 9, 500), random.integers(-20, 20, 500), strict=True)
    have, want = (powers(each, *zip(*pairs, strict=True)) for each in (run, run_litert))
    np.testing.assert_allclose(have, want, rtol=1e-6, atol=3e-45)
    np.testing.assert_array_equal(*(np.signbit(each[~np.isnan(want)]) for each in (have, want)))


@pytest.mark.parametrize("run", [simulate, run_on_host])
def test_a_whole_power_that_a_float_holds_is_exact(run):
    pairs = [(b, e) for b in range(-12, 13) for e in range(25) if abs(b**e) <= 2**24]
    pairs += [(2, e) for e in range(-149, 128)]
    assert powers(run, *zip(*pairs, strict=True)).tolist() == [b**e for b, e in pairs]


@pytest.mark.parametrize("run", [simulate, run_on_host])
def test_integers_wrap_and_a_negative_exponent_stops_the_model(run):
    result = powers(run, [3, -1, 0, 2], [21, 2**31 - 1, 0, 31], INT32)
    assert result.tolist() == [3**21 - 2 * 2**32, -1, 1, -(2**31)]
    with pytest.raises(McutoolError, match="has no result"):
        powers(run, [2], [-1], INT32)


def test_a_constant_negative_integer_exponent_is_refused():
    m = Maker()
    with pytest.raises(McutoolError, match="negative integer"):
        lower(m.finish(m.layer("POW", [m.input((2,), INT32), m.ints([1, -1])])))


def test_a_square_is_one_multiplication():
    m = Maker()
    graph = m.finish(m.layer("POW", [m.input((4,)), m.constant(2, FLOAT)]))
    (step,) = (item for item in lower(graph).body if isinstance(item, Step))
    assert step.kernel.operation is Arithmetic.MUL
    for run in simulate, run_on_host:
        result = run(graph, [[np.float32([-3, 0.5, -np.inf, 1e30])]])[0][0]
        assert result.tolist() == [9, 0.25, np.inf, np.inf]
