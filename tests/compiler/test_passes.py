from dataclasses import replace

import pytest

from mcutool.graph import DType
from mcutool.passes.pipeline import run_passes
from tests.support import layers
from tests.support.maker import Maker


def test_dead_layers_go_and_inputs_stay():
    m = Maker()
    used, unused = m.source((4,), DType.FLOAT32), m.source((4,), DType.FLOAT32)
    layers.softmax(m, layers.add(m, used, unused))
    graph = run_passes(m.finish(layers.softmax(m, used)))
    assert [layer.origins[0].number for layer in graph.layers] == [2]
    assert len(graph.inputs) == 2


def test_the_verifier_names_the_pass_at_fault():
    def drop_first(graph):
        return replace(graph, layers=graph.layers[1:])

    with pytest.raises(AssertionError, match="drop_first broke the graph"):
        run_passes(layers.small_network(Maker()), [drop_first])
