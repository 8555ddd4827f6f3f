"""Window kernels make any range of rows, from and to line buffers. Pools may rescale."""

from dataclasses import replace

import numpy as np
import pytest

from mcutool.backend.compiler import compile_graph
from mcutool.ir.graph import DType, Quantization
from mcutool.ir.graph.options import FullyConnectedOptions, Padding, Pool2DOptions
from mcutool.ir.program import Context, View
from mcutool.ops.forms import QUANTIZED
from mcutool.sim.executor import Executor
from tests.helpers import layers
from tests.helpers.checks import assert_c_matches_simulator, assert_same, run_on_host, simulate
from tests.helpers.graphs import AS_WRITTEN
from tests.helpers.maker import Maker
from tests.helpers.oracles import run_tflite_micro
from tests.ops.cases import apply_formula


class Heap(Context):
    def __init__(self):
        super().__init__()
        self.buffers = {}

    def bytes_of(self, buffer):
        return self.buffers.setdefault(buffer, np.full(buffer.nbytes, 0x5A, np.uint8))


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(
    "make", [layers.conv, layers.depthwise, lambda m, x: layers.pool(m, x, "AVERAGE_POOL_2D")]
)
def test_a_row_at_a_time_equals_all_at_once(make, seed):
    m = Maker("rows", seed)
    graph = m.finish(make(m, layers.image(m, DType.INT8)))
    (image,), *_ = m.inputs_for(graph)
    plan = compile_graph(graph, settings=AS_WRITTEN)
    (expected,) = Executor(plan).invoke([image])

    whole = plan.program.steps[0].kernel
    y, held = whole.window.y, (whole.window.y.taps - 1) * whole.window.y.dilation + 1
    kernel = replace(
        whole,
        input=View.allocate("lines", DType.INT8, (held, *image.shape[2:])),
        output=View.allocate("line", DType.INT8, (1, *expected.shape[2:])),
        window=replace(whole.window, input_rows_held=held, output_rows_held=1),
    )
    context = Heap()
    for row, (batch, line) in enumerate(np.ndindex(expected.shape[:2])):
        top = line * y.stride - y.padding
        for source in range(max(top, 0), min(top + held, y.input)):
            context.read(kernel.input)[(batch * y.input + source) % held] = image[batch, source]
        context.rows = range(row, row + 1)
        kernel.simulate(context)
        np.testing.assert_array_equal(context.read(kernel.output)[0], expected[batch, line])


def test_pools_round_once_to_a_scale_of_their_own():
    m = Maker("rescaled pools")
    outputs = [
        layers.pool(m, layers.image(m, dtype), operator, m.quantization(dtype, m.choice(1, 4)))
        for dtype in QUANTIZED
        for operator in ["AVERAGE_POOL_2D", "MAX_POOL_2D"] * 4
    ]
    graph = m.finish(*outputs)
    samples = m.inputs_for(graph)
    expected = [
        [
            apply_formula(layer, [image])[0]
            for layer, image in zip(graph.layers, sample, strict=True)
        ]
        for sample in samples
    ]
    assert_same(graph, simulate(graph, samples), expected, steps=1)
    assert_c_matches_simulator(graph, samples)


def test_an_average_keeps_what_a_finer_scale_can_hold():
    m = Maker()
    source = m.input((1, 2, 2, 2), DType.INT8, Quantization.of(1))
    options = Pool2DOptions(filter_height=2, filter_width=2, padding=Padding.VALID)
    graph = m.finish(
        m.layer("AVERAGE_POOL_2D", [source], options, quantization=Quantization.of(0.1, 7))
    )
    samples = [[np.array([1, -1, 0, 0, 0, 0, 0, 0], np.int8).reshape(source.shape)]]
    assert simulate(graph, samples)[0][0].ravel().tolist() == [7 + 3, 7 - 3]
    assert_c_matches_simulator(graph, samples)


def test_an_int16_average_may_sum_beyond_int32():
    m = Maker()
    source = m.source((1, 260, 260, 1), DType.INT16, low=32767)
    options = Pool2DOptions(filter_height=260, filter_width=260, padding=Padding.VALID)
    graph = m.finish(m.layer("AVERAGE_POOL_2D", [source], options))
    assert run_on_host(graph, m.inputs_for(graph))[0][0].item() == 32767


@pytest.mark.parametrize("bias_type", [DType.INT32, DType.INT64])
def test_an_int16_layer_with_no_bias_rounds_as_its_options_ask(bias_type):
    m = Maker("bias type")
    weights = m.constant(m.values((64, 16), DType.INT8), DType.INT8, Quantization.of(0.0013))
    options = FullyConnectedOptions(quantized_bias_type=bias_type)
    graph = m.finish(m.layer("FULLY_CONNECTED", [m.source((8, 16), DType.INT16), weights], options))
    samples = m.inputs_for(graph)
    assert_same(graph, simulate(graph, samples), run_tflite_micro(graph, samples))
