"""Reading and writing circle and tflite."""

import mmap
from contextlib import nullcontext
from dataclasses import replace

import flatbuffers
import numpy as np
import pytest
from circle_schema.v0_6.circle import DataFormat, Model, SubGraph

from mcutool.formats import files, schema
from mcutool.formats import options as options_codec
from mcutool.formats.reader import read_bytes
from mcutool.formats.schema import Format
from mcutool.formats.writer import write_bytes
from mcutool.frontend.model import graph_of, load
from mcutool.ir.graph import DType, Graph, Layer, Tensor, options
from mcutool.ir.graph.control import CallOnceOptions
from mcutool.ops.refusal import UnsupportedLayerError
from mcutool.ops.registry import operator_for
from mcutool.support.errors import ModelError, UnsupportedError
from tests.helpers import layers
from tests.helpers.maker import Maker, save


def edited(graph, edit):
    """The file of `graph`, after `edit` has changed its tables as another exporter might."""
    model = schema.table("ModelT").InitFromPackedBuf(bytearray(write_bytes(graph)))
    edit(model, model.subgraphs[0])
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"CIR0")
    return bytes(builder.Output())


def summary(graph):
    def tensor(t):
        data = None if t is None or t.data is None else t.data.tobytes()
        return t and (t.name, t.dtype, t.shape, t.quantization, t.is_variable, t.open_axes, data)

    return [
        (layer.operator, layer.options, [*map(tensor, layer.inputs + layer.outputs)])
        for layer in graph.layers
    ]


@pytest.fixture
def network():
    return layers.small_network(Maker("formats"))


@pytest.mark.parametrize("file_format", Format)
def test_a_written_model_reads_back_the_same(network, file_format):
    graph, found = read_bytes(write_bytes(network, file_format))
    assert found is file_format
    assert summary(graph) == summary(network)
    assert write_bytes(graph, file_format) == write_bytes(network, file_format)


def test_the_identifier_and_not_the_suffix_tells_the_format(network, tmp_path):
    assert load(save(network, tmp_path / "model.tflite")).format == "circle"


def test_constants_are_aligned_views_of_the_mapped_file(network, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_MAPPED_FROM_BYTES", 0)
    graph = graph_of(save(network, tmp_path / "model.circle"))
    constants = [tensor.data for tensor in graph.tensors() if tensor.is_constant]
    assert constants
    for data in constants:
        assert data.ctypes.data % 16 == 0
        while isinstance(data, np.ndarray):
            data = data.base
        assert isinstance(getattr(data, "obj", data), mmap.mmap)


def test_a_loaded_model_outlasts_its_file(network, tmp_path):
    path = save(network, tmp_path / "model.circle")
    graph = graph_of(path)
    path.write_bytes(bytes(path.stat().st_size))
    assert summary(graph) == summary(network)


@pytest.mark.parametrize("name", sorted({*schema.OPTIONS_CODES} & {*options_codec.TABLES}))
def test_option_classes_match_the_schema(name):
    stored = vars(schema.table(f"{name}T")())
    assert {field.stored_name for field in options_codec._fields(options_codec.TABLES[name])} == {
        *stored
    }


@pytest.mark.parametrize("spec", [b"", b"a4w2"])
def test_a_newer_scheme_of_quantisation_is_refused(network, spec):
    def pack(builder):
        vector = builder.CreateByteVector(spec)
        builder.StartObject(6)
        builder.PrependUOffsetTRelativeSlot(5, vector, 0)
        return builder.EndObject()

    index = [layer.operator for layer in network.layers].index("FULLY_CONNECTED")

    def add_spec(model, graph):
        graph.operators[index].builtinOptions.Pack = pack

    layer = read_bytes(edited(network, add_spec))[0].layers[index]
    with pytest.raises(UnsupportedLayerError, match="quant_spec") if spec else nullcontext():
        operator_for(layer)


def test_an_old_graph_with_its_channels_first_is_refused():
    builder = flatbuffers.Builder()
    graph, model = SubGraph.SubGraphT(), Model.ModelT()
    graph.dataFormat, model.subgraphs = DataFormat.DataFormat.CHANNELS_FIRST, [graph]
    builder.Finish(model.Pack(builder), file_identifier=b"CIR0")
    with pytest.raises(ModelError, match="CHANNELS_FIRST"):
        read_bytes(bytes(builder.Output()))


def test_custom_options_may_lie_after_the_flatbuffer(network):
    custom = replace(network.layers[0], operator="CUSTOM", options=options.CustomOptions(name="X"))

    def move_out(model, graph):
        operator = graph.operators[0]
        operator.largeCustomOptionsOffset, operator.largeCustomOptionsSize = 1 << 16, 4

    content = edited(replace(network, layers=(custom, *network.layers[1:])), move_out)
    assert read_bytes(content.ljust(1 << 16) + b"data")[0].layers[0].options.data == b"data"


def test_kinds_of_tensor_are_told_apart():
    m = Maker()
    state = Tensor("state", DType.FLOAT32, (2,), is_variable=True)
    scalar, empty = m.constant(3, DType.INT32), m.constant([], DType.INT32)
    result = Tensor("result", DType.FLOAT32, ())
    m.append(Layer("SVDF", (m.input((2,)), state, scalar, empty, None), (result,)))

    def leave_stale_data(model, graph):
        for index in (graph.inputs[0], graph.outputs[0]):
            graph.tensors[index].buffer = 1

    (layer,) = read_bytes(edited(m.finish(result), leave_stale_data))[0].layers
    source, state, scalar, empty, absent = layer.inputs
    assert not source.is_constant
    assert not layer.output.is_constant
    assert (state.is_variable, state.is_constant) == (True, False)
    assert (scalar.is_constant, scalar.shape, scalar.data) == (True, (), 3)
    assert (empty.is_constant, empty.shape) == (True, (0,))
    assert absent is None


@pytest.mark.parametrize(
    ("byte", "word", "name"),
    [(-2, 0, "INSTANCE_NORM"), (3, 0, "CONV_2D"), (0, 3, "CONV_2D"), (127, 150, "GELU")],
)
def test_operator_codes_of_every_schema_version(network, byte, word, name):
    def recode(model, graph):
        model.operatorCodes[0].deprecatedBuiltinCode = byte
        model.operatorCodes[0].builtinCode = word

    assert read_bytes(edited(network, recode))[0].layers[0].operator == name


def test_a_buffer_may_lie_after_the_flatbuffer(network):
    weights = network.layers[0].input(1).data

    def move_out(model, graph):
        buffer = model.buffers[graph.tensors[graph.operators[0].inputs[1]].buffer]
        buffer.data, buffer.offset, buffer.size = None, 1 << 16, weights.nbytes

    content = edited(network, move_out).ljust(1 << 16) + weights.tobytes()
    assert summary(read_bytes(content)[0]) == summary(network)
    with pytest.raises(ModelError, match="truncated"):
        read_bytes(content[:-1])


def test_unnamed_tensors_are_named_after_their_role(network):
    def strip(model, graph):
        for tensor in graph.tensors:
            tensor.name = None

    first = read_bytes(edited(network, strip))[0].layers[0]
    assert [first.input(0).name, first.input(1).name, first.name] == [
        "input_0",
        "conv_2d_0/operand_1",
        "conv_2d_0/output_0",
    ]


def test_no_truncation_passes_for_another_model(network):
    content = write_bytes(network)
    refused = 0
    for length in range(0, len(content), 7):
        try:
            assert summary(read_bytes(content[:length])[0]) == summary(network)
        except ModelError:
            refused += 1
    assert refused >= len(content) // 7


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda model, graph: graph.operators[0].inputs.put(0, 999), "tensor 999"),
        (lambda model, graph: setattr(graph.tensors[1], "buffer", 99), "buffer 99"),
        (lambda model, graph: setattr(graph.operators[0], "opcodeIndex", 50), "operator 50"),
        (lambda model, graph: graph.tensors[1].shape.put(0, 9), "holds 216 bytes"),
        (lambda model, graph: graph.tensors[0].shape.put(0, -3), "negative size"),
        (lambda model, graph: graph.operators.reverse(), "nothing before it writes"),
        (lambda model, graph: graph.operators.append(graph.operators[0]), "already has a value"),
        (lambda model, graph: model.subgraphs.clear(), "graph 0"),
    ],
)
def test_damage_is_named(network, damage, cause):
    with pytest.raises(ModelError, match=cause):
        read_bytes(edited(network, damage))


def test_a_graph_that_calls_itself_is_refused():
    inner = Graph("inner", (), (), ())
    graph = Graph(
        "main", (), (), (Layer("CALL_ONCE", (), (), CallOnceOptions(init_subgraph=inner)),)
    )
    assert read_bytes(write_bytes(graph))[0].layers[0].subgraphs[0].name == "inner"

    def loop(model, graph):
        graph.operators[0].builtinOptions.initSubgraphIndex = 0

    with pytest.raises(ModelError, match="calls itself"):
        read_bytes(edited(graph, loop))


def test_the_writer_refuses_what_it_would_lose(network):
    unknown = replace(network.layers[0], options=options.UnknownOptions(table="LSTMOptions"))
    with pytest.raises(UnsupportedError, match="not fully understood"):
        write_bytes(replace(network, layers=(unknown,)))
    circle_only = replace(network.layers[0], operator="GRU")
    with pytest.raises(UnsupportedError, match="only in circle"):
        write_bytes(replace(network, layers=(circle_only,)), Format.TFLITE)
