"""A model that asks for its input by rows gives the same answers, in less RAM."""

import subprocess

import numpy as np
import pytest

import mcutool
from mcutool import Quantized, Settings
from mcutool.ir.graph import DType
from tests.helpers.checks import (
    SANITIZED,
    STRICT,
    assert_c_matches_simulator,
    assert_same,
    simulate,
)
from tests.helpers.graphs import random_chain, random_graph
from tests.helpers.maker import Maker
from tests.helpers.needs import need_program

BY_ROWS = Settings(row_input=True)


def camera():
    weights, dtype = np.random.default_rng(0).standard_normal, Quantized(0.05, -3)
    b = mcutool.ModelBuilder("camera")
    x = b.input((1, 61, 64, 3), dtype=dtype)
    for depth in (3, 4):
        x = b.conv2d(x, weights((4, 3, 3, depth)) / 5, filter_layout="OHWI", stride=2, dtype=dtype)
    return b.finish(x)


@pytest.mark.parametrize("seed", range(24))
def test_random_graphs_give_the_same_answers(seed):
    m, dtype = Maker("rows", seed), (DType.INT8, DType.FLOAT32, DType.INT16)[seed % 3]
    graph = random_graph(m, dtype, 2) if seed % 2 else random_chain(m, dtype)
    samples, settings = m.inputs_for(graph), Settings(row_input=True, optimize="ram")
    assert_same(graph, simulate(graph, samples, settings), simulate(graph, samples))
    if seed < 3:
        assert_c_matches_simulator(graph, samples, settings)


def test_the_frame_leaves_ram_and_every_layer_is_still_checked():
    whole, by_rows = (
        mcutool.profile(camera(), board="nrf52", on="emulator", settings=each).ram_bytes
        for each in (Settings(), BY_ROWS)
    )
    assert by_rows < whole * 0.6
    verdict = mcutool.test(camera(), board="nrf52", on="emulator", settings=BY_ROWS)
    assert verdict.passed
    assert not verdict.hidden_layers


CALLER = r"""
#include <string.h>
#include "camera.h"
#define CHECK(condition) do { if (!(condition)) return __LINE__; } while (0)

static int next, fails_at;

static int read_rows(void *user, int first_row, int row_count, void *rows)
{
    if (user != &next || first_row != next || row_count > CAMERA_INPUT_0_ROWS_AT_ONCE) return 99;
    memset(rows, first_row, (size_t)row_count * CAMERA_INPUT_0_ROW_BYTES);
    next += row_count;
    return next > fails_at ? 7 : 0;
}

int main(void)
{
    static camera_t model;
    static CAMERA_ALIGNED uint8_t arena[CAMERA_ARENA_BYTES];

    CHECK(CAMERA_INPUT_0_ROWS == 61 && CAMERA_INPUT_0_ROWS_AT_ONCE <= 8);
    CHECK(camera_init(&model, arena, sizeof arena) == 0 && camera_input(&model, 0) == NULL);
    CHECK(camera_invoke(&model) == CAMERA_STATUS_BAD_BUFFER);
    camera_bind_rows(&model, read_rows, &next);
    fails_at = 30;
    CHECK(camera_invoke(&model) == CAMERA_STATUS_USER_FUNCTION + 7);
    next = 0, fails_at = 61;
    CHECK(camera_invoke(&model) == 0 && next == 61);
    return 0;
}
"""


def test_each_row_is_asked_for_once_in_order_and_a_failure_ends_the_inference(tmp_path):
    mcutool.generate(camera(), tmp_path, cpu="generic", settings=BY_ROWS)
    (tmp_path / "main.c").write_text(CALLER)
    command = [need_program("gcc"), *STRICT, *SANITIZED, "main.c", "camera.c", "-o", "caller"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert subprocess.run([tmp_path / "caller"], check=False).returncode == 0


def test_planes_are_not_taken_for_rows():
    b = mcutool.ModelBuilder("planes", layout="NCHW")
    model = b.finish(b.max_pool2d(b.input((1, 3, 16, 16)), 2))
    with pytest.raises(mcutool.UsageError, match="--channels-last"):
        mcutool.compile(model, cpu="generic", settings=BY_ROWS)


@pytest.mark.parametrize("other", ["hop", "keep_inputs", "external_io"])
def test_options_that_need_the_whole_input_are_refused(other):
    with pytest.raises(mcutool.UsageError, match=other.replace("_", "-")):
        Settings(row_input=True, **{other: 1})


def test_a_batch_of_grey_images_is_not_taken_for_planes_of_colour():
    b = mcutool.ModelBuilder("grey")
    model = b.finish(b.activation(b.input((2, 12, 11, 1)), "relu"))
    images = np.random.default_rng(0).standard_normal((2, 12, 11, 1), np.float32)
    np.testing.assert_array_equal(mcutool.run(model, images, settings=BY_ROWS)[0], images.clip(0))
