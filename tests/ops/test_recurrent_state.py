"""State lasts from one inference to the next, outside the arena, until a reset."""

import contextlib
from dataclasses import replace

import numpy as np
import pytest

from mcutool.backend.compiler import compile_graph
from mcutool.backend.plan.placement import round_up
from mcutool.codegen.generate import generate_library
from mcutool.device.harness import open_host
from mcutool.device.inference import infer_on
from mcutool.device.toolchain import build_host
from mcutool.ir.graph import DType
from mcutool.ir.graph.options import Activation
from mcutool.sim.executor import Executor
from tests.helpers import recurrent
from tests.helpers.checks import SANITIZED, STRICT, assert_same, run_on_host, simulate
from tests.helpers.maker import Maker
from tests.helpers.needs import need_program
from tests.helpers.recurrent import CELL, HIDDEN

FLOAT, INT8, INT16 = DType.FLOAT32, DType.INT8, DType.INT16
FEATURES = 5


@contextlib.contextmanager
def in_simulator(plan):
    executor = Executor(plan)
    yield executor.invoke, executor.reset


@contextlib.contextmanager
def in_c(plan):
    program = build_host(generate_library(plan, "model"), need_program("gcc"), STRICT + SANITIZED)
    with open_host(program) as device:
        yield lambda sample: infer_on(device, plan, sample).outputs, device.reset


def lstms(steps):
    """The same three layers for any number of steps."""
    m, outputs = Maker("lstms"), []
    for dtype, weight_type in (FLOAT, FLOAT), (INT8, INT8), (INT16, INT8):
        source = m.input((2, steps, FEATURES), dtype, m.quantization(dtype))
        outputs.append(recurrent.lstm(m, recurrent.lstm_inputs(m, source, weight_type)))
    return m.finish(*outputs)


@pytest.mark.parametrize("opened", [in_simulator, in_c])
def test_two_calls_of_four_steps_equal_one_of_eight(opened):
    whole, m = lstms(8), Maker("samples")
    sample = [m.values(tensor.shape, tensor.dtype) for tensor in whole.inputs]
    with opened(compile_graph(lstms(4))) as (invoke, _):
        halves = [invoke([values[:, at : at + 4] for values in sample]) for at in (0, 4)]
    joined = [np.hstack(pair) for pair in zip(*halves, strict=True)]
    assert_same(whole, [joined], simulate(whole, [sample]))


def every_kind_of_state(m):
    outputs = []
    for dtype, weight_type in (FLOAT, FLOAT), (INT8, INT8), (INT16, INT8):
        inputs = recurrent.lstm_inputs(m, m.source((3, 2, FEATURES), dtype), weight_type)
        outputs.append(recurrent.lstm(m, inputs))
    for dtype, time_type in (FLOAT, FLOAT), (INT8, INT8), (INT8, INT16):
        source = m.source((2, FEATURES), dtype)
        inputs = recurrent.svdf_inputs(m, source, dtype, time_type, memory=3)
        outputs.append(recurrent.svdf(m, inputs, activation=Activation.NONE))
    return outputs


@pytest.mark.parametrize("opened", [in_simulator, in_c])
def test_a_reset_restores_the_first_answer(opened):
    m = Maker("reset")
    graph = m.finish(*every_kind_of_state(m))
    sample = m.inputs_for(graph)[0]
    with opened(compile_graph(graph)) as (invoke, reset):
        first, second = invoke(sample), invoke(sample)
        reset()
        again = invoke(sample)
    for before, later, after in zip(first, second, again, strict=True):
        assert not np.array_equal(later, before)
        np.testing.assert_array_equal(after, before)


@pytest.mark.parametrize("opened", [in_simulator, in_c])
def test_state_survives_an_arena_full_of_junk(opened):
    m = Maker("junk")
    outputs = every_kind_of_state(m)
    plain = m.finish(*outputs)
    # With this one, which nothing reads, each inference's inputs cover the whole arena.
    m.source((4096,), INT8)
    graph = m.finish(*outputs)
    plan = compile_graph(graph)
    assert plan.arena_bytes == sum(round_up(tensor.nbytes, 4) for tensor in graph.inputs)
    with opened(plan) as (invoke, _):
        answers = [invoke(sample) for sample in m.inputs_for(graph)]
    assert_same(graph, answers, simulate(plain, m.inputs_for(plain)))


@pytest.mark.parametrize("run", [simulate, run_on_host])
def test_state_that_is_not_a_variable_is_a_start_and_is_never_written(run):
    m = Maker("given")
    lstm = recurrent.lstm_inputs(m, m.source((1, 3, FEATURES), FLOAT), FLOAT)
    svdf = recurrent.svdf_inputs(m, m.source((1, FEATURES), FLOAT), FLOAT, FLOAT, memory=3)
    fresh = recurrent.lstm(m, lstm), recurrent.svdf(m, svdf, activation=Activation.NONE)
    lstm[HIDDEN], svdf[4] = (m.source(t.shape, FLOAT, None, 0, 0) for t in (lstm[HIDDEN], svdf[4]))
    lstm[CELL] = replace(lstm[CELL], is_variable=False, data=np.zeros(lstm[CELL].shape, "float32"))
    given = recurrent.lstm(m, lstm), recurrent.svdf(m, svdf, activation=Activation.NONE)
    graph = m.finish(*fresh, *given, lstm[HIDDEN], svdf[4])
    answers = run(graph, m.inputs_for(graph)[:1] * 2)
    for answer in answers:
        for have, want in zip(answer[2:4], answers[0][:2], strict=True):
            np.testing.assert_array_equal(have, want)
        assert not any(state.any() for state in answer[4:])
