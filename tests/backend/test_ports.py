"""Inputs that are kept, and inputs and outputs in the caller's own buffers."""

import subprocess
from dataclasses import replace

import numpy as np
import pytest

import mcutool
from mcutool.backend.compiler import compile_graph
from mcutool.backend.plan.checker import PlanClashError, check_plan
from mcutool.backend.ports import arrange_ports
from mcutool.codegen.generate import generate_library
from mcutool.ir.graph import DType
from mcutool.ir.graph.options import Conv2DOptions, Padding
from mcutool.ir.program import Storage, Stream
from mcutool.ops.lowering import lower
from mcutool.options.settings import Settings
from mcutool.sim.executor import Executor
from mcutool.targets.cpu import find_cpu
from tests.helpers import flow, layers
from tests.helpers.checks import (
    SANITIZED,
    STRICT,
    assert_same,
    run_on_emulator,
    run_on_host,
    simulate,
)
from tests.helpers.graphs import random_graph
from tests.helpers.maker import Maker
from tests.helpers.needs import need_program
from tests.transforms.test_shapes import unsized, vector

EXTERNAL = Settings(external_io=True)

CALLER = """
#include <string.h>
#include "net.h"
#define CHECK(condition) if (!(condition)) return __LINE__
#define BAD NET_STATUS_BAD_BUFFER
static net_t model;
static NET_ALIGNED uint8_t arena[NET_ARENA_BYTES], shared[128], scores[NET_OUTPUT_0_BYTES];
static const NET_ALIGNED int8_t in_flash[NET_INPUT_0_BYTES] = {1, 2, 3};
int main(void)
{
    CHECK(net_bind_input(&model, 0, in_flash, 64) == NET_STATUS_BAD_ARENA);
    CHECK(net_init(&model, arena, sizeof arena) == 0);
    CHECK(net_input(&model, 0) == NULL && net_invoke(&model) == BAD);
    CHECK(net_bind_input(&model, 0, in_flash, 64) == 0 && net_invoke(&model) == BAD);
    CHECK(net_bind_output(&model, 0, scores, 10) == 0 && net_invoke(&model) == 0);
    CHECK(net_input(&model, 0) == in_flash && net_output(&model, 0) == scores);

    CHECK(net_bind_input(&model, 1, shared, 64) == BAD);
    CHECK(net_bind_output(&model, -1, shared, 64) == BAD && net_invoke(&model) == 0);
    CHECK(net_bind_input(&model, 0, shared, 63) == BAD && net_invoke(&model) == BAD);
    CHECK(net_bind_input(&model, 0, shared + NET_IO_ALIGNMENT / 2, 64) == BAD);
    CHECK(net_bind_input(&model, 0, NULL, 64) == BAD);
    CHECK(net_bind_input(&model, 0, arena, 64) == 0 && net_invoke(&model) == BAD);

    memcpy(shared + 12, in_flash, 64);
    CHECK(net_bind_input(&model, 0, shared + 12, 64) == 0);
    CHECK(net_bind_output(&model, 0, shared + 4, 10) == 0 && net_invoke(&model) == BAD);
    CHECK(net_bind_output(&model, 0, shared + 72, 10) == 0 && net_invoke(&model) == BAD);
    CHECK(net_bind_output(&model, 0, shared + 76, 10) == 0 && net_invoke(&model) == 0);
    CHECK(memcmp(shared + 76, scores, 10) == 0);

    CHECK(net_init(&model, arena, sizeof arena) == 0 && net_invoke(&model) == BAD);
    return 0;
}
"""


def awkward(m):
    """Outputs that are inputs, views, repeats, constants, empty, carried or shaped by data."""
    source, empty = m.source((6,), DType.FLOAT32), m.source((0, 6), DType.FLOAT32)
    rounds = vector(m, [[0], [1], [3]])
    m.source((3,), DType.INT8)
    total = layers.add(m, source, source)
    carried = flow.repeat(m, rounds, [source, total], lambda n, a, b: [n.layer("ADD", [a, b]), a])
    found = unsized(m, "SLICE", [source, rounds, vector(m, [[2], [5], [1]])], 1)
    return m.finish(
        source,
        m.layer("SLICE", [source, m.ints([1]), m.ints([3])]),
        m.layer("SLICE", [total, m.ints([2]), m.ints([3])]),
        total,
        m.layer("RESHAPE", [total, m.ints([2, 3])]),
        m.constant([1, 2], DType.INT16),
        empty,
        *carried,
        found,
        m.layer("SHAPE", [found], dtype=DType.INT32),
        unsized(m, "RESHAPE", [source, vector(m, [[2, 3], [6, 1], [3, 2]])], 2),
    )


def stepless(m):
    return m.finish(m.source((5,), DType.INT8))


def streamed(m):
    """Both a window kernel and an elementwise one read the input, and write an output."""
    source = value = m.source((1, 24, 7, 3), DType.INT8)
    for shape in ((16, 3, 3, 3), (16, 3, 3, 16), (3, 1, 1, 16)):
        value = layers.weighted(
            m, "CONV_2D", value, shape, Conv2DOptions(padding=Padding.SAME, stride_h=1, stride_w=1)
        )
    return m.finish(value, layers.add(m, value, source))


def random(m):
    return random_graph(m, DType.INT8)


def drawn(make):
    m = Maker(make.__name__)
    graph = make(m)
    return graph, m.inputs_for(graph)


def inputs_survive(graph, sample, settings):
    executor = Executor(compile_graph(graph, settings=settings))
    outputs = executor.invoke(sample)
    assert_same(graph, [outputs], simulate(graph, [sample]))
    held = (executor.read(port.view) for port in executor.plan.program.inputs)
    return all(map(np.array_equal, held, sample))


@pytest.mark.parametrize("optimize", ["balanced", "ram"])
@pytest.mark.parametrize("flag", ["keep_inputs", "external_io"])
@pytest.mark.parametrize("make", [awkward, stepless, streamed, random])
def test_inputs_survive_and_outputs_are_the_same(make, flag, optimize):
    graph, samples = drawn(make)
    assert inputs_survive(graph, samples[0], Settings(optimize=optimize, **{flag: True}))


def test_the_header_says_whether_inputs_survive():
    m = Maker()
    source = m.source((8,), DType.FLOAT32)
    graph = m.finish(layers.add(m, source, source))
    assert not inputs_survive(graph, m.inputs_for(graph)[0], Settings())
    for settings, words, arena_bytes in (
        (Settings(), "may overwrite its inputs", 32),
        (Settings(keep_inputs=True), "leaves its inputs as they were", 64),
        (EXTERNAL, "never written", 4),
    ):
        plan = compile_graph(graph, settings=settings)
        header = generate_library(plan, "net").files["net.h"]
        assert words in header
        assert ("overwrite" in header) == (settings == Settings())
        assert (plan.arena_bytes, len(plan.program.steps)) == (arena_bytes, 1)


@pytest.mark.parametrize("settings", [Settings(keep_inputs=True), EXTERNAL])
def test_an_input_that_steps_write_is_copied_first(settings):
    m = Maker()
    source = m.source((8,), DType.FLOAT32)
    program = lower(m.finish(layers.add(m, source, source)))
    in_place = program.steps[0].with_views(lambda _: program.inputs[0].view)
    arranged = arrange_ports(replace(program, outputs=program.inputs, body=(in_place,)), settings)
    copy, add = (step.kernel for step in arranged.steps)
    assert copy.input == arranged.inputs[0].view
    assert copy.output == add.output == arranged.outputs[0].view != copy.input


@pytest.mark.parametrize(
    ("make", "optimize"), [(awkward, "balanced"), (streamed, "balanced"), (streamed, "ram")]
)
@pytest.mark.parametrize("run", [run_on_host, run_on_emulator])
def test_c_on_external_buffers_matches_the_simulator(run, make, optimize):
    """The runner's buffers have just the stated sizes, and on the host ASan guards them."""
    graph, samples = drawn(make)
    settings = replace(EXTERNAL, optimize=optimize)
    assert_same(graph, run(graph, samples, settings), simulate(graph, samples))


def test_streams_reach_external_buffers():
    settings = replace(EXTERNAL, optimize="ram")
    program = compile_graph(drawn(streamed)[0], find_cpu("cortex-m4"), settings).program
    steps = [step for task in program.tasks if isinstance(task, Stream) for step in task.steps]
    assert {b for step in steps for b in step.buffers(Storage.EXTERNAL)} >= {*program.external[:2]}


def test_no_variant_reads_past_an_external_buffer(monkeypatch):
    graph, cpu = drawn(streamed)[0], find_cpu("cortex-m55")
    assert compile_graph(graph, cpu).program.steps[0].routine.over_read
    plan = compile_graph(graph, cpu, EXTERNAL)
    first = plan.program.steps[0].routine
    assert not first.over_read
    monkeypatch.setattr(type(first), "over_read", 1)
    with pytest.raises(PlanClashError, match="caller's buffer"):
        check_plan(plan)


def test_the_c_api_checks_the_callers_buffers(example, tmp_path):
    mcutool.generate(example, tmp_path, cpu="generic", name="net", settings=EXTERNAL)
    (tmp_path / "main.c").write_text(CALLER)
    command = [need_program("gcc"), *STRICT, *SANITIZED, "main.c", "net.c"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert subprocess.run([tmp_path / "a.out"]).returncode == 0


def test_the_flags_reach_the_commands(cli, example, tmp_path):
    assert cli("generate", example, "--cpu", "generic", "--keep-inputs", "-o", "c")[0] == 0
    assert "leaves its inputs" in (tmp_path / "c" / "digits.h").read_text()
    assert cli("generate", example, "--cpu", "generic", "--external-io", "-o", "c")[0] == 0
    assert "digits_bind_input" in (tmp_path / "c" / "digits.h").read_text()
