"""TFLite Micro's compressed weights, in both of their forms."""

from dataclasses import replace

import flatbuffers
import numpy as np
import pytest

from mcutool.formats import schema
from mcutool.formats.conversion import convert_bytes
from mcutool.formats.reader import read_bytes
from mcutool.formats.schema import Format
from mcutool.formats.writer import pack, write_bytes
from mcutool.ir.graph import DType, Layer, Quantization, Tensor
from mcutool.ir.graph.options import CustomOptions, FullyConnectedOptions
from mcutool.support.errors import McutoolError, ModelError, UnsupportedError
from tests.helpers.checks import assert_same, simulate
from tests.helpers.maker import Maker
from tests.helpers.oracles import run_tflite_micro

INT8, INT16, FLOAT = DType.INT8, DType.INT16, DType.FLOAT32
LOOK_UP, HUFFMAN, PRUNING = range(3)
DECODE = CustomOptions(name="TFLM_DECODE", data=b"")
SHAPE = (3, 7, 5)
RESULTS = [
    *(Tensor("w", dtype, SHAPE) for dtype in (FLOAT, INT16, DType.INT32, DType.INT64)),
    Tensor("w", INT8, SHAPE, Quantization.of(0.1, -3)),
    Tensor("w", INT8, SHAPE, Quantization.of([0.1] * 3, [1, 2, 3], 0)),
    Tensor("w", INT8, SHAPE, Quantization.of([0.1] * 5, [1, 2, 3, 4, 5], 2)),
]


def packed(codes):
    return np.packbits([int(bit) for bit in "".join(codes)]).tobytes()


def header(scheme, parameter=0, stride=0, version=1, scheme_version=1):
    return bytes([scheme, version, 0, 0, scheme_version, parameter, stride]).ljust(16, b"\0")


def decode(m, result, stream, ancillary):
    inputs = [m.constant(list(each), DType.UINT8) for each in (stream, ancillary)]
    m.append(Layer("CUSTOM", tuple(inputs), (result,), DECODE))
    return result


def decoding(result, stream, ancillary):
    m = Maker()
    return m.finish(decode(m, result, stream, ancillary))


def reread(graph):
    return read_bytes(write_bytes(graph, Format.TFLITE))[0]


def assert_decodes_as_tflite_micro(graph):
    ((expected,),) = run_tflite_micro(graph, [[]])
    np.testing.assert_array_equal(reread(graph).outputs[0].data, expected, strict=True)
    return expected


def random_tables(m, result, bits):
    """A stream of indices, the tables, and their length, which is short of a power of two."""
    channels, stride = len(result.quantization.scales) if result.quantization else 1, 2**bits - 1
    indices = m.random.integers(0, stride, result.size)
    table = m.values((channels, stride), result.dtype)
    return packed(f"{index:0{bits}b}" for index in indices), table.tobytes(), stride


def listing(result, stream, table, bits, version=1, index=0):
    """A file in the form that has COMPRESSION_METADATA."""
    builder = flatbuffers.Builder()

    def parent_of(child, field):
        builder.StartVector(4, 1, 4)
        builder.PrependUOffsetTRelative(child)
        children = builder.EndVector()
        builder.StartObject(field + 1)
        builder.PrependUOffsetTRelativeSlot(field, children, 0)

    constant = replace(result, data=np.frombuffer(stream, np.uint8))
    graph = replace(Maker().finish(), outputs=(constant,))
    model = schema.table("ModelT").InitFromPackedBuf(write_bytes(graph, Format.TFLITE), 0)
    builder.StartObject(3)
    builder.PrependInt32Slot(0, index, 0)
    builder.PrependUint32Slot(1, len(model.buffers), 0)
    builder.PrependUint8Slot(2, bits, 0)
    parent_of(builder.EndObject(), 0)
    parent_of(builder.EndObject(), 1)
    builder.PrependUint32Slot(0, version, 1)
    builder.Finish(builder.EndObject())
    for data in table, builder.Output():
        model.buffers.append(schema.table("BufferT")())
        model.buffers[-1].data = np.frombuffer(data, np.uint8)
    entry = schema.table("MetadataT")()
    entry.name, entry.buffer = "COMPRESSION_METADATA", len(model.buffers) - 1
    model.metadata = [entry]
    return pack(model, Format.TFLITE)


@pytest.mark.parametrize("result", RESULTS, ids=Tensor.describe)
@pytest.mark.parametrize("bits", range(1, 8))
def test_look_up_tables_in_both_forms(result, bits):
    stream, table, stride = random_tables(Maker(bits), result, bits)
    graph = decoding(result, stream, header(LOOK_UP, bits, stride) + table)
    expected = assert_decodes_as_tflite_micro(graph)
    older, _ = read_bytes(listing(result, stream, table, bits))
    for each in older, reread(older):
        np.testing.assert_array_equal(each.outputs[0].data, expected, strict=True)
        assert not each.metadata


def test_conversion_keeps_both_forms():
    result = RESULTS[-1]
    stream, table, stride = random_tables(Maker(), result, 3)
    newer = write_bytes(decoding(result, stream, header(LOOK_UP, 3, stride) + table), Format.TFLITE)
    expected = read_bytes(newer)[0].outputs[0].data
    for content in newer, listing(result, stream, table, 3):
        for target in Format.CIRCLE, Format.TFLITE:
            content = convert_bytes(content, target)
            assert stream in content
            np.testing.assert_array_equal(read_bytes(content)[0].outputs[0].data, expected)


def test_indices_that_fill_as_many_bytes_as_their_tensor_are_not_taken_for_it():
    graph, _ = read_bytes(listing(Tensor("w", INT8, (1,)), b"\x90", bytes([1, 2, 6]), 2))
    assert graph.outputs[0].data.tolist() == [6]


@pytest.mark.parametrize("result", RESULTS, ids=Tensor.describe)
def test_pruning(result):
    m = Maker("pruning")
    is_kept = m.random.integers(0, 2, result.size)
    table = m.values((is_kept.sum(),), result.dtype).tobytes()
    graph = decoding(result, packed(map(str, is_kept)), header(PRUNING) + table)
    assert_decodes_as_tflite_micro(graph)


def huffman_tables(codes, bits, value_bits):
    """Tables that each take `bits` bits, for a mapping from codes to symbols."""
    entries = [0] * 2**bits
    for index in range(2**bits):
        start = f"{index:0{bits}b}"
        if code := next((code for code in codes if start.startswith(code)), None):
            entries[index] = (16 + len(code)) << value_bits | codes[code]
        else:
            rests = {code[bits:]: codes[code] for code in codes if code.startswith(start)}
            entries[index] = (bits - 1) << value_bits | len(entries) - index
            entries += huffman_tables(rests, bits, value_bits)
    return entries


@pytest.mark.parametrize(("dtype", "width"), [(INT8, 2), (INT8, 4), (INT16, 4)])
@pytest.mark.parametrize("bits", [1, 3, 9])
def test_huffman_codes(dtype, width, bits):
    m, codes = Maker("huffman"), ["1" * 12, *("1" * count + "0" for count in range(12))]
    symbols, chosen = m.values((13,), dtype), m.random.integers(0, 13, SHAPE)
    unsigned = symbols.view(f"u{symbols.itemsize}").tolist()
    entries = huffman_tables(dict(zip(codes, unsigned, strict=True)), bits, 8 * width - 5)
    ancillary = header(HUFFMAN, (bits - 1) << 4 | width // 4)
    ancillary += np.array(entries, f"<u{width}").tobytes()
    graph = decoding(Tensor("w", dtype, SHAPE), packed(codes[n] for n in chosen.flat), ancillary)
    np.testing.assert_array_equal(assert_decodes_as_tflite_micro(graph), symbols[chosen])


def test_a_model_runs_and_is_rewritten_with_one_copy_of_shared_weights():
    m, weights = Maker("dense"), Tensor("w", FLOAT, (6, 6))
    stream, table, stride = random_tables(m, weights, 3)
    source = m.source((1, 6), FLOAT)
    decode(m, weights, stream, header(LOOK_UP, 3, stride) + table)
    first = m.layer("FULLY_CONNECTED", [source, weights, None], FullyConnectedOptions())
    again = replace(weights)
    m.append(replace(m.layers[0], outputs=(again,)))
    graph = m.finish(m.layer("FULLY_CONNECTED", [first, again, None], FullyConnectedOptions()))
    samples, read = m.inputs_for(graph), reread(graph)
    expected = run_tflite_micro(graph, samples)
    assert_same(graph, simulate(read, samples), expected)
    assert_same(graph, run_tflite_micro(read, samples), expected)
    assert read.layers[0].input(1) is read.layers[1].input(1)


FOUR = Tensor("w", INT8, (2, 2))
TWO_CHANNELS = replace(FOUR, quantization=Quantization.of([1, 1]))


@pytest.mark.parametrize(
    ("result", "stream", "ancillary", "reason"),
    [
        (FOUR, b"\0", b"\0\1", "no header"),
        (FOUR, b"\0", header(LOOK_UP, 0, 1) + b"a", "indices of 0 bits"),
        (FOUR, b"\0", header(LOOK_UP, 3, 1) + b"a", "1 bytes, which cannot hold"),
        (FOUR, b"\3", header(LOOK_UP, 2, 3) + b"abc", "index 3 into a table of 3"),
        (TWO_CHANNELS, b"\xc0", header(LOOK_UP, 2, 3) + b"abcdef", "index 3 into a table of 3"),
        (TWO_CHANNELS, b"\0", header(LOOK_UP, 2, 3) + b"abcde", "5 values, not 6"),
        (replace(TWO_CHANNELS, shape=(4,)), b"\0", header(LOOK_UP, 1, 1) + b"ab", "2 scales"),
        (FOUR, b"\xf0", header(PRUNING) + b"abc", "3 values, not 4"),
        (FOUR, b"\xff", header(HUFFMAN) + b"\0\x88", "leads out of its tables"),
        (FOUR, b"\0", header(HUFFMAN) + b"\0\0", "too few Huffman codes"),
        (FOUR, b"\0", header(HUFFMAN, 0x20) + b"\0\x98", "too few Huffman codes"),
        (replace(FOUR, dtype=INT16), b"\0", header(HUFFMAN) + b"\0\x88", "cannot hold int16"),
        # Codes of no bits would make any number of elements.
        (replace(FOUR, shape=(2**26,)), b"\0", header(HUFFMAN) + b"\0\x80", "cannot hold"),
    ],
)
def test_damage_is_named(result, stream, ancillary, reason):
    with pytest.raises(ModelError, match=f"damaged: the compressed tensor 'w' .*{reason}"):
        reread(decoding(result, stream, ancillary))


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"bits": 8}, "indices of 8 bits"),
        ({"bits": 2}, "index 3 into a table of 2"),
        ({"bits": 1, "index": 5}, "tensor 5"),
        ({"bits": 1, "version": 2}, "COMPRESSION_METADATA has version 2"),
    ],
)
def test_bad_metadata_is_named(options, reason):
    with pytest.raises(McutoolError, match=reason):
        read_bytes(listing(FOUR, b"\xff", b"ab", **options))


@pytest.mark.parametrize(
    ("ancillary", "reason"),
    [
        (header(127), "decode type 127 of TFLM_DECODE"),
        (header(LOOK_UP, version=2), "version 2 of TFLM_DECODE"),
        (header(PRUNING, scheme_version=3), "version 3 of decode type 2"),
    ],
)
def test_an_unknown_scheme_is_neither_run_nor_written(ancillary, reason):
    m = Maker()
    weights = decode(m, Tensor("w", FLOAT, (2,)), b"\0", ancillary)
    graph = reread(m.finish(m.layer("ADD", [m.input((2,)), weights])))
    for use in write_bytes, lambda graph: simulate(graph, []):
        with pytest.raises(UnsupportedError, match=reason):
            use(graph)


def test_too_much_in_all_is_refused_before_any_is_decompressed():
    m, large = Maker(), Tensor("w", DType.INT64, (2**22,))
    graph = m.finish(*(decode(m, replace(large), b"\0", header(PRUNING)) for _ in range(9)))
    huge = listing(replace(large, shape=(2**30, 2**30)), b"\0", bytes(8), 1)
    for content in write_bytes(graph), huge:
        with pytest.raises(UnsupportedError, match=r"once decompressed, has .* and the limit is"):
            read_bytes(content)
