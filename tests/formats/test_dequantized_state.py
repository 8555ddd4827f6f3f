"""With small weights, the converter fills a recurrent layer's variables by DEQUANTIZE."""

from dataclasses import replace

import numpy as np
import pytest

from mcutool.formats.reader import read_bytes
from mcutool.formats.writer import write_bytes
from mcutool.ir.graph import DType, Layer, Quantization
from mcutool.ir.graph.options import Activation
from mcutool.support.errors import UnsupportedError
from tests.helpers import recurrent
from tests.helpers.checks import assert_c_matches_simulator, assert_same, simulate
from tests.helpers.maker import Maker
from tests.helpers.oracles import run_litert

FLOAT = DType.FLOAT32


def with_filled_state(m, value, dtype, quantization=None):
    lstm = recurrent.lstm_inputs(m, m.source((1, 3, 4), FLOAT), FLOAT)
    svdf = recurrent.svdf_inputs(m, m.source((1, 4), FLOAT), FLOAT, FLOAT, memory=3)
    graph = m.finish(recurrent.lstm(m, lstm), recurrent.svdf(m, svdf, activation=Activation.NONE))
    fills = [
        Layer("DEQUANTIZE", (m.constant(np.full(t.shape, value), dtype, quantization),), (t,))
        for t in graph.tensors()
        if t.is_variable
    ]
    return replace(graph, layers=(*fills, *graph.layers))


@pytest.mark.parametrize(
    "zeros", [(0, DType.FLOAT16), (-7, DType.INT8, Quantization.of(0.1, -7))], ids=str
)
def test_the_state_is_kept_between_calls_and_when_rewritten(zeros):
    m = Maker("filled")
    stored = with_filled_state(m, *zeros)
    samples = m.inputs_for(stored)[:1] * 3
    expected = run_litert(stored, samples)
    assert not any(map(np.allclose, *expected[:2]))
    graph, _ = read_bytes(write_bytes(stored))
    assert_same(graph, simulate(graph, samples), expected)
    assert_same(graph, run_litert(graph, samples), expected)
    assert_c_matches_simulator(graph, samples)


def test_other_first_values_are_refused():
    graph, _ = read_bytes(write_bytes(with_filled_state(Maker(), 0.5, DType.FLOAT16)))
    with pytest.raises(UnsupportedError, match="starts from values other than zero"):
        simulate(graph, [])
