"""The three checks, and passes on against off, on random whole networks."""

import functools
from collections import Counter

import numpy as np
import pytest

from mcutool.ir.graph import DType
from mcutool.transforms.prepare import prepare
from tests.campaign import BATCH, run_batch
from tests.helpers.checks import assert_same, simulate
from tests.helpers.graphs import AS_WRITTEN, DTYPES, random_chain, random_graph
from tests.helpers.maker import Maker
from tests.helpers.references import assert_matches_reference

SEEDS = range(12)


@functools.cache
def draw(dtype, seed):
    m = Maker(dtype, seed)
    graph = (random_chain if seed % 4 == 3 else random_graph)(m, dtype)
    return graph, m.inputs_for(graph)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("dtype", DTYPES)
def test_the_simulator_matches_the_reference(dtype, seed):
    graph, samples = draw(dtype, seed)
    assert_matches_reference(graph, samples, simulate(graph, samples))


@pytest.mark.parametrize("batch", [0, 1, 9])
def test_a_batch_of_the_campaign_passes_all_three_checks(batch):
    tally = Counter()
    assert run_batch(range(batch * BATCH, batch * BATCH + 16), True, tally) == []
    assert tally["emulated"] >= 8


@pytest.mark.parametrize("dtype", DTYPES)
def test_passes_remove_layers_and_change_no_output(dtype):
    removed = 0
    for graph, samples in (draw(dtype, seed) for seed in SEEDS):
        assert_same(graph, simulate(graph, samples), simulate(graph, samples, AS_WRITTEN))
        removed += len(graph.layers) - len(prepare(graph).layers)
    assert removed >= len(SEEDS)


@pytest.mark.parametrize("dtype", [DType.INT8, DType.UINT8, DType.INT16])
def test_the_outputs_depend_on_the_input_and_do_not_saturate(dtype):
    """Otherwise the comparisons above would prove little."""
    varying, saturated = [], []
    for graph, samples in (draw(dtype, seed) for seed in SEEDS):
        for outputs in zip(*simulate(graph, samples), strict=True):
            varying.append(np.mean(outputs[0] != outputs[1]))
            saturated.append(np.mean(np.array(outputs) == dtype.limits[1]))
    assert np.median(varying) > 0.5
    assert np.mean(saturated) < 0.02
