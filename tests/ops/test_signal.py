"""What the random layers of test_operators.py are too short or too small to show."""

import numpy as np
import pytest

from mcutool.formats.schema import DTYPE_CODES
from mcutool.ir.graph import DType, custom
from mcutool.ops.registry import operators
from tests.helpers.checks import run_on_host, simulate
from tests.helpers.maker import Maker
from tests.helpers.oracles import run_tflite_micro
from tests.ops.cases import add_case
from tests.ops.cases.signal import SQUARE_ROOT, add, signed


def assert_equal_bits(graph, samples):
    expected = run_tflite_micro(graph, samples)
    np.testing.assert_equal(simulate(graph, samples), expected)
    np.testing.assert_equal(run_on_host(graph, samples), expected)


def test_state_follows_the_reference_through_many_calls():
    m = Maker("many calls")
    names = "SignalFramer", "SignalStacker", "SignalDelay", "SignalFilterBankSpectralSubtraction"
    cases = (add_case(m, name, operators()[name].forms[0]) for name in names * 6)
    graph = m.finish(*(output for outputs in cases for output in outputs))
    assert_equal_bits(graph, m.inputs_for(graph) * 6)


@pytest.mark.parametrize("dtype", [DType.INT16, DType.INT32, DType.FLOAT32])
def test_long_transforms_are_exact_even_at_full_scale(dtype):
    m, outputs = Maker("long"), []
    for length in (256, 512, 2048):
        source = m.source((length,), dtype)
        if not dtype.is_float:
            m.samples[source] = m.random.choice(dtype.limits, (3, length)).astype(dtype.numpy)
            m.samples[source][0] = np.resize(np.repeat(dtype.limits, 2), length)
        options = custom.SignalRfftOptions(type_code=DTYPE_CODES[dtype], fft_length=length)
        outputs += add(m, options, [source], dtype)
    graph = m.finish(*outputs)
    assert_equal_bits(graph, m.inputs_for(graph))


def test_the_logarithm_is_exact_in_every_part_of_its_table():
    m, values = Maker(), np.arange(0, 1 << 17, 37, np.int32)
    x = m.layer("CAST", [m.input(values.shape, DType.INT32)], dtype=DType.UINT32)
    options = custom.SignalLogOptions(output_scale=65535, input_correction_bits=0)
    assert_equal_bits(m.finish(*add(m, options, [x], DType.INT16)), [[values]])


def test_square_roots_stop_at_the_largest_of_their_width():
    m = Maker()
    sums = m.constant([0, 2, 3, 2**32 - 1, 2**32, 2**63, 2**64 - 1], DType.UINT64)
    roots = add(m, SQUARE_ROOT, [sums, m.input((), DType.INT32)], DType.UINT32)
    assert_equal_bits(m.finish(signed(m, *roots)), [[np.int32(0)], [np.int32(3)]])
