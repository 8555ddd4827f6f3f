"""Compares the simulator with the reference for a whole network."""

from dataclasses import replace

from mcutool.ir.graph import DType
from mcutool.ops.registry import operator_for
from tests.helpers.checks import assert_same, simulate
from tests.helpers.graphs import AS_WRITTEN, alone
from tests.helpers.oracles import run_tflite_micro
from tests.ops.test_operators import ORACLES


def assert_matches_reference(graph, samples, actual):
    if graph.inputs[0].dtype is not DType.UINT8:
        assert_same(graph, actual, run_tflite_micro(graph, samples))
        return
    # No other runtime takes a uint8 network whole, so each layer meets its own reference.
    values = _all_values(graph, samples)
    assert_same(graph, actual, [[each[tensor] for tensor in graph.outputs] for each in values])
    for layer in graph.layers:
        form = next(form for form in operator_for(layer).forms if form.matches(layer))
        part = alone(layer)
        inputs = [[each[tensor] for tensor in part.inputs] for each in values]
        made = [[each[layer.output]] for each in values]
        assert_same(part, made, ORACLES[form.reference](part, inputs), form.steps)


def _all_values(graph, samples):
    """For each sample, the value of every input and of every layer's output."""
    exposed = replace(graph, outputs=(*graph.inputs, *(layer.output for layer in graph.layers)))
    results = simulate(exposed, samples, AS_WRITTEN)
    return [dict(zip(exposed.outputs, values, strict=True)) for values in results]
