"""Parts give the whole model's bits, or the split is refused."""

from dataclasses import replace

import numpy as np
import pytest

import mcutool
from mcutool import Settings, UsageError
from mcutool.ir.graph import DType, Layer, Quantization, Tensor
from mcutool.ir.graph.control import CallOnceOptions
from mcutool.ir.graph.options import (
    Conv2DOptions,
    CustomOptions,
    FullyConnectedOptions,
    MulOptions,
    Padding,
    Pool2DOptions,
    ReducerOptions,
)
from tests.helpers import flow, layers
from tests.helpers.chains import bits, run_chain, run_whole
from tests.helpers.graphs import AS_WRITTEN, DTYPES, random_graph
from tests.helpers.maker import Maker, save
from tests.helpers.needs import need_corpus

F32, I32 = DType.FLOAT32, DType.INT32
UNIT_STRIDES = {"stride_h": 1, "stride_w": 1}


def finished(m, *outputs):
    graph = m.finish(*outputs)
    return graph, m.inputs_for(graph)


def operators(path):
    return [layer.operator for layer in mcutool.inspect(path).layers]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("dtype", DTYPES)
def test_random_graphs_split_at_random_layers(split, dtype, seed):
    m = Maker("split", dtype, seed)
    graph = random_graph(m, dtype, blocks=3)
    cuts = sorted({m.integer(0, len(graph.layers) - 2) for _ in range(3)})
    settings = AS_WRITTEN if dtype.is_float else Settings()
    result = split(graph, m.inputs_for(graph)[:2], settings, at=cuts)
    assert [part.layers[-1] for part in result.parts] == [*cuts, len(graph.layers) - 1]


def test_mlperf_ic_chains_to_its_recorded_outputs(cli, tmp_path):
    model = need_corpus() / "mlperf" / "ic.circle"
    assert cli("split", model, "--at", 1, "--at", 7, "-o", "parts")[0] == 0
    files = sorted((tmp_path / "parts").glob("*.circle"))
    assert [len(mcutool.load(file).inputs) for file in files] == [1, 2, 1]
    weights = sum(mcutool.inspect(file).weight_bytes for file in files)
    assert weights == mcutool.inspect(model).weight_bytes
    recorded = np.load(model.with_suffix(".npz"))
    chained = run_chain(tmp_path / "parts", zip(recorded["in0"]))
    np.testing.assert_array_equal([output for (output,) in chained], recorded["out0"])


def test_each_tensor_goes_straight_to_the_parts_that_read_it(split):
    m = Maker()
    early, late, unread = (m.source((4,), F32) for _ in range(3))
    a = m.layer("ABS", [early], name="a")
    b = m.layer("NEG", [a], name="b")
    m.layer("SQUARE", [a], name="dead")
    c = m.layer("MUL", [b, late], name="c")
    d = m.layer("ADD", [c, a], name="d")
    fixed = m.constant([1, 2], I32, name="fixed")
    result = split(*finished(m, d, b, unread, fixed, d), at=["b", "c"])
    assert [(part.inputs, part.outputs, part.crossing_bytes) for part in result.parts] == [
        (("input_0",), ("b", "a"), 32),
        (("input_1", "b"), ("c",), 16),
        (("c", "a"), ("d", "fixed"), 0),
    ]


@pytest.mark.parametrize("name", ["same", ""])
def test_tensors_that_join_parts_get_names_of_their_own(split, name):
    m = Maker()
    values = [m.source((4,), F32)]
    for operator in ("ABS", "NEG", "SQUARE"):
        values.append(Tensor(name, F32, (4,)))
        m.append(Layer(operator, (values[-2],), (values[-1],)))
    result = split(*finished(m, m.layer("SUB", values[1::2], name="same#2")), at=[0, 1, 2])
    assert len({name for part in result.parts for name in part.outputs}) == 4
    assert result.outputs == ("same#2",)


def test_weights_go_to_each_part_that_reads_them_and_never_cross(split, tmp_path):
    m = Maker()
    small = m.constant(m.values((16, 16), DType.FLOAT16), DType.FLOAT16)
    weights = m.layer("DEQUANTIZE", [small], dtype=F32)
    x = m.layer("ABS", [m.source((1, 16), F32)])
    for _ in range(2):
        x = m.layer("FULLY_CONNECTED", [x, weights], FullyConnectedOptions())
    result = split(*finished(m, x), at=[1, 2])
    assert [part.crossing_bytes for part in result.parts] == [64, 64, 0]
    stored = [mcutool.inspect(tmp_path / "parts" / p.file).weight_bytes for p in result.parts]
    assert stored == [0, 512, 512]
    with pytest.raises(UsageError, match=r"ends with layer 0 .* would give nothing"):
        split(*finished(m, x), at=0)


def batch_norm(m):
    source = m.source((1, 32), F32)
    dense = layers.weighted(m, "FULLY_CONNECTED", source, (32, 32), FullyConnectedOptions())
    return m.layer("MUL", [dense, m.constant(m.values((32,), F32), F32)], MulOptions())


def test_a_float_part_of_a_quantised_model_rounds_as_it_did_there(split):
    m = Maker()
    scaled = batch_norm(m)
    flipped = m.layer("NEG", [scaled])
    integers = m.layer("QUANTIZE", [flipped], dtype=DType.INT8, quantization=Quantization.of(0.1))
    split(*finished(m, flipped, integers), at=1)


def test_a_cut_that_changes_the_rounding_of_floats_is_reported_and_never_chosen(
    split, tmp_path, caplog
):
    m = Maker()
    graph, samples = finished(m, m.layer("NEG", [batch_norm(m)]))
    assert split(graph, samples, parts=2).parts[0].layers == (0, 1)
    split(graph, samples, AS_WRITTEN, at=0)
    assert not caplog.text
    model, folder = tmp_path / "model.circle", tmp_path / "parts"
    mcutool.split(model, folder, at=0)
    assert "--no-passes" in caplog.text
    assert bits(run_chain(folder, samples)) != bits(run_whole(model, samples))


def open_batch(m):
    source = m.input((None, 6))
    result = replace(source, name="result")
    m.append(Layer("ABS", (source,), (result,)))
    return result


def test_open_axes_stay_open(split, tmp_path):
    m = Maker()
    graph = m.finish(m.layer("NEG", [open_batch(m)]))
    split(graph, [[m.values((1, 6), F32)]], at=0)
    samples = [[m.values((3, 6), F32)]]
    chained = run_chain(tmp_path / "parts", samples, Settings(shapes={"in0": (3, 6)}))
    np.testing.assert_array_equal(chained[0][0], -np.abs(samples[0][0]))


def test_a_computed_shape_goes_along_as_a_constant_and_closes_the_axes(split, tmp_path):
    m = Maker()
    first = open_batch(m)
    shape = m.layer("SHAPE", [first], dtype=I32)
    result = replace(first, name="reshaped")
    m.append(Layer("RESHAPE", (first, shape), (result,)))
    settings = Settings(shapes={"in0": (3, 6)})
    parts = split(m.finish(result), [[m.values((3, 6), F32)]], settings, at=1).parts
    (taken,) = mcutool.load(tmp_path / "parts" / parts[1].file).inputs
    assert (taken.shape, taken.open_axes) == ((3, 6), ())


def test_a_tensor_whose_size_depends_on_data_cannot_cross(split):
    m = Maker()
    some = Tensor("some", F32, (1,), open_axes=(0,))
    m.append(Layer("SLICE", (m.source((6,), F32), m.ints([0]), m.source((1,), I32)), (some,)))
    with pytest.raises(UsageError, match=r"'some' cannot pass .* depends on data"):
        split(*finished(m, m.layer("NEG", [some])), at=0)


def running_totals(m):
    """Two stages, each with a variable, and one CALL_ONCE that sets both."""
    start = flow.nested(m, "start")
    for name, value in (("first", 100), ("second", 2000)):
        flow.assign(start, name, start.ints([value] * 8))
    m.append(Layer("CALL_ONCE", (), (), CallOnceOptions(init_subgraph=start.finish())))
    handles = {name: flow.handle(m, name) for name in ("first", "second")}
    x = m.source((8,), I32)
    for name, handle in handles.items():
        old = Tensor(f"old {name}", I32, (8,))
        m.append(Layer("READ_VARIABLE", (handle,), (old,)))
        x = m.layer("ADD", [old, x], name=f"new {name}")
        flow.assign(m, name, x)
    return finished(m, m.layer("NEG", [x]))


def test_each_part_keeps_and_initialises_only_its_own_variables(split, tmp_path):
    result = split(*running_totals(Maker()), at=[6, 10])
    assert [part.layers for part in split(*running_totals(Maker()), parts=3).parts] == [
        part.layers for part in result.parts
    ]
    files = [tmp_path / "parts" / part.file for part in result.parts]
    assert [mcutool.inspect(file).weight_bytes for file in files] == [32, 32, 0]
    assert operators(files[2]) == ["NEG"]


def test_a_variable_cannot_be_divided(split):
    with pytest.raises(UsageError, match=r"variable 'first' .* layer 3 .* layer 6"):
        split(*running_totals(Maker()), at="new first")
    with pytest.raises(UsageError, match="Ask for 1 to 3"):
        split(*running_totals(Maker()), parts=4)


def looping(m):
    def body(n, x):
        total = n.layer("ADD", [flow.read(n, "total", Tensor("old", I32, (1,))), x], name="inner")
        flow.assign(n, "total", total)
        return [total]

    return flow.repeat(m, m.ints([2]), [m.layer("NEG", [m.source((1,), I32)])], body)[0]


def test_a_loop_moves_whole_and_cannot_be_cut(split):
    m = Maker()
    graph, samples = finished(m, m.layer("NEG", [looping(m)]))
    split(graph, samples, at=[0, 1])
    with pytest.raises(UsageError, match=r"'inner' is inside the graph 'body', which layer 1"):
        split(graph, samples, at="inner")


def test_a_variable_that_a_loop_uses_cannot_be_divided(split):
    m = Maker()
    result = looping(m)
    with pytest.raises(UsageError, match="variable 'total'"):
        split(*finished(m, result, flow.read(m, "total", Tensor("last", I32, (1,)))), at=1)


def test_a_layer_that_cannot_run_can_be_cut_away(cli, tmp_path):
    m = Maker()
    result = Tensor("result", F32, (4,))
    first = m.layer("ABS", [m.source((4,), F32)])
    m.append(Layer("CUSTOM", (first,), (result,), CustomOptions(name="npu", data=b"1")))
    status, out, _ = cli("split", save(m.finish(result), tmp_path / "m"), "--at", 0, "-o", "out")
    assert status == 0
    assert "cannot run part_1.circle" in out
    assert operators(tmp_path / "out" / "part_1.circle") == ["npu"]


@pytest.mark.parametrize("operator", ["MEAN", "AVERAGE_POOL_2D"])
def test_a_float_average_has_the_same_bits_in_a_stream_and_out_of_one(split, tmp_path, operator):
    m = Maker()
    image = layers.weighted(
        m, "CONV_2D", m.source((1, 21, 9, 2), F32), (24, 3, 3, 2), Conv2DOptions(**UNIT_STRIDES)
    )
    if operator == "MEAN":
        average = m.layer(operator, [image, m.ints([1, 2])], ReducerOptions())
    else:
        window = Pool2DOptions(
            padding=Padding.VALID, filter_height=21, filter_width=9, **UNIT_STRIDES
        )
        average = m.layer(operator, [image], window)
    settings = Settings(optimize="ram")
    split(*finished(m, average), settings, at=0)
    whole = mcutool.Simulator(tmp_path / "model.circle", settings=settings)
    assert whole.arena_bytes < image.nbytes
