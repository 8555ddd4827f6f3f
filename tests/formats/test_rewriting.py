"""A model that is written from another's graph keeps whatever still holds, and names the rest."""

import zipfile
from dataclasses import replace

import flatbuffers
import numpy as np
import pytest
from flatbuffers.table import Table

import mcutool
from mcutool.formats import schema
from mcutool.formats.writer import pack, write_bytes
from mcutool.ir.graph import DType
from mcutool.ir.graph.graph import Signature
from tests.helpers.builder import NamingBuilder
from tests.helpers.needs import need_module


def unpacked(content):
    return schema.table("ModelT").InitFromPackedBuf(content)


def table(kind, **fields):
    made = schema.table(f"{kind}T")()
    vars(made).update(fields)
    return made


def port_metadata(source, result):
    """TFLITE_METADATA that names one input and one output."""
    builder = flatbuffers.Builder()

    def made(fields):
        builder.StartObject(max(fields) + 1)
        for slot, offset in fields.items():
            builder.PrependUOffsetTRelativeSlot(slot, offset, 0)
        return builder.EndObject()

    def listed(offset):
        builder.StartVector(4, 1, 4)
        builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()

    sides = [listed(made({0: builder.CreateString(name)})) for name in (source, result)]
    builder.Finish(made({3: listed(made({2: sides[0], 3: sides[1]}))}), file_identifier=b"M001")
    return bytes(builder.Output())


def described_ports(metadata):
    def elements(owner, slot):
        offset = owner.Offset(4 + 2 * slot)
        starts = (owner.Vector(offset) + 4 * n for n in range(owner.VectorLen(offset)))
        return [Table(metadata, owner.Indirect(start)) for start in starts]

    (graph,) = elements(Table(metadata, int.from_bytes(metadata[:4], "little")), 3)
    tensors = (*elements(graph, 2), *elements(graph, 3))
    return [each.String(each.Pos + each.Offset(4)) if each.Offset(4) else None for each in tensors]


def dense_layers(*matrices):
    builder = NamingBuilder()
    value = builder.input((1, 2))
    for matrix in matrices:
        weights = builder.constant(matrix, DType.FLOAT32)
        value = builder.layer("FULLY_CONNECTED", [value, weights, None])
    return builder.finish(value)


def add_signature(model, name, index):
    graph = model.subgraphs[index]
    signature = table("SignatureDef", signatureKey=name, subgraphIndex=index)
    signature.inputs = [table("TensorMap", name="x", tensorIndex=graph.inputs[0])]
    signature.outputs = [table("TensorMap", name="y", tensorIndex=graph.outputs[0])]
    model.signatureDefs = [*(model.signatureDefs or ()), signature]


FIRST, SECOND = [[1, 2], [3, 4]], [[0, 1], [1, 0]]
METADATA = {"TFLITE_METADATA": port_metadata("image", "scores"), "author": b"me"}


@pytest.fixture
def source(tmp_path):
    model = unpacked(write_bytes(dense_layers(FIRST, SECOND)))
    model.operatorCodes[0].version = 9
    for operator in model.subgraphs[0].operators:
        operator.builtinOptionsType = schema.OPTIONS_CODES["FullyConnectedOptions"]
        operator.builtinOptions = table("FullyConnectedOptions", asymmetricQuantizeInputs=True)
    add_signature(model, "serve", 0)
    model.metadata = []
    for name, data in {**METADATA, "OfflineMemoryAllocation": bytes(12)}.items():
        model.metadata.append(table("Metadata", name=name, buffer=len(model.buffers)))
        model.buffers.append(table("Buffer", data=np.frombuffer(data, np.uint8)))
    model.subgraphs *= 2
    path = tmp_path / "source.circle"
    path.write_bytes(pack(model, schema.Format.CIRCLE))
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("labels.txt", "no\nyes\n")
    return path


def split(source, output):
    mcutool.split(source, output.parent / "parts", at=0)
    (output.parent / "parts" / "part_1.circle").rename(output)


def squash(source, output):
    mcutool.squash(source, output.with_stem("squashed"), at=0)
    mcutool.unsquash(output.with_stem("squashed"), output)


def include(source, output):
    builder = mcutool.ModelBuilder("new")
    mcutool.save(builder.finish(builder.include(source)), output)


def train(source, output):
    mcutool.train(source, {"x": np.ones((8, 2)), "y": np.ones((8, 2))}, output, last=1, epochs=1)


def save(source, output):
    mcutool.save(mcutool.load(source), output)


@pytest.mark.parametrize("rewrite", [split, squash, include, train, save])
def test_what_holds_stays_and_the_rest_is_named(source, tmp_path, caplog, rewrite):
    rewrite(source, output := tmp_path / "new.circle")
    model = unpacked(output.read_bytes())
    graph = model.subgraphs[0]
    assert [code.version for code in model.operatorCodes] == [9]
    assert all(op.builtinOptions.asymmetricQuantizeInputs for op in graph.operators)

    (signature,) = model.signatureDefs
    ports = [(each.name, each.tensorIndex) for each in (*signature.inputs, *signature.outputs)]
    first = b"fully_connected_0" if rewrite is split else b"x"
    assert signature.signatureKey == b"serve"
    assert ports == [(first, graph.inputs[0]), (b"y", graph.outputs[0])]
    metadata = {each.name: model.buffers[each.buffer].data.tobytes() for each in model.metadata}
    described = [None if rewrite is split else b"image", b"scores"]
    assert described_ports(metadata[b"TFLITE_METADATA"]) == described
    assert metadata[b"author"] == b"me"
    with zipfile.ZipFile(output) as archive:
        assert archive.read("labels.txt") == b"no\nyes\n"

    lost = "the metadata 'OfflineMemoryAllocation', graphs that nothing runs"
    warnings = [] if rewrite is save else [f"Of 'source.circle', the new model leaves out {lost}."]
    assert caplog.messages == warnings
    assert (b"OfflineMemoryAllocation" in metadata) == (rewrite is save)


@pytest.fixture
def entry_points(tmp_path):
    """Writes a file whose graphs multiply by FIRST, by SECOND, and by both."""

    def write(*names):
        graphs = dense_layers(FIRST), dense_layers(SECOND), dense_layers(FIRST, SECOND)
        others = (
            Signature(name, ("x",), ("y",), graph)
            for name, graph in zip(names[1:], graphs[1:], strict=True)
        )
        main = replace(graphs[0], signatures=(Signature(names[0], ("x",), ("y",)), *others))
        (tmp_path / "several.tflite").write_bytes(write_bytes(main, schema.Format.TFLITE))
        return tmp_path / "several.tflite"

    return write


def test_a_signature_gives_what_litert_gives_for_it(entry_points):
    path, x = entry_points("one", "serving_default", "both"), np.float32([[1, 10]])
    reference = need_module("ai_edge_litert.interpreter").Interpreter(str(path))
    for name in ("one", "both", None):
        expected = reference.get_signature_runner(name or "serving_default")(x=x)["y"]
        assert mcutool.run(mcutool.load(path, signature=name), x)[0].tolist() == expected.tolist()
    assert mcutool.run(path, x)[0].tolist() == [[10, 1]]


@pytest.mark.parametrize(
    "command",
    [
        "run --input x.npy",
        "generate --cpu generic -o out",
        "build --board nrf52",
        "test --board nrf52 --on sim",
        "split --at 0 -o parts",
    ],
)
def test_several_signatures_need_a_choice(cli, entry_points, command):
    np.save("x.npy", np.ones((1, 2), np.float32))
    name, *options = command.split()
    words = name, entry_points("clear", "step", "both"), *options
    for choice in ([], ["--signature", "stop"]):
        status, _, error = cli(*words, *choice)
        assert (status, "--signature: 'clear', 'step', 'both'" in error) == (2, True)
    assert cli(*words, "--signature", "both")[0] == 0


def test_inspect_lists_the_signatures_and_convert_keeps_them(cli, entry_points):
    assert cli("convert", entry_points("clear", "step", "both"), "all.circle")[0] == 0
    assert "Signatures: clear, step, both\nThis lists clear" in cli("inspect", "all.circle")[1]
    assert "2 layers" in cli("inspect", "all.circle", "--signature", "both")[1]


def test_training_keeps_the_entry_points_that_do_not_use_the_trained_weights(
    entry_points, tmp_path, caplog
):
    train(
        mcutool.load(entry_points("one", "two", "both"), signature="two"), tmp_path / "new.circle"
    )
    assert mcutool.inspect(tmp_path / "new.circle").signatures == ("one", "two")
    assert "leaves out the signature 'both'" in caplog.text
    kept = mcutool.load(tmp_path / "new.circle", signature="one")
    assert mcutool.run(kept, np.float32([[1, 10]]))[0].tolist() == [[21, 43]]
