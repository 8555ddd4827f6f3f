"""Quantisation-aware training leaves weights that pass through QUANTIZE and DEQUANTIZE."""

import pytest

from mcutool.ir.graph import DType, Quantization
from mcutool.ir.graph.options import FullyConnectedOptions
from mcutool.options.settings import Settings
from mcutool.support.errors import McutoolError
from tests.helpers.checks import assert_c_matches_simulator, assert_same, simulate
from tests.helpers.maker import Maker
from tests.helpers.oracles import run_litert

FLOAT = DType.FLOAT32


def rounded(m, tensor, dtype, quantization):
    stored = m.layer("QUANTIZE", [tensor], dtype=dtype, quantization=quantization)
    return m.layer("DEQUANTIZE", [stored], dtype=FLOAT)


@pytest.mark.parametrize("passes", [True, False])
def test_weights_are_rounded_along_any_axis(passes):
    m, outputs = Maker("weights"), []
    for dtype, zero in (DType.INT8, 0), (DType.UINT8, 128):
        for axis, count in (0, 1), (0, 5), (1, 30):
            # Some scales are fine enough to clip.
            scales = m.random.uniform(0.5, 2, count) / (dtype.limits[1] - zero)
            weights = m.constant(m.values((5, 30), FLOAT, -1, 1), FLOAT)
            weights = rounded(m, weights, dtype, Quantization.of(scales, zero, axis))
            inputs = [m.source((2, 30), FLOAT), weights, None]
            outputs.append(m.layer("FULLY_CONNECTED", inputs, FullyConnectedOptions()))
    graph, settings = m.finish(*outputs), Settings(passes=passes)
    samples = m.inputs_for(graph)
    assert_same(graph, simulate(graph, samples, settings), run_litert(graph, samples))
    assert_c_matches_simulator(graph, samples, settings)


@pytest.mark.parametrize(
    ("is_constant", "count", "reason"), [(False, 2, "scale per channel"), (True, 3, "3 scales")]
)
def test_scales_that_cannot_apply_are_refused(is_constant, count, reason):
    m = Maker()
    source = m.constant([1, 2], FLOAT) if is_constant else m.source((2,), FLOAT)
    graph = m.finish(rounded(m, source, DType.INT8, Quantization.of([0.1] * count)))
    with pytest.raises(McutoolError, match=reason):
        simulate(graph, m.inputs_for(graph))
