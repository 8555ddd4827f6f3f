"""An inference in slices gives the same outputs, and no slice is longer than was asked."""

import subprocess

import pytest

import mcutool
from mcutool import Settings
from mcutool.backend.compiler import compile_graph
from mcutool.backend.schedule.slices import longest_call
from mcutool.ir.graph import DType
from mcutool.ir.program.stream import MOST_TICKS, Stream
from mcutool.sim.executor import Executor
from mcutool.support.resources import FIRMWARE
from mcutool.targets.cpu import find_cpu
from tests.codegen.test_updatable import network
from tests.helpers.checks import SANITIZED, STRICT, assert_same, simulate
from tests.helpers.graphs import random_graph
from tests.helpers.maker import Maker
from tests.helpers.needs import need_corpus, need_program


@pytest.mark.parametrize("seed", range(18))
def test_random_graphs_are_cut_or_refused_by_name(seed):
    m, cpu = Maker("slices", seed), find_cpu("cortex-m4")
    graph = random_graph(m, (DType.INT8, DType.FLOAT32, DType.INT16)[seed % 3], 2)
    most = longest_call(compile_graph(graph, cpu).program, cpu)[0] * 2 // 3
    settings = Settings(max_slice=most, optimize=("balanced", "ram")[seed % 2])
    try:
        plan = compile_graph(graph, cpu, settings)
    except mcutool.UsageError as error:
        settings = Settings(max_slice=int(error.remedy.split()[3].rstrip(",")))
        plan = compile_graph(graph, cpu, settings)
    assert longest_call(plan.program, cpu)[0] <= settings.max_slice
    samples = m.inputs_for(graph)
    assert_same(graph, list(map(Executor(plan).invoke, samples)), simulate(graph, samples))


def test_a_layer_is_not_cut_into_more_slices_than_the_c_can_count():
    """Chunks are equal, so a prime count of elements goes one at a time."""
    header = (FIRMWARE / "runtime" / "interpreter.h").read_text()
    assert f"#define MCU_TICK_BITS {MOST_TICKS.bit_length() - 1}\n" in header

    def ticks(elements, most=20_000):
        m = Maker()
        graph = m.finish(m.layer("NEG", [m.input((1, elements))]))
        (task,) = compile_graph(graph, settings=Settings(max_slice=most)).program.tasks
        return task.ticks if isinstance(task, Stream) else 1

    assert ticks(2039) == 2039
    with pytest.raises(mcutool.UsageError, match=r"NEG.*cannot be cut") as refusal:
        ticks(2053)
    assert ticks(2053, int(refusal.value.remedy.split()[3].rstrip(","))) == 1


def profiles(model, most):
    place = {"board": "nrf52", "on": "emulator"}
    return (mcutool.profile(model, settings=Settings(max_slice=n), **place) for n in (None, most))


def test_the_counted_slices_are_within_the_limit():
    whole, sliced = profiles(network(), 40_000)
    assert sliced.longest_slice_cycles <= 40_000 < whole.longest_slice_cycles / 2
    assert [(each.resource, each.is_met) for each in sliced.limits] == [("slice", True)]
    assert mcutool.test(
        network(), board="nrf52", on="emulator", settings=Settings(max_slice=40_000)
    )


def test_image_classification_pays_little_for_slices_of_six_milliseconds():
    whole, sliced = profiles(need_corpus() / "mlperf" / "ic.circle", 400_000)
    assert sliced.longest_slice_cycles <= 400_000
    assert sliced.cycles <= 1.05 * whole.cycles


CALLER = r"""
#include <string.h>
#include "net.h"
#define CHECK(condition) do { if (!(condition)) return __LINE__; } while (0)

static net_t whole, sliced;
static NET_ALIGNED uint8_t arena[NET_ARENA_BYTES], other[NET_ARENA_BYTES];
static const char *const names[NET_STEP_COUNT + 1] = NET_STEP_NAMES;

static void fill(net_t *model, int seed)
{
    uint8_t *const input = net_input(model, 0);
    for (int i = 0; i < NET_INPUT_0_BYTES; i++) input[i] = (uint8_t)(i * seed);
}

static int agree(int seed)
{
    int status, slices = 1;

    fill(&whole, seed), fill(&sliced, seed);
    while ((status = net_invoke_slice(&sliced)) == NET_STATUS_UNFINISHED) {
        slices += net_next_step(&sliced) < NET_STEP_COUNT;
    }
    return status == 0 && slices > 12 && net_next_step(&sliced) == 0 && net_invoke(&whole) == 0 &&
           !memcmp(net_output(&whole, 0), net_output(&sliced, 0), NET_OUTPUT_0_BYTES);
}

int main(void)
{
    CHECK(net_invoke_slice(&sliced) == NET_STATUS_BAD_ARENA);
    CHECK(!net_init(&whole, arena, sizeof arena) && !net_init(&sliced, other, sizeof other));
    CHECK(strstr(names[0], "CONV_2D 'first'") && !*names[NET_STEP_COUNT]);
    for (int seed = 1; seed < 6; seed++) {
        net_cancel(&sliced); /* With nothing under way, it keeps the state. */
        CHECK(agree(seed));
    }
    for (int begun = 1; begun < 12; begun++) {
        for (int i = 0; i < begun; i++) CHECK(net_invoke_slice(&sliced) == NET_STATUS_UNFINISHED);
        net_cancel(&sliced), net_reset(&whole);
        CHECK(agree(7) && agree(8));
    }
    return 0;
}
"""


@pytest.mark.parametrize(
    "options", [{}, {"hop": 2}, {"optimize": "ram", "updatable": True}], ids=str
)
def test_the_caller_can_go_on_later_or_give_up(tmp_path, options):
    settings = Settings(max_slice=150_000, **options)
    mcutool.generate(network(), tmp_path, cpu="generic", settings=settings)
    (tmp_path / "main.c").write_text(CALLER)
    command = [need_program("gcc"), *STRICT, *SANITIZED, "main.c", "net.c", "-o", "caller"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert subprocess.run([tmp_path / "caller"], check=False).returncode == 0
