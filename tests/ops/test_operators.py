"""The three checks, on random layers of every form of every operator."""

import numpy as np
import pytest

from mcutool.ir.graph import DType
from mcutool.ops.forms import Reference
from mcutool.ops.registry import operators
from mcutool.options.settings import Settings
from tests.helpers.checks import assert_c_matches_simulator, assert_same, simulate
from tests.helpers.maker import Maker
from tests.helpers.needs import EFFORT
from tests.helpers.oracles import run_litert, run_tflite_micro
from tests.ops.cases import add_case, apply_formula

LAYERS_PER_REFERENCE = 15 * EFFORT
LAYERS_PER_IMAGE = 8 * EFFORT
PUBLIC = {name: operator for name, operator in operators().items() if not operator.internal}
AS_WRITTEN = Settings(passes=False)


def run_formula(graph, samples):
    (layer,) = graph.layers

    def stored(tensor):
        if tensor is not None and tensor.dtype is DType.INT4:
            return tensor.values()
        return tensor and tensor.data

    given = (dict(zip(graph.inputs, sample, strict=True)) for sample in samples)
    inputs = ([values.get(tensor, stored(tensor)) for tensor in layer.inputs] for values in given)
    return [[np.asarray(output) for output in apply_formula(layer, each)] for each in inputs]


ORACLES = {
    Reference.TFLM: run_tflite_micro,
    Reference.LITERT: run_litert,
    Reference.FORMULA: run_formula,
}


@pytest.mark.parametrize(
    ("name", "form"),
    [(name, form) for name, operator in PUBLIC.items() for form in operator.forms],
    ids=str,
)
def test_the_simulator_matches_the_reference(name, form):
    for seed in range(LAYERS_PER_REFERENCE):
        m = Maker(name, str(form), seed)
        graph = m.finish(*add_case(m, name, form))
        layers = (layer for each in graph.walk() for layer in each.layers)
        assert any(layer.kind == name and form.matches(layer) for layer in layers)
        samples = m.inputs_for(graph)
        expected = ORACLES[form.reference](graph, samples)
        assert_same(graph, simulate(graph, samples, AS_WRITTEN), expected, form.steps)


@pytest.mark.parametrize("name", PUBLIC)
def test_portable_and_tuned_c_match_the_simulator(name):
    m, forms = Maker(name), PUBLIC[name].forms
    chosen = (forms[i % len(forms)] for i in range(max(LAYERS_PER_IMAGE, 2 * EFFORT * len(forms))))
    graph = m.finish(*(output for form in chosen for output in add_case(m, name, form)))
    assert_c_matches_simulator(graph, m.inputs_for(graph), AS_WRITTEN)
