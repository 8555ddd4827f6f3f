"""Branches, loops and variables, in one static arena."""

from dataclasses import replace

import numpy as np
import pytest

from mcutool.backend.compiler import compile_graph
from mcutool.backend.plan.checker import PlanClashError, check_plan
from mcutool.codegen.generate import generate_library
from mcutool.device.harness import open_host
from mcutool.device.inference import infer_on
from mcutool.device.toolchain import build_host
from mcutool.ir.graph import DType, Layer, Tensor
from mcutool.ir.graph.control import CallOnceOptions
from mcutool.options.settings import Settings
from mcutool.sim.executor import Executor
from mcutool.support.errors import InferenceError, UnsupportedError
from tests.helpers import flow
from tests.helpers.checks import assert_c_matches_simulator, run_on_host, simulate
from tests.helpers.maker import Maker
from tests.helpers.needs import need_program

I32 = DType.INT32


def ints(*samples):
    return [[np.array([value], np.int32) for value in sample] for sample in samples]


def results(graph, samples, **settings):
    assert_c_matches_simulator(graph, samples, Settings(**settings))
    return [[a.item() for a in sample] for sample in simulate(graph, samples, Settings(**settings))]


def test_carried_values_survive_a_rotation():
    m = Maker()
    rounds, *values = (m.input((1,), I32) for _ in range(4))
    graph = m.finish(*flow.repeat(m, rounds, values, lambda n, a, b, c: [b, c, a]))
    samples = ints((0, 1, 2, 3), (1, 1, 2, 3), (5, 1, 2, 3))
    assert results(graph, samples) == [[1, 2, 3], [2, 3, 1], [3, 1, 2]]


def test_a_carried_value_is_not_replaced_while_another_needs_it():
    m = Maker()
    values = [m.ints([0]), m.ints([1])]
    pair = flow.repeat(m, m.input((1,), I32), values, lambda n, a, b: [n.layer("ADD", [a, b]), a])
    assert results(m.finish(*pair), ints([10], [1])) == [[55, 34], [1, 0]]


def test_branches_and_loops_nest():
    """Sums the steps that the Collatz rule takes from each of n, n - 1, ..., 1."""

    def step(n, value, count):
        rest = n.layer("FLOOR_MOD", [value, n.ints([2])])
        (value,) = flow.branch(
            n,
            n.layer("EQUAL", [rest, n.ints([0])], dtype=DType.BOOL),
            [value],
            lambda k, v: [k.layer("DIV", [v, k.ints([2])])],
            lambda k, v: [k.layer("ADD", [k.layer("MUL", [v, k.ints([3])]), k.ints([1])])],
        )
        return [value, n.layer("ADD", [count, n.ints([1])])]

    def outer(n, start, count):
        _, count = flow.loop(
            n,
            [start, count],
            lambda k, v, _: [k.layer("GREATER", [v, k.ints([1])], dtype=DType.BOOL)],
            step,
        )
        return [n.layer("SUB", [start, n.ints([1])]), count]

    m = Maker()
    start = m.input((1,), I32)
    graph = m.finish(flow.repeat(m, start, [start, m.ints([0])], outer)[1])
    assert results(graph, ints([1], [7])) == [[0], [0 + 1 + 7 + 2 + 5 + 8 + 16]]


def test_branches_share_memory():
    def wide(n, x):
        return [n.layer("SUM", [n.layer("TILE", [x, n.ints([100])]), n.ints([0])])]

    m = Maker()
    graph = m.finish(*flow.branch(m, m.input((), DType.BOOL), [m.input((10,))], wide, wide))
    assert 4000 < compile_graph(graph).arena_bytes < 4200


@pytest.fixture
def scaling_loop():
    """Its factor is read early in each round, and must outlive the rest of the round."""
    m = Maker()
    rounds, value, factor = (m.input((1,), I32) for _ in range(3))

    def body(n, value, factor):
        return [n.layer("ADD", [n.layer("MUL", [factor, value]), n.ints([1])]), factor]

    return m.finish(flow.repeat(m, rounds, [value, factor], body)[0])


@pytest.mark.parametrize("run", [simulate, run_on_host])
def test_the_iteration_limit_ends_a_loop(scaling_loop, run):
    settings = Settings(max_iterations=3)
    assert run(scaling_loop, ints((3, 0, 2)), settings)[0][0] == 7
    with pytest.raises(InferenceError, match=r"(?s)iteration limit.*--max-iterations"):
        run(scaling_loop, ints((4, 0, 2)), settings)


def test_the_checker_follows_the_jump_back(scaling_loop):
    plan = compile_graph(scaling_loop)
    factor = plan.program.inputs[2].view.buffer
    last_sum = [s for s in plan.program.steps if s.origins[0].operator == "ADD"][-1].kernel.output
    with pytest.raises(PlanClashError, match="input_2"):
        check_plan(replace(plan, offsets={**plan.offsets, last_sum.buffer: plan.offsets[factor]}))


def test_a_value_that_grows_is_refused():
    m = Maker()
    grown = flow.repeat(
        m, m.ints([2]), [m.input((3,))], lambda n, x: [n.layer("TILE", [x, n.ints([2])])]
    )
    with pytest.raises(UnsupportedError, match=r"WHILE.*differ in shape"):
        compile_graph(m.finish(*grown))


def test_a_variable_lives_outside_the_arena_until_a_reset():
    m = Maker()
    start = flow.nested(m, "start")
    flow.assign(start, "total", start.ints([100]))
    m.append(Layer("CALL_ONCE", (), (), CallOnceOptions(init_subgraph=start.finish())))

    def add_to_total(n, x):
        total = flow.read(n, "total", Tensor("old", I32, (1,)))
        flow.assign(n, "total", n.layer("ADD", [total, x]))
        return [x]

    flow.repeat(m, m.ints([2]), [m.input((1,), I32)], add_to_total)
    plan = compile_graph(m.finish(flow.read(m, "total", Tensor("new", I32, (1,)))))
    executor = Executor(plan)
    with open_host(build_host(generate_library(plan, "model"), need_program("gcc"))) as device:
        for _ in range(2):
            for sample, total in zip(ints([1], [5]), (102, 112), strict=True):
                assert executor.invoke(sample) == infer_on(device, plan, sample).outputs == (total,)
            executor.reset()
            device.reset()


def test_a_model_whose_only_variable_is_empty_compiles():
    m = Maker()
    flow.assign(m, "nothing", m.constant(np.zeros(0), I32))
    assert results(m.finish(m.layer("NEG", [m.input((1,), I32)])), ints([3])) == [[-3]]
