"""`convert`: what survives, what is refused, and that LiteRT runs the result."""

import io
import zipfile

import flatbuffers
import numpy as np
import pytest

import mcutool
from mcutool.formats import schema
from mcutool.formats.conversion import convert_bytes
from mcutool.formats.schema import Format
from mcutool.formats.writer import pack, write_bytes
from mcutool.ir.graph import DType, Graph, Layer, Quantization, Tensor
from tests.helpers.needs import need_corpus, need_module


def unpacked(content):
    return schema.table("ModelT").InitFromPackedBuf(content, 0)


def table(name, /, **values):
    stored = schema.table(f"{name}T")()
    vars(stored).update(values)
    return stored


def dense(dtype=DType.FLOAT32, weight_type=DType.FLOAT32, quantization=None):
    own = None if dtype.is_float else Quantization.of(1)
    source, result = Tensor("x", dtype, (1, 3), own), Tensor("y", dtype, (1, 2), own)
    values = np.arange(6).reshape(2, 3).astype(weight_type.numpy)
    weights = Tensor("w", weight_type, (2, 3), quantization, values)
    layer = Layer("FULLY_CONNECTED", (source, weights, None), (result,))
    return write_bytes(Graph("main", (source,), (result,), (layer,)))


def litert(content):
    module = need_module("ai_edge_litert.interpreter")
    interpreter = module.Interpreter(
        model_content=content, experimental_op_resolver_type=module.OpResolverType.BUILTIN_REF
    )
    interpreter.allocate_tensors()
    return interpreter


def first_output(content, *sample):
    interpreter = litert(content)
    for details, values in zip(interpreter.get_input_details(), sample, strict=True):
        interpreter.set_tensor(details["index"], values)
    interpreter.invoke()
    return interpreter.get_tensor(interpreter.get_output_details()[0]["index"])


def test_what_mcutool_has_no_use_for_survives_both_ways():
    model = unpacked(dense())
    model.description = "by hand"
    model.buffers.append(table("Buffer", data=np.frombuffer(b"1.5.0", np.uint8)))
    model.metadata = [table("Metadata", name="min_runtime_version", buffer=2)]
    model.operatorCodes[0].version = 5
    model.operatorCodes += [
        table("OperatorCode", builtinCode=13, deprecatedBuiltinCode=13),
        table("OperatorCode", builtinCode=32, deprecatedBuiltinCode=32, customCode="Mine"),
    ]
    radius = table("LocalResponseNormalizationOptions", radius=3)
    code = schema.OPTIONS_CODES["LocalResponseNormalizationOptions"]
    model.subgraphs[0].operators += [
        table("Operator", opcodeIndex=1, builtinOptionsType=code, builtinOptions=radius),
        table("Operator", opcodeIndex=2, customOptions=np.arange(3, dtype=np.uint8)),
    ]
    model.signatureDefs = [table("SignatureDef", signatureKey="serve")]
    original = pack(model, Format.CIRCLE)
    converted = convert_bytes(original, Format.TFLITE)
    assert converted == pack(model, Format.TFLITE)
    assert convert_bytes(converted, Format.CIRCLE) == original


def test_appended_label_files_survive():
    file = io.BytesIO(dense())
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr("labels.txt", "cat\ndog\n")
    converted = convert_bytes(file.getvalue(), Format.TFLITE)
    assert zipfile.ZipFile(io.BytesIO(converted)).read("labels.txt") == b"cat\ndog\n"
    assert first_output(converted, np.ones((1, 3), np.float32)).tolist() == [[3, 12]]


def after_the_tables(model):
    model.buffers[1] = table("Buffer", offset=4096, size=24)
    return pack(model, Format.CIRCLE).ljust(4096) + np.arange(6, dtype=np.float32).tobytes()


def in_buffer_0(model):
    model.buffers.reverse()
    for tensor in model.subgraphs[0].tensors:
        tensor.buffer = 0
    return pack(model, Format.CIRCLE)


@pytest.mark.parametrize("untidy", [after_the_tables, in_buffer_0])
def test_litert_finds_weights_wherever_the_source_had_them(untidy):
    converted = convert_bytes(untidy(unpacked(dense())), Format.TFLITE)
    assert first_output(converted, np.ones((1, 3), np.float32)).tolist() == [[3, 12]]
    assert converted.index(np.arange(6, dtype=np.float32).tobytes()) % 16 == 0


def test_an_operator_gets_a_version_that_litert_has():
    source, result = Tensor("x", DType.FLOAT32, (1,)), Tensor("y", DType.FLOAT32, (2,))
    shape = Tensor("shape", DType.INT32, (1,), data=np.array([2], np.int32))
    graph = Graph(
        "main", (source,), (result,), (Layer("BROADCAST_TO", (source, shape), (result,)),)
    )
    converted = convert_bytes(write_bytes(graph), Format.TFLITE)
    assert first_output(converted, np.ones(1, np.float32)).tolist() == [1, 1]


@pytest.mark.parametrize(
    ("dtype", "weight_type", "zero_points", "reason"),
    [
        (DType.INT16, DType.INT16, 0, "int16 weights"),
        (DType.UINT8, DType.UINT8, [3, 4], "zero point for each channel"),
        (DType.INT8, DType.INT8, [3, 4], "zero point for each channel"),
        (DType.FLOAT32, DType.INT8, 3, "symmetric int8"),
    ],
)
def test_weights_that_litert_would_misread_are_refused(dtype, weight_type, zero_points, reason):
    content = dense(dtype, weight_type, Quantization.of([1, 2], zero_points))
    with pytest.raises(mcutool.UnsupportedError, match=f"FULLY_CONNECTED 'y'.*{reason}"):
        convert_bytes(content, Format.TFLITE)


@pytest.mark.parametrize(
    ("source", "part", "change", "reason"),
    [
        (Format.CIRCLE, "code", {"deprecatedBuiltinCode": -5}, r"\(GRU\) exists only in circle"),
        (Format.CIRCLE, "tensor", {"type": -2}, "'w' has the type GGML_Q4_0"),
        (Format.CIRCLE, "tensor", {"compressionType": 1}, "'w' is compressed"),
        (Format.CIRCLE, "graph", {"debugMetadataIndex": 0}, "debug metadata"),
        (Format.TFLITE, "code", {"builtinCode": 240}, r"\(operator 240\) is newer"),
        (Format.TFLITE, "tensor", {"type": 19}, "'w' has the type INT2"),
        (Format.TFLITE, "tensor", {"compressionType": 1}, "'w' is stored in another file"),
    ],
)
def test_what_the_other_format_lacks_is_refused_by_name(source, part, change, reason):
    model = unpacked(dense())
    graph = model.subgraphs[0]
    parts = {"code": model.operatorCodes[0], "tensor": graph.tensors[1], "graph": graph}
    vars(parts[part]).update(change)
    (target,) = set(Format) - {source}
    with pytest.raises(mcutool.UnsupportedError, match=reason):
        convert_bytes(pack(model, source), target)


class OptionsOfTomorrow:
    def Pack(self, builder: flatbuffers.Builder):  # noqa: N802
        builder.StartObject(9)
        builder.PrependInt32Slot(8, 1, 0)
        return builder.EndObject()


@pytest.mark.parametrize("code", [schema.OPTIONS_CODES["FullyConnectedOptions"], 200])
def test_options_that_the_bindings_would_drop_are_refused(code):
    model = unpacked(dense())
    (operator,) = model.subgraphs[0].operators
    operator.builtinOptionsType, operator.builtinOptions = code, OptionsOfTomorrow()
    with pytest.raises(mcutool.UnsupportedError, match=r"FULLY_CONNECTED\) has options that"):
        convert_bytes(pack(model, Format.TFLITE), Format.CIRCLE)


def test_the_command_goes_by_the_suffix_and_spares_its_source(cli, tmp_path):
    (tmp_path / "a.circle").write_bytes(dense())
    assert cli("convert", "a.circle", "b.TFLITE")[0] == 0
    assert mcutool.load("b.TFLITE").format == "tflite"
    for output, reason in [("c.bin", "which format"), (tmp_path / "a.circle", "replace")]:
        status, _, error = cli("convert", "a.circle", output)
        assert status == 2
        assert reason in error
    assert sorted(each.name for each in tmp_path.iterdir()) == ["a.circle", "b.TFLITE"]


@pytest.mark.parametrize("name", ["kws", "vww", "ic", "ad"])
def test_both_runtimes_run_converted_mlperf_models(name, tmp_path):
    model = need_corpus() / "mlperf" / f"{name}.circle"
    recorded = np.load(model.with_suffix(".npz"))
    mcutool.convert(model, tmp_path / "model.tflite")
    actual = first_output((tmp_path / "model.tflite").read_bytes(), recorded["in0"][0])
    # The record is TFLite Micro's, whose dense layers round otherwise.
    np.testing.assert_allclose(actual.astype(int), recorded["out0"][0], atol=1)
    runtime = need_module("tflite_micro.python.tflite_micro.runtime")
    micro = runtime.Interpreter.from_file(str(tmp_path / "model.tflite"), arena_size=1 << 20)
    micro.set_input(recorded["in0"][0], 0)
    micro.invoke()
    np.testing.assert_array_equal(micro.get_output(0), recorded["out0"][0])


@pytest.mark.parametrize("folder", ["keras", "tflm", "seanet"])
def test_real_files_keep_their_signatures_and_outputs_there_and_back(folder):
    for file in sorted((need_corpus() / folder).glob("*.tflite"))[:3]:
        original = file.read_bytes()
        back = convert_bytes(convert_bytes(original, Format.CIRCLE), Format.TFLITE)
        recorded = np.load(file.with_suffix(".npz"))
        sample = [recorded[key][0] for key in sorted(recorded) if key.startswith("in")]
        assert litert(back).get_signature_list() == litert(original).get_signature_list()
        np.testing.assert_array_equal(first_output(back, *sample), first_output(original, *sample))
