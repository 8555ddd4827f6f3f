"""Window kernels make any range of rows, from and to line buffers."""

from dataclasses import replace

import numpy as np
import pytest

from mcutool.compiler import compile_graph
from mcutool.graph import DType
from mcutool.program import Machine, View
from mcutool.sim.executor import Executor
from tests.support import layers
from tests.support.maker import Maker


class Heap(Machine):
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
    plan = compile_graph(graph)
    (expected,) = Executor(plan).invoke([image])

    whole = plan.program.steps[0].kernel
    y, held = whole.window.y, (whole.window.y.taps - 1) * whole.window.y.dilation + 1
    kernel = replace(
        whole,
        input=View.allocate("lines", DType.INT8, (held, *image.shape[2:])),
        output=View.allocate("line", DType.INT8, (1, *expected.shape[2:])),
        window=replace(whole.window, input_rows_held=held, output_rows_held=1),
    )
    machine = Heap()
    for row, (batch, line) in enumerate(np.ndindex(expected.shape[:2])):
        top = line * y.stride - y.padding
        for source in range(max(top, 0), min(top + held, y.input)):
            machine.read(kernel.input)[(batch * y.input + source) % held] = image[batch, source]
        machine.rows = range(row, row + 1)
        kernel.simulate(machine)
        np.testing.assert_array_equal(machine.read(kernel.output)[0], expected[batch, line])
