"""In-place reuse, and the checker that stands behind every plan."""

import itertools
from dataclasses import replace

import pytest

from mcutool.backend.compiler import compile_graph
from mcutool.backend.plan.checker import check_plan
from mcutool.backend.plan.ownership import PlanClashError
from mcutool.ir.graph import DType
from mcutool.targets.cpu import find_cpu
from tests.helpers import layers
from tests.helpers.maker import Maker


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
