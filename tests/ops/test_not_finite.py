"""NaN and infinity. `python -m tests.not_finite` tries every form, and the plain C too."""

import numpy as np

from mcutool.ir.graph import DType
from mcutool.ir.graph.options import FullyConnectedOptions
from mcutool.sim.compare import differing
from tests.helpers.checks import simulate
from tests.helpers.maker import Maker
from tests.helpers.oracles import run_tflite_micro
from tests.not_finite import find_differences, float_forms, run_tuned

LARGEST = np.finfo(np.float32).max


def test_every_operator_treats_them_alike_in_the_simulator_and_in_c():
    first_forms = dict(reversed(list(float_forms())))
    assert list(find_differences(first_forms.items(), 1, [run_tuned])) == []


def test_a_clamped_infinity_overflows_the_next_sum_as_in_the_reference():
    m = Maker()
    result = m.source((1, 1), DType.FLOAT32)
    for weights in ([[1], [1], [1]], [[2, -2, 0], [0.75, 0.75, -0.75], [0.25, 0.25, 0]]):
        inputs = [result, m.constant(weights, DType.FLOAT32)]
        result = m.layer("FULLY_CONNECTED", inputs, FullyConnectedOptions())
    graph, samples = m.finish(result), [[np.full((1, 1), np.inf, np.float32)]]
    for run in (simulate, run_tflite_micro):
        np.testing.assert_array_equal(run(graph, samples), [[[[np.nan, LARGEST, LARGEST / 2]]]])


def test_a_clamped_infinity_hides_no_other_difference():
    expected = np.array([LARGEST, np.inf, np.inf, np.nan, np.nan, 1], np.float32)
    actual = np.array([LARGEST * 0.99999, np.inf, -np.inf, np.nan, 0, 2], np.float32)
    assert differing(actual, expected).tolist() == [False, False, True, False, True, True]
