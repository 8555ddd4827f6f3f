"""Streams and overlaps save RAM, and change neither a result nor what an observer sees."""

import functools

import numpy as np
import pytest

from mcutool.backend.compiler import compile_graph
from mcutool.codegen.table import Table
from mcutool.ir.graph import DType
from mcutool.ir.program import Stream
from mcutool.ops.lowering import lower
from mcutool.options.settings import Settings
from mcutool.sim.executor import Executor
from mcutool.targets.cpu import find_cpu
from mcutool.transforms.prepare import prepare
from tests.backend.schedule import networks
from tests.backend.test_graphs import SEEDS, draw
from tests.helpers.checks import assert_same, run_on_emulator, run_on_host
from tests.helpers.graphs import DTYPES
from tests.helpers.maker import Maker
from tests.helpers.plans import checked_placement

M4 = find_cpu("cortex-m4")
RAM = Settings(optimize="ram")


def whole(graph):
    """A plan with no streams and no overlaps."""
    return checked_placement(lower(prepare(graph)))


def outputs_of(plan, samples):
    return [Executor(plan).invoke(sample) for sample in samples]


@functools.cache
def bulging(middle, dtype=DType.INT8):
    m = Maker(middle.__name__)
    graph = networks.bulging(m, middle, dtype)
    return graph, m.inputs_for(graph)


@pytest.mark.parametrize("middle", networks.MIDDLES)
def test_a_large_middle_never_exists(middle):
    graph, samples = bulging(middle)
    plan = compile_graph(graph, M4, RAM)
    assert plan.arena_bytes < 0.75 * graph.layers[0].output.nbytes
    expected = outputs_of(whole(graph), samples)
    assert_same(graph, outputs_of(plan, samples), expected)
    assert_same(graph, run_on_emulator(graph, samples, RAM), expected)


@pytest.mark.parametrize(
    ("middle", "dtype"), [(networks.padded, DType.INT16), (networks.unet, DType.FLOAT32)]
)
def test_plain_kernels_stream_cleanly_under_the_sanitizers(middle, dtype):
    graph, samples = bulging(middle, dtype)
    assert_same(graph, run_on_host(graph, samples, RAM), outputs_of(whole(graph), samples))


@pytest.mark.parametrize("middle", networks.MIDDLES)
def test_nothing_is_computed_twice(middle):
    for task in compile_graph(bulging(middle)[0], M4, RAM).program.tasks:
        if isinstance(task, Stream):
            for step, timing in zip(task.steps, task.timings, strict=True):
                made = [row for each, rows in task.calls() if each is step for row in rows]
                assert made == list(range(timing.rows))


def test_the_table_does_not_grow_with_the_image():
    graphs = (networks.bulging(Maker(), networks.separable, height=h) for h in (40, 120))
    short, tall = (Table.of(compile_graph(graph, M4, RAM).program) for graph in graphs)
    assert len(tall.entries) <= len(short.entries) < 12


@pytest.mark.parametrize("length", [61, 1000])
def test_a_signal_streams_along_its_length(length):
    m = Maker("signal")
    graph = networks.signal(m, length)
    samples = m.inputs_for(graph)
    assert compile_graph(graph, M4, RAM).arena_bytes < 600 + 2 * length
    assert_same(graph, run_on_emulator(graph, samples, RAM), outputs_of(whole(graph), samples))


@pytest.mark.parametrize("layer", [networks.depthwise, networks.pool])
def test_depthwise_and_pooling_need_only_a_few_more_rows(layer):
    m = Maker()
    image = m.source((1, 30, 10, 8), DType.INT8)
    graph = m.finish(layer(m, image))
    assert compile_graph(graph, M4, RAM).arena_bytes <= image.nbytes + 2 * 10 * 8
    # By default, a depthwise layer makes two such short rows at once.
    assert compile_graph(graph, M4).arena_bytes <= image.nbytes + 3 * 10 * 8


def test_a_long_chain_of_overlaps_does_not_drift():
    m = Maker("drift")
    image = source = m.source((1, 24, 10, 8), DType.INT8)
    for _ in range(20):
        image = networks.depthwise(m, image)
    graph = m.finish(image)
    assert compile_graph(graph, M4, RAM).arena_bytes <= source.nbytes + 2 * 10 * 8
    samples = m.inputs_for(graph)
    assert_same(graph, run_on_emulator(graph, samples, RAM), outputs_of(whole(graph), samples))


@pytest.mark.parametrize("middle", networks.MIDDLES)
def test_observers_see_whole_tensors(middle):
    graph, samples = bulging(middle)

    def observed(plan):
        executor, seen = Executor(plan), []
        executor.invoke(samples[0], lambda at: seen.extend(map(executor.value_of, at.ports)))
        return seen

    streamed, expected = observed(compile_graph(graph, settings=RAM)), observed(whole(graph))
    assert len(streamed) >= 2 * len(graph.layers) - 4
    for have, want in zip(streamed, expected, strict=True):
        np.testing.assert_array_equal(have, want)


@pytest.mark.parametrize("dtype", DTYPES)
def test_random_graphs_give_the_same_in_every_mode(dtype):
    shares = []
    for graph, samples in (draw(dtype, seed) for seed in SEEDS[:6]):
        apart = whole(graph)
        plans = [compile_graph(graph, M4, Settings(optimize=goal)) for goal in ("ram", "speed")]
        budget = sum(plan.arena_bytes for plan in plans) // 2
        expected = outputs_of(apart, samples[:1])
        for plan in (*plans, compile_graph(graph, M4, Settings(ram_budget=budget))):
            assert_same(graph, outputs_of(plan, samples[:1]), expected)
        shares.append(plans[0].arena_bytes / plans[1].arena_bytes)
    assert min(shares) < 1, "the modes must differ for this to prove anything"
