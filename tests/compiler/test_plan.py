"""Placement, in-place reuse, and the checker that stands behind them."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from mcutool.compiler import compile_graph
from mcutool.cpu import find_cpu
from mcutool.errors import DoesNotFitError
from mcutool.graph import DType
from mcutool.graph.options import Conv2DOptions
from mcutool.plan.checker import PlanClashError, check_plan
from mcutool.plan.placement import Block, extent, place
from mcutool.settings import Settings
from tests.support import layers
from tests.support.maker import Maker


@pytest.mark.parametrize("seed", range(30))
def test_blocks_that_live_together_lie_apart(seed):
    m = Maker("blocks", seed)
    starts = [m.integer(0, 20) for _ in range(25)]
    blocks = [Block(m.integer(1, 300), m.choice(1, 4, 16), s, s + m.integer(1, 6)) for s in starts]
    placed = list(zip(blocks, place(blocks), strict=True))
    assert all(offset % block.alignment == 0 for block, offset in placed)
    for (a, at_a), (b, at_b) in itertools.combinations(placed, 2):
        if a.start < b.end and b.start < a.end:
            assert at_a + a.size <= at_b or at_b + b.size <= at_a


def test_a_chain_needs_only_its_largest_pair():
    blocks = [Block(size, 1, time, time + 2) for time, size in enumerate([30, 20, 20, 40, 10, 20])]
    assert extent(blocks, place(blocks)) == 60


def test_an_over_read_stays_inside_the_arena():
    blocks = [Block(8, 4, 0, 1, margin=3)]
    assert extent(blocks, place(blocks)) == 11


def test_elementwise_layers_and_reshapes_take_no_memory():
    m = Maker()
    x = m.source((4, 25), DType.INT8)
    x = layers.add(m, x, x)
    x = m.layer("RESHAPE", [x, m.ints([100])])
    plan = compile_graph(m.finish(layers.softmax(m, x)))
    assert (plan.arena_bytes, len(plan.program.steps)) == (100, 2)


def test_a_tensor_that_is_needed_later_is_not_replaced():
    m = Maker()
    x = m.source((100,), DType.INT8)
    alias = m.layer("RESHAPE", [x, m.ints([4, 25])])
    assert compile_graph(m.finish(layers.add(m, x, x), alias)).arena_bytes == 200


def test_a_broadcast_operand_is_not_replaced():
    m = Maker()
    total = layers.add(m, m.source((1, 8), DType.INT8), m.source((8, 1), DType.INT8))
    assert compile_graph(m.finish(total)).arena_bytes == 80


@pytest.fixture
def plan():
    return compile_graph(layers.small_network(Maker("plan")), find_cpu("cortex-m4"))


def test_the_checker_catches_each_pair_of_operands_put_together(plan):
    tried = 0
    for step in plan.program.steps:
        buffers = {o.view.buffer for o in step.operands} & plan.offsets.keys()
        for first, second in itertools.permutations(buffers, 2):
            offsets = {**plan.offsets, first: plan.offsets[second] + 4}
            if first.nbytes > 4 and second.nbytes > 4:
                tried += 1
                with pytest.raises(PlanClashError):
                    check_plan(replace(plan, offsets=offsets, arena_bytes=1 << 20))
    assert tried > 10


def test_the_checker_catches_a_tensor_lost_while_it_waits():
    m = Maker()
    waiting, other = m.source((8,), DType.FLOAT32), m.source((8,), DType.FLOAT32)
    plan = compile_graph(m.finish(layers.add(m, waiting, layers.softmax(m, other))))
    spoiler, victim = plan.program.steps[0].kernel.output, plan.program.inputs[0].view
    offsets = {**plan.offsets, spoiler.buffer: plan.offsets[victim.buffer]}
    with pytest.raises(PlanClashError, match="reads 'input_0'"):
        check_plan(replace(plan, offsets=offsets))


def test_the_checker_catches_a_short_arena_and_a_bad_alignment(plan):
    with pytest.raises(PlanClashError, match="outside"):
        check_plan(replace(plan, arena_bytes=plan.arena_bytes - 8))
    floats = compile_graph(layers.small_network(Maker(), DType.FLOAT32))
    shifted = {buffer: offset + 1 for buffer, offset in floats.offsets.items()}
    with pytest.raises(PlanClashError, match="not aligned"):
        check_plan(replace(floats, offsets=shifted, arena_bytes=1 << 20))


def test_scratch_gives_way_to_a_tight_budget():
    m = Maker()
    source = m.source((1, 8, 8, 16), DType.INT8)
    graph = m.finish(layers.weighted(m, "CONV_2D", source, (16, 3, 3, 16), Conv2DOptions()))
    tensors, m4 = 2 * np.prod(source.shape), find_cpu("cortex-m4")
    assert compile_graph(graph, m4).arena_bytes > tensors
    assert compile_graph(graph, m4, Settings(optimize="ram")).arena_bytes == tensors
    assert compile_graph(graph, m4, Settings(ram_budget=tensors)).arena_bytes == tensors
    with pytest.raises(DoesNotFitError, match="needs 2,048 bytes"):
        compile_graph(graph, m4, Settings(ram_budget=tensors - 1))
