"""A network's head takes its input as the rows arrive: pooled, reduced, or pixel by pixel."""

from unittest import mock

import numpy as np
import pytest

from mcutool.backend.compiler import compile_graph
from mcutool.ir.graph import DType, Quantization
from mcutool.ir.graph.options import (
    ConcatenationOptions,
    L2NormOptions,
    Padding,
    Pool2DOptions,
    ReducerOptions,
    ResizeNearestNeighborOptions,
)
from mcutool.ops.accumulate import Accumulator, RowInput
from tests.backend.schedule.networks import conv
from tests.backend.schedule.test_streams import M4, RAM, outputs_of, whole
from tests.helpers import layers
from tests.helpers.checks import assert_same, run_on_emulator, run_on_host
from tests.helpers.maker import Maker

HEIGHT, WIDTH, CHANNELS = 24, 5, 13


def widened(m, source):
    return conv(m, source, CHANNELS, (1, 1))


def pool(m, image, operator, short=(0, 0), rescales=False, padding=Padding.VALID):
    """To one pixel. The window stops `short` of the bottom and the right."""
    height, width = image.shape[1:3]
    options = Pool2DOptions(
        filter_height=height - short[0],
        filter_width=width - short[1],
        stride_h=height,
        stride_w=width,
        padding=padding,
        activation=m.activation(),
    )
    quantization = m.quantization(image.dtype, 2) if rescales else None
    return m.layer(operator, [image], options, quantization=quantization)


def reduced(m, image, operator, axes=(1, 2), reach=None):
    quantization = m.quantization(image.dtype, reach) if reach else None
    return m.layer(operator, [image, m.ints(axes)], ReducerOptions(), quantization=quantization)


HEADS = (
    lambda m, image: pool(m, image, "AVERAGE_POOL_2D"),
    lambda m, image: pool(m, image, "AVERAGE_POOL_2D", short=(1, 0), rescales=True),
    lambda m, image: pool(m, image, "AVERAGE_POOL_2D", short=(3, 2)),
    lambda m, image: pool(m, image, "AVERAGE_POOL_2D", short=(-3, -2), padding=Padding.SAME),
    lambda m, image: pool(m, image, "MAX_POOL_2D", short=(20, 1)),
    lambda m, image: pool(m, image, "MAX_POOL_2D", rescales=True),
    lambda m, image: reduced(m, image, "MEAN", reach=2),
    lambda m, image: reduced(m, image, "SUM", axes=(0, 1, 2, 3), reach=2000),
    lambda m, image: reduced(m, image, "REDUCE_MAX"),
    lambda m, image: reduced(m, image, "REDUCE_MIN", reach=3),
)


def accumulators(plan):
    return sum(isinstance(step.kernel, Accumulator) for step in plan.program.steps)


def with_every_head(dtype):
    m = Maker("heads", dtype.name)
    source = m.source((1, HEIGHT, WIDTH, 1), dtype)
    graph = m.finish(*(head(m, widened(m, source)) for head in HEADS))
    return graph, m.inputs_for(graph)


@pytest.mark.parametrize("dtype", [DType.INT8, DType.UINT8, DType.INT16])
def test_accumulated_integers_are_those_of_the_whole_kernels(dtype):
    graph, samples = with_every_head(dtype)
    plan, expected = compile_graph(graph, M4, RAM), outputs_of(whole(graph), samples)
    assert accumulators(plan) == len(HEADS)
    assert_same(graph, outputs_of(plan, samples), expected)
    run = run_on_emulator if dtype is DType.INT8 else run_on_host
    assert_same(graph, run(graph, samples, RAM), expected)


def test_accumulated_floats_have_the_same_bits_in_c():
    graph, samples = with_every_head(DType.FLOAT32)
    samples[1][0][0, 2, 1] = np.inf
    samples[2][0][0, 2, 1] = np.nan
    plan = compile_graph(graph, settings=RAM)
    assert accumulators(plan) == len(HEADS)
    assert_same(graph, outputs_of(plan, samples), outputs_of(whole(graph), samples))
    with mock.patch.object(RowInput, "of", return_value=None):
        expected = run_on_host(graph, samples, RAM)
    np.testing.assert_equal(run_on_host(graph, samples, RAM), expected)


def assert_streams(m, graph, image):
    plan, samples = compile_graph(graph, M4, RAM), m.inputs_for(graph)
    assert plan.arena_bytes < 0.75 * image.nbytes
    expected = outputs_of(whole(graph), samples)
    assert_same(graph, outputs_of(plan, samples), expected)
    assert_same(graph, run_on_emulator(graph, samples, RAM), expected)


def test_two_pools_of_a_signal_share_its_stream():
    m = Maker("signal")
    image = widened(m, m.source((1, 1, 200, 1), DType.INT8))
    pools = [pool(m, image, operator) for operator in ("AVERAGE_POOL_2D", "MAX_POOL_2D")]
    assert_streams(
        m, m.finish(m.layer("CONCATENATION", pools, ConcatenationOptions(axis=3))), image
    )


def test_a_segmentation_head_streams():
    m = Maker("segmentation")
    small = widened(m, m.source((1, HEIGHT, WIDTH, 1), DType.INT8))
    size = m.ints([2 * HEIGHT, 2 * WIDTH])
    image = m.layer("RESIZE_NEAREST_NEIGHBOR", [small, size], ResizeNearestNeighborOptions())
    unit = m.layer(
        "L2_NORMALIZATION", [image], L2NormOptions(), quantization=Quantization.of(1 / 128, 0)
    )
    classes = m.layer("ARG_MAX", [layers.softmax(m, unit), m.ints(3)], dtype=DType.INT32)
    assert_streams(m, m.finish(classes), image)


def test_a_batch_is_pooled_whole():
    m = Maker("batch")
    image = widened(m, m.source((2, HEIGHT, WIDTH, 1), DType.INT8))
    graph = m.finish(pool(m, image, "AVERAGE_POOL_2D"), reduced(m, image, "MEAN"))
    assert not accumulators(compile_graph(graph, M4, RAM))
