from dataclasses import replace

import pytest

from mcutool.backend.compiler import compile_graph
from mcutool.ir.graph import DType, Layer, Tensor
from mcutool.ir.graph.options import AddOptions, Conv2DOptions, CustomOptions, MulOptions
from mcutool.support.errors import McutoolError
from mcutool.transforms.passes.parts import view
from mcutool.transforms.passes.pipeline import optional_passes, run_passes
from mcutool.transforms.passes.rewrite import Patch, rewrite
from mcutool.transforms.passes.transposes import delay_transpose
from mcutool.transforms.prepare import prepare
from tests.helpers import layers
from tests.helpers.graphs import AS_WRITTEN, TO_NCHW, TO_NHWC, transpose
from tests.helpers.maker import Maker


def test_dead_layers_go_and_inputs_stay():
    m = Maker()
    used, unused = m.source((4,), DType.FLOAT32), m.source((4,), DType.FLOAT32)
    layers.softmax(m, layers.add(m, used, unused))
    graph = prepare(m.finish(layers.softmax(m, used)))
    assert [layer.origins[0].number for layer in graph.layers] == [2]
    assert len(graph.inputs) == 2


def test_the_verifier_names_the_pass_at_fault():
    def drop_first(graph):
        return replace(graph, layers=graph.layers[1:])

    with pytest.raises(AssertionError, match="drop_first broke the graph"):
        run_passes(layers.small_network(Maker()), [drop_first])


def conv(m, source, **options):
    shape = 4, 1, 1, source.shape[3]
    return layers.weighted(m, "CONV_2D", source, shape, Conv2DOptions(**options))


def test_a_fused_layer_names_all_its_sources_and_keeps_the_output():
    m = Maker()
    x = m.source((1, 4, 4, 2), DType.FLOAT32)
    padded = m.layer("PAD", [x, m.ints([[0, 0], [1, 1], [1, 1], [0, 0]])])
    scaled = m.layer("MUL", [conv(m, padded), m.constant(2, DType.FLOAT32)], MulOptions())
    graph = m.finish(m.layer("RELU", [scaled]))
    (fused,) = run_passes(graph, optional_passes(graph, keeps_channels=False)).layers
    assert fused.origins == tuple(layer.origins[0] for layer in graph.layers)
    assert (fused.input(0), fused.outputs) == (x, graph.outputs)


def test_layers_with_effects_are_not_merged_dropped_or_reordered():
    m = Maker()
    x, state = m.source((4,), DType.FLOAT32), m.variable((4,), DType.FLOAT32)
    reads = [m.layer("ADD", [x, state], AddOptions()) for _ in range(2)]
    m.append(Layer("CUSTOM", (state,), (), CustomOptions(name="update")))
    graph = m.finish(*(m.layer("RELU", [read]) for read in reads))
    assert run_passes(graph, optional_passes(graph, keeps_channels=False)).layers == graph.layers


def malformed_pad(m, x):
    padded = Tensor("padded", x.dtype, (1, 6, 6, 2))
    m.append(Layer("PAD", (x, m.ints([1, 1, 1])), (padded,)))
    return conv(m, padded)


def malformed_transpose(m, x):
    result = Tensor("result", x.dtype, x.shape)
    m.append(Layer("TRANSPOSE", (transpose(m, x, TO_NCHW), m.ints([0, 2, 9, 1])), (result,)))
    return result


def malformed_conv(m, x):
    result = Tensor("result", x.dtype, x.shape)
    m.append(Layer("CONV_2D", (x,), (result,), Conv2DOptions()))
    return m.layer("RELU", [result])


@pytest.mark.parametrize("make", [malformed_pad, malformed_transpose, malformed_conv])
def test_a_refusal_is_the_same_with_and_without_passes(make):
    m = Maker()
    graph = m.finish(make(m, m.source((1, 4, 4, 2), DType.FLOAT32)))
    with pytest.raises(McutoolError) as without:
        compile_graph(graph, settings=AS_WRITTEN)
    with pytest.raises(McutoolError) as with_passes:
        compile_graph(graph)
    assert str(with_passes.value) == str(without.value)


def test_a_patch_that_would_be_refused_is_not_taken():
    def reshape_everything(layer, context):
        return Patch((view(layer.input(0), layer.output),))

    m = Maker()
    graph = m.finish(conv(m, m.source((1, 4, 4, 2), DType.FLOAT32)))
    assert rewrite(graph, [reshape_everything]).layers == graph.layers


def test_the_work_is_linear_in_the_number_of_layers():
    m, count, visits = Maker(), 2000, []
    x = transpose(m, m.source((1, 2, 3, 4), DType.FLOAT32), TO_NCHW)
    for _ in range(count):
        x = m.layer("NEG", [x])

    def counted(layer, context):
        visits.append(layer)
        return delay_transpose(layer, context, may_add=False)

    graph = rewrite(m.finish(transpose(m, x, TO_NHWC)), [counted])
    assert graph.layers[-3].operator == "NEG"
    assert len(visits) < 10 * count
