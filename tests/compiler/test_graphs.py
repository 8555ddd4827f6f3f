"""The three checks, and passes on against off, on random whole networks."""

import functools
from dataclasses import replace

import numpy as np
import pytest

from mcutool.compiler import prepare
from mcutool.graph import DType
from mcutool.ops.registry import operator_for
from tests.ops.test_operators import ORACLES
from tests.support.checks import assert_c_matches_simulator, assert_same, simulate
from tests.support.graphs import AS_WRITTEN, DTYPES, alone, random_chain, random_graph
from tests.support.maker import Maker
from tests.support.oracles import run_tflite_micro

SEEDS = range(12)
SEEDS_FOR_C = (2, 3)


@functools.cache
def draw(dtype, seed):
    m = Maker(dtype, seed)
    graph = (random_chain if seed % 4 == 3 else random_graph)(m, dtype)
    return graph, m.inputs_for(graph)


def all_values(graph, samples):
    """For each sample, the value of every input and of every layer's output."""
    exposed = replace(graph, outputs=(*graph.inputs, *(layer.output for layer in graph.layers)))
    results = simulate(exposed, samples, AS_WRITTEN)
    return [dict(zip(exposed.outputs, values, strict=True)) for values in results]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("dtype", [DType.FLOAT32, DType.INT8, DType.INT16])
def test_the_simulator_matches_tflite_micro(dtype, seed):
    graph, samples = draw(dtype, seed)
    assert_same(graph, simulate(graph, samples), run_tflite_micro(graph, samples))


@pytest.mark.parametrize("seed", SEEDS)
def test_each_layer_of_a_uint8_network_matches_its_reference(seed):
    """No other runtime takes such a network whole."""
    graph, samples = draw(DType.UINT8, seed)
    values = all_values(graph, samples)
    for layer in graph.layers:
        form = next(form for form in operator_for(layer).forms if form.matches(layer))
        part = alone(layer)
        inputs = [[each[tensor] for tensor in part.inputs] for each in values]
        actual = [[each[layer.output]] for each in values]
        assert_same(part, actual, ORACLES[form.reference](part, inputs), form.steps)


@pytest.mark.parametrize("seed", SEEDS_FOR_C)
@pytest.mark.parametrize("dtype", DTYPES)
def test_portable_and_tuned_c_match_the_simulator(dtype, seed):
    assert_c_matches_simulator(*draw(dtype, seed))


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
