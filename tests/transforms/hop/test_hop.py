"""A model that takes a few frames a call gives the whole window's answer at every step."""

from dataclasses import replace

import numpy as np
import pytest

import mcutool
from mcutool import Quantized
from tests.transforms.hop.random_series import check

HOP = mcutool.Settings(hop=1)


@pytest.mark.parametrize("seed", range(40))
def test_random_graphs_with_random_hops(seed):
    check(seed, on="sim")


@pytest.mark.parametrize("seed", range(40, 46))
def test_their_c_on_the_emulator(seed):
    check(seed, on="emulator", board="nrf52840")


def widening(channels_first=False):
    """Keeping its frames takes much more RAM than its window does."""
    weights, dtype = np.random.default_rng(0).standard_normal, Quantized(0.1, -5)
    b = mcutool.ModelBuilder("wide", layout="NCHW" if channels_first else "NHWC")
    x = b.input((1, 2, 1, 80) if channels_first else (1, 80, 1, 2), dtype=dtype)
    for depth in (2, 32, 32):
        filters = weights((32, 3, 1, depth)) / np.sqrt(3 * depth)
        filters = filters.swapaxes(1, 2) if channels_first else filters
        x = b.conv2d(x, filters, filter_layout="OHWI", bias=weights(32), dtype=dtype)
    return b.finish(b.mean(x, (2, 3) if channels_first else (1, 2)))


def test_a_hop_saves_most_of_the_work_and_passes_the_layer_by_layer_test():
    whole, hopped = (
        mcutool.profile(widening(), board="nrf52", on="emulator", settings=each).cycles
        for each in (mcutool.Settings(), HOP)
    )
    assert hopped * 15 < whole
    assert mcutool.test(widening(), board="nrf52", on="emulator", settings=HOP).passed


def test_it_obeys_the_goal_and_the_budget():
    def ram(**options):
        compiled = mcutool.compile(widening(), cpu="cortex-m4", settings=replace(HOP, **options))
        return compiled.arena_bytes + compiled.state_bytes

    fastest, least = ram(), ram(optimize="ram")
    assert least < fastest / 2
    assert ram(ram_budget=fastest - 100) <= fastest - 100


@pytest.mark.parametrize("state", ["keep", "reset"])
def test_a_reset_gives_a_window_of_real_zeros_and_nothing_else_does(state):
    settings = mcutool.Settings(hop=2, time_axis=3, state=state)
    simulator = mcutool.Simulator(widening(channels_first=True), settings=settings)
    window, frames = np.full((1, 2, 1, 80), -5, np.int8), np.full((1, 2, 1, 2), 90, np.int8)
    expected = []
    for _ in range(3):
        window = np.concatenate([window[..., 2:], frames], axis=3)
        expected.append(mcutool.run(widening(channels_first=True), window))
    assert not np.array_equal(expected[0], expected[2])
    for _ in range(2):
        np.testing.assert_array_equal([simulator.invoke(frames) for _ in expected], expected)
        simulator.reset()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hop": 81}, "no 81 frames"),
        ({"hop": 1, "time_axis": 4}, "--time-axis 1"),
        ({"hop": 0}, "1 or more"),
        ({"time_axis": 1}, "Add --hop"),
    ],
)
def test_a_hop_that_cannot_be_is_explained(options, message):
    with pytest.raises(mcutool.UsageError, match=message):
        mcutool.compile(widening(), cpu="generic", settings=mcutool.Settings(**options))


def test_channels_slide_only_if_they_are_named_as_time():
    b = mcutool.ModelBuilder("spectra", layout="NCHW")
    model = b.finish(b.conv2d(b.input((1, 6, 1, 9)), np.ones((2, 6, 1, 3)), filter_layout="OIHW"))
    with pytest.raises(mcutool.UsageError, match="--channels-last"):
        mcutool.compile(model, cpu="generic", settings=HOP)
    for axis, shape in (1, (1, 1, 1, 9)), (3, (1, 6, 1, 1)):
        compiled = mcutool.compile(model, cpu="generic", settings=replace(HOP, time_axis=axis))
        assert compiled.inputs[0].shape == shape
