"""When a convolution takes on the ADD after it, and that nothing changes when it does."""

import numpy as np
import pytest

from mcutool.backend.compiler import compile_graph
from mcutool.backend.variants.residual import fuse_residuals
from mcutool.codegen.generate import generate_library
from mcutool.device.harness import open_host
from mcutool.device.inference import infer_on
from mcutool.device.toolchain import build_host
from mcutool.ir.graph import DType
from mcutool.ir.graph.options import AddOptions, Conv2DOptions, Padding
from mcutool.ops.conv_add import ConvAdd
from mcutool.ops.lowering import lower
from mcutool.options.settings import DEFAULTS
from mcutool.sim.executor import Executor
from mcutool.targets.cpu import GENERIC, find_cpu
from tests.helpers import layers
from tests.helpers.checks import SANITIZED, STRICT, assert_same, run_on_emulator, simulate
from tests.helpers.graphs import AS_WRITTEN
from tests.helpers.maker import Maker
from tests.helpers.needs import need_program
from tests.helpers.plans import checked_placement

M4 = find_cpu("cortex-m4")
SHAPE = 2, 5, 6, 7


def conv(m, image):
    options = Conv2DOptions(padding=Padding.SAME, stride_h=1, stride_w=1)
    return layers.weighted(m, "CONV_2D", image, (SHAPE[3], 3, 3, SHAPE[3]), options)


def add(m, left, right):
    return m.layer("ADD", [left, right], AddOptions(), quantization=m.quantization(DType.INT8, 8))


def fused_steps(graph, cpu=M4, settings=DEFAULTS):
    steps = compile_graph(graph, cpu, settings).program.steps
    return [step for step in steps if isinstance(step.kernel, ConvAdd)]


@pytest.fixture(scope="module")
def blocks():
    """The first adds the convolution's own input, and the second a tensor that it may replace."""
    m = Maker("blocks")
    image = m.source(SHAPE, DType.INT8)
    first = add(m, conv(m, image), image)
    second = add(m, first, conv(m, conv(m, first)))
    graph = m.finish(add(m, conv(m, second), m.source(SHAPE, DType.INT8)))
    return graph, m.inputs_for(graph)


def test_fused_blocks_give_the_same_bytes(blocks):
    graph, samples = blocks
    steps = fused_steps(graph)
    assert [(len(s.origins), len(s.routine.in_place())) for s in steps] == [(2, 0), (2, 1), (2, 1)]
    expected = simulate(graph, samples)
    assert_same(graph, run_on_emulator(graph, samples), expected)

    plan = checked_placement(fuse_residuals(lower(graph), M4))
    program = build_host(generate_library(plan, "model"), need_program("gcc"), STRICT + SANITIZED)
    with open_host(program) as device:
        assert_same(graph, [infer_on(device, plan, sample).outputs for sample in samples], expected)


def test_observers_see_only_true_values(blocks):
    graph, samples = blocks

    def observed(cpu):
        executor, seen = Executor(compile_graph(graph, cpu)), {}

        def observe(boundary):
            for port in boundary.ports:
                key = boundary.layer.origins, boundary.is_end, port.tensor.name
                seen[key] = executor.value_of(port)

        executor.invoke(samples[0], observe)
        return seen

    apart, fused = observed(GENERIC), observed(M4)
    assert len(apart) - len(fused) == 2 * 3
    for key, values in fused.items():
        np.testing.assert_array_equal(values, apart[key], str(key))


def test_it_needs_passes_and_a_variant(blocks):
    graph, _ = blocks
    assert not fused_steps(graph, settings=AS_WRITTEN)
    assert not fused_steps(graph, GENERIC)


@pytest.mark.parametrize(
    "outputs",
    [
        lambda m, image, result: [add(m, result, image), result],
        lambda m, image, result: [conv(m, add(m, result, image)), conv(m, result)],
        lambda m, _, result: [add(m, result, result)],
        lambda m, _, result: [add(m, result, m.source(SHAPE[3:], DType.INT8))],
        lambda m, _, result: [add(m, result, m.source((2, *SHAPE), DType.INT8))],
    ],
    ids=["an output", "read again", "added to itself", "small addend", "large addend"],
)
def test_a_result_that_is_needed_or_broadcast_is_kept(outputs):
    m = Maker("kept")
    image = m.source(SHAPE, DType.INT8)
    assert not fused_steps(m.finish(*outputs(m, image, conv(m, image))))
