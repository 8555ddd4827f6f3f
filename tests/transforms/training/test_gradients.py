"""Gradients against float64 finite differences, and their C against the simulator."""

import numpy as np
import pytest

from mcutool.backend.compiler import compile_graph
from mcutool.frontend.model import graph_of
from mcutool.ir.graph import DType, Graph, Layer, Tensor
from mcutool.ir.graph.options import FullyConnectedOptions, Pool2DOptions, ReshapeOptions
from mcutool.ops.forms import choices
from mcutool.ops.registry import operators
from mcutool.options.settings import Settings
from mcutool.support.errors import UnsupportedError
from mcutool.transforms.prepare import prepare
from mcutool.transforms.training.gradients import backward
from mcutool.transforms.training.gradients.backward import RULES
from tests.helpers import layers
from tests.helpers.checks import assert_c_matches_simulator, simulate
from tests.helpers.float64 import run_in_float64
from tests.helpers.maker import SAMPLES, Maker
from tests.helpers.needs import need_corpus
from tests.ops.cases import add_case

FLOAT = DType.FLOAT32
STEP = 1e-7
TOLERANCE = 1e-5
"""Of a gradient's norm, or of 1 if that is larger."""
MANY_OPTIONS = "CONV_2D", "DEPTHWISE_CONV_2D", "GRU", "MAX_POOL_2D", "AVERAGE_POOL_2D"


class Deep(Maker):
    """Half its sources are made by a layer, so that their gradients are in the arena, not state."""

    def source(self, *arguments):
        tensor = super().source(*arguments)
        factors = self.constant(self.values(tensor.shape, FLOAT, 0.5, 1), FLOAT)
        return self.layer("MUL", [tensor, factors]) if self.flip() else tensor


def add_float_case(m, name):
    def is_float(form):
        slots = (*form.inputs, form.output)
        return all({FLOAT, DType.INT32} & {*choices(s)} for s in slots) and form.output is FLOAT

    return add_case(m, name, m.choice(*filter(is_float, operators()[name].forms)))


def leaves(graph):
    """The floats that a graph only reads, apart from the values that it pads with."""
    fillers = {layer.input(2) for layer in graph.layers if layer.operator == "PADV2"}
    fillers |= {t for layer in graph.layers if fillers & {*layer.outputs} for t in layer.operands}
    read = (t for t in graph.tensors() if t.is_constant or t in graph.inputs)
    return [tensor for tensor in read if tensor.dtype is FLOAT and tensor not in fillers]


def with_gradients(m, graph, wanted):
    """Takes a gradient for each output too, and gives the sums so far of those of `wanted`."""
    seeds = {tensor: Maker.source(m, tensor.shape, FLOAT) for tensor in graph.outputs}
    sums = {tensor: m.variable(tensor.shape, FLOAT) for tensor in wanted}
    reads = [
        Layer(
            "RESHAPE",
            (total,),
            (Tensor(of.name, FLOAT, of.shape),),
            ReshapeOptions(new_shape=of.shape),
        )
        for of, total in sums.items()
    ]
    steps = *graph.layers, *backward(graph.layers, seeds, sums), *reads
    return Graph("main", (*graph.inputs, *seeds.values()), tuple(r.output for r in reads), steps)


def assert_matches_finite_differences(m, graph, wanted, settings):
    """Along a random direction for each tensor, in which any wrong element shows."""
    trained = with_gradients(m, graph, wanted)
    samples = m.inputs_for(trained)

    def loss(tensor, change):
        total = 0
        for sample in samples:
            given = {t: np.float64(v) for t, v in zip(graph.inputs, sample, strict=False)}
            given[tensor] = given.get(tensor, tensor.data) + change
            pairs = zip(run_in_float64(graph, given), sample[len(graph.inputs) :], strict=True)
            total += sum(np.sum(output * seed) for output, seed in pairs)
        return total

    for tensor, gradient in zip(wanted, simulate(trained, samples, settings)[-1], strict=True):
        direction = m.random.normal(size=tensor.shape)
        expected = (loss(tensor, STEP * direction) - loss(tensor, -STEP * direction)) / (2 * STEP)
        slack = TOLERANCE * max(float(np.linalg.norm(gradient)), 1)
        assert np.sum(gradient * direction) == pytest.approx(expected, abs=slack), graph.layers


def some(m, tensors):
    return [tensor for tensor in tensors if m.integer(0, 3)] or tensors


@pytest.mark.parametrize("name", RULES)
def test_a_gradient_matches_finite_differences(name):
    for seed in range(24 if name in MANY_OPTIONS else 8):
        m = Deep(name, seed)
        graph = m.finish(*add_float_case(m, name))
        assert_matches_finite_differences(m, graph, some(m, leaves(graph)), Settings(passes=False))


@pytest.mark.parametrize("optimize", ["speed", "ram"])
def test_gradients_add_up_where_a_network_branches(optimize):
    m = Maker(optimize)
    graph = layers.small_network(m, FLOAT)
    assert_matches_finite_differences(m, graph, leaves(graph), Settings(optimize=optimize))


def test_a_tensor_that_one_layer_reads_twice_gets_both_gradients():
    m = Maker()
    hidden = m.layer("TANH", [m.source((2, 3), FLOAT)])
    graph = m.finish(m.layer("MUL", [hidden, hidden]), m.layer("ADD", [hidden, hidden]), hidden)
    assert_matches_finite_differences(m, graph, leaves(graph), Settings())


def test_the_c_of_every_gradient_matches_the_simulator():
    m = Deep()
    names = *RULES, *MANY_OPTIONS * 5, *["GELU"] * 3
    graph = m.finish(*(output for name in names for output in add_float_case(m, name)))
    trained = with_gradients(m, graph, some(m, leaves(graph)))
    assert_c_matches_simulator(trained, m.inputs_for(trained), Settings(passes=False))


@pytest.mark.parametrize(
    "name", ["one-examples/stick_gru_small30", "training/numbers_classification"]
)
def test_the_gradients_of_a_real_model_match_finite_differences(name):
    m, graph = Maker(name), prepare(graph_of(need_corpus() / f"{name}.circle"))
    m.samples = {t: m.values((SAMPLES, *t.shape), FLOAT, 0, 1) for t in graph.inputs}
    assert_matches_finite_differences(m, graph, leaves(graph), Settings())


def test_a_tied_maximum_gives_its_gradient_to_the_first():
    m = Maker()
    source = m.source((1, 2, 2, 1), FLOAT)
    options = Pool2DOptions(filter_height=2, filter_width=2, stride_h=2, stride_w=2)
    trained = with_gradients(m, m.finish(m.layer("MAX_POOL_2D", [source], options)), [source])
    ((gradient,),) = simulate(
        trained,
        [[np.float32([0, 7, 7, 7]).reshape(source.shape), np.full((1, 1, 1, 1), 3, np.float32)]],
    )
    assert gradient.ravel().tolist() == [0, 3, 0, 0]


def test_the_gradient_of_weights_takes_no_room_in_the_arena():
    m = Maker()
    source = m.source((1, 64), FLOAT)
    weights = m.constant(np.ones((64, 64)), FLOAT)
    output = m.layer("FULLY_CONNECTED", [source, weights], FullyConnectedOptions())
    seed, graph = m.source(output.shape, FLOAT), m.finish(output)
    steps = backward(graph.layers, {output: seed}, {weights: m.variable(weights.shape, FLOAT)})
    assert [layer.operator for layer in steps] == ["CONV_GRADIENT"]
    plan = compile_graph(Graph("main", (source, seed), (output,), graph.layers + steps))
    assert plan.arena_bytes <= 3 * source.nbytes


def test_only_layers_on_the_way_to_a_weight_are_refused_and_all_by_name():
    m = Maker()
    frozen = m.layer("SIN", [m.source((1, 4), FLOAT)], name="frozen")
    weights = m.constant(np.ones((3, 4)), FLOAT)
    dense = m.layer("FULLY_CONNECTED", [frozen, weights])
    output = m.layer("ROUND", [m.layer("RELU", [m.layer("FLOOR", [dense], name="a")])], name="b")
    graph = m.finish(output, m.layer("COS", [dense], name="unused"))
    with pytest.raises(UnsupportedError) as refusal:
        backward(graph.layers, {output: output}, {weights: m.variable(weights.shape, FLOAT)})
    assert refusal.value.cause.splitlines()[1:] == [
        "  layer 2 (FLOOR 'a'): this operator has no gradient",
        "  layer 4 (ROUND 'b'): this operator has no gradient",
    ]
