"""Networks with filters and inputs zeroed at random, with the pass on against off."""

from dataclasses import replace

import numpy as np
import pytest

from mcutool.ir.graph import DType
from mcutool.ir.graph.options import Conv2DOptions, Padding, ReducerOptions
from mcutool.ops.registry import operator_for
from mcutool.transforms.passes.parts import with_input
from mcutool.transforms.prepare import prepare
from tests.helpers import layers
from tests.helpers.checks import assert_same, simulate
from tests.helpers.graphs import AS_WRITTEN, random_graph
from tests.helpers.maker import Maker


def with_dead_weights(m, graph):
    def damaged(layer):
        if layer.operator not in ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"):
            return layer
        weights = layer.input(1).data.copy()
        if len(weights) > 1:
            weights[m.random.random(len(weights)) < 0.5] = 0
        weights[..., m.random.random(weights.shape[-1]) < 0.15] = 0
        return with_input(layer, 1, layer.input(1).with_values(weights))

    return replace(graph, layers=tuple(map(damaged, graph.layers)))


def conv(m, x, channels):
    taps, padding = m.choice(1, 1, 2), m.choice(*Padding)
    taps = min(taps, *x.shape[1:3])
    options = Conv2DOptions(padding=padding, activation=m.activation())
    return layers.weighted(m, "CONV_2D", x, (channels, taps, taps, x.shape[3]), options)


def stack(m, dtype):
    x = m.source((m.integer(1, 2), 9, 9, 3), dtype)
    for _ in range(3):
        x = conv(m, x, m.choice(5, 7, 16))
        x = m.choice(lambda m, x: x, layers.depthwise, lambda m, x: m.layer("RELU", [x]))(m, x)
    branch = conv(m, x, 3)
    mean = m.layer("MEAN", [x, m.ints([1, 2])], ReducerOptions())
    flat = m.layer("RESHAPE", [x, m.ints([x.shape[0], -1])])
    heads = (layers.weighted(m, "FULLY_CONNECTED", t, (3, t.shape[1]), None) for t in (mean, flat))
    return m.finish(branch, *heads)


def macs(graph):
    return sum(operator_for(layer).macs(layer) for layer in graph.layers)


@pytest.mark.parametrize("dtype", [DType.INT8, DType.INT16])
@pytest.mark.parametrize(("draw", "least_saving"), [(stack, 0.2), (random_graph, 0.01)])
def test_dead_channels_go_and_no_output_changes(dtype, draw, least_saving):
    kept = []
    for seed in range(15):
        m = Maker(dtype, seed)
        graph = with_dead_weights(m, draw(m, dtype))
        samples = m.inputs_for(graph)
        assert_same(graph, simulate(graph, samples), simulate(graph, samples, AS_WRITTEN))
        kept.append(macs(prepare(graph)) / macs(prepare(graph, AS_WRITTEN)))
    assert np.mean(kept) < 1 - least_saving
