"""A plan that is wrong by the least amount is caught, by the checker and by the simulator."""

from dataclasses import replace

import pytest

from mcutool.backend.compiler import compile_graph
from mcutool.backend.plan.checker import check_plan
from mcutool.backend.plan.ownership import PlanClashError
from mcutool.ir.graph import DType
from mcutool.ir.graph.options import ConcatenationOptions
from mcutool.ir.program import StageTiming, Step, Stream
from mcutool.ops.lowering import lower
from mcutool.sim.executor import Executor
from tests.backend.schedule import networks
from tests.backend.schedule.test_streams import M4, RAM, bulging
from tests.helpers.maker import Maker
from tests.helpers.plans import checked_placement


def with_stream(plan, change):
    body = (change(item) if isinstance(item, Stream) else item for item in plan.program.body)
    return replace(plan, program=replace(plan.program, body=tuple(body)))


def shifted(plan, place, ticks):
    def change(stream):
        timings = list(stream.timings)
        timings[place] = replace(timings[place], phase=timings[place].phase + ticks)
        return replace(stream, timings=tuple(timings))

    return with_stream(plan, change)


def assert_caught(plan, sample, message):
    with pytest.raises(PlanClashError, match=message):
        check_plan(plan)
    with pytest.raises(PlanClashError, match=message):
        Executor(plan).invoke(sample)


def test_an_output_one_word_too_far_into_its_input():
    m = Maker()
    graph = m.finish(networks.depthwise(m, m.source((1, 12, 6, 8), DType.INT8)))
    plan = compile_graph(graph, M4, RAM)
    output = plan.program.outputs[0].view.buffer
    wrong = replace(plan, offsets={**plan.offsets, output: plan.offsets[output] + 4})
    assert_caught(wrong, m.inputs_for(graph)[0], "reads 'input_0' where its bytes hold")


@pytest.mark.parametrize("ticks", [-1, 1], ids=["before it is made", "after it is replaced"])
def test_a_row_read_one_tick_out(ticks):
    graph, samples = bulging(networks.separable)
    assert_caught(shifted(compile_graph(graph, M4, RAM), 1, ticks), samples[0], "reads")


def test_a_row_read_before_its_last_part_is_written():
    """The copies interleave, so after the first the whole row already looks like the tensor's."""
    m = Maker()
    image = m.source((1, 40, 7, 4), DType.INT8)
    joined = m.layer("CONCATENATION", [image] * 3, ConcatenationOptions(axis=3))
    program = lower(m.finish(networks.conv(m, joined, 1, (1, 1))))
    kernels = (step.kernel.by_rows(1).kernel for step in program.steps)
    steps = tuple(Step(kernel, kernel, ()) for kernel in kernels)

    def streamed(*phases):
        timings = tuple(StageTiming(rows=40, count=1, phase=phase) for phase in phases)
        return replace(program, body=(Stream(steps, timings),))

    checked_placement(streamed(0, 1, 1, 1))
    with pytest.raises(PlanClashError, match="too late"):
        checked_placement(streamed(0, 1, 0, 0))
