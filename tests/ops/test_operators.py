"""The three checks, on random layers of every form of every operator."""

import pytest

from mcutool.ops.registry import operators
from tests.ops.cases import case_for
from tests.support.checks import assert_c_matches_simulator, assert_same, simulate
from tests.support.maker import Maker
from tests.support.oracles import run_tflite_micro

LAYERS_PER_REFERENCE = 60
LAYERS_PER_IMAGE = 24


@pytest.mark.parametrize(
    ("name", "form"),
    [(name, form) for name, operator in operators().items() for form in operator.forms],
    ids=str,
)
def test_the_simulator_matches_the_reference(name, form):
    for seed in range(LAYERS_PER_REFERENCE):
        m = Maker(name, str(form), seed)
        graph = m.finish(case_for(name)(m, name, form))
        assert form.matches(graph.layers[-1])
        samples = m.inputs_for(graph)
        assert_same(graph, simulate(graph, samples), run_tflite_micro(graph, samples))


@pytest.mark.parametrize("name", operators())
def test_portable_and_tuned_c_match_the_simulator(name):
    m, forms = Maker(name), operators()[name].forms
    count = max(LAYERS_PER_IMAGE, 3 * len(forms))
    graph = m.finish(*(case_for(name)(m, name, forms[i % len(forms)]) for i in range(count)))
    assert_c_matches_simulator(graph, m.inputs_for(graph))
