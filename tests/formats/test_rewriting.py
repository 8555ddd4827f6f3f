"""A model that is written from another's graph keeps what other runtimes need, or says so."""

import pytest

import mcutool
from mcutool.builder import GraphBuilder
from mcutool.formats import schema
from mcutool.formats.writer import pack, write_bytes
from mcutool.graph import DType


def unpacked(content):
    return schema.table("ModelT").InitFromPackedBuf(content)


@pytest.fixture
def source(tmp_path):
    builder = GraphBuilder()
    value = builder.input((1, 2))
    for _ in range(2):
        weights = builder.constant([[1, 2], [3, 4]], DType.FLOAT32)
        value = builder.layer("FULLY_CONNECTED", [value, weights, None])
    model = unpacked(write_bytes(builder.finish(value)))
    model.operatorCodes[0].version = 9
    for operator in model.subgraphs[0].operators:
        operator.builtinOptionsType = schema.OPTIONS_CODES["FullyConnectedOptions"]
        operator.builtinOptions = schema.table("FullyConnectedOptionsT")()
        operator.builtinOptions.asymmetricQuantizeInputs = True
    model.signatureDefs = [schema.table("SignatureDefT")()]
    model.signatureDefs[0].signatureKey = "serve"
    model.metadata = [schema.table("MetadataT")()]
    model.metadata[0].name = "TFLITE_METADATA"
    model.subgraphs *= 2
    (tmp_path / "source.circle").write_bytes(pack(model, schema.Format.CIRCLE))
    return tmp_path / "source.circle"


def split(source, output):
    mcutool.split(source, output.parent / "parts", at=0)
    (output.parent / "parts" / "part_1.circle").rename(output)


def squash(source, output):
    mcutool.squash(source, output.with_stem("squashed"), at=0)
    mcutool.unsquash(output.with_stem("squashed"), output)


def include(source, output):
    builder = mcutool.ModelBuilder("new")
    mcutool.save(builder.finish(builder.include(source)), output)


@pytest.mark.parametrize("rewrite", [split, squash, include])
def test_versions_and_options_stay_and_the_rest_is_named(source, tmp_path, caplog, rewrite):
    rewrite(source, tmp_path / "new.circle")
    model = unpacked((tmp_path / "new.circle").read_bytes())
    assert [code.version for code in model.operatorCodes] == [9]
    assert all(op.builtinOptions.asymmetricQuantizeInputs for op in model.subgraphs[0].operators)
    assert caplog.messages == [
        "Only the graph of 'source.circle' is kept, and not the signature 'serve', "
        "the metadata 'TFLITE_METADATA', graphs that the main graph never runs."
    ]
