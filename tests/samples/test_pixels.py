"""The real values of black and white come from the user, the metadata or the quantisation."""

from dataclasses import replace

import flatbuffers
import numpy as np
import pytest
from PIL import Image

import mcutool
from mcutool import InputError, Preprocessing, UsageError
from mcutool.formats.writer import write_bytes
from mcutool.frontend.model import graph_of
from mcutool.ir.graph import DType, Quantization, Tensor
from mcutool.samples.reader import Reader

PIXELS = np.resize(np.uint8([0, 255, 51]), (8, 8, 3))
FLOATS = Tensor("x", DType.FLOAT32, (1, 8, 8, 3))


def quantized(scale, zero_point, dtype=DType.INT8):
    return Tensor("x", dtype, FLOATS.shape, Quantization.of(scale, zero_point))


def normalization(mean, std):
    """TFLite Support's metadata for a model with one input."""
    builder = flatbuffers.Builder()

    def table(offsets, kind=0):
        builder.StartObject(5)
        builder.PrependUint8Slot(0, kind, 0)
        for field, offset in offsets.items():
            builder.PrependUOffsetTRelativeSlot(field, offset, 0)
        return builder.EndObject()

    vectors = [builder.CreateNumpyVector(np.float32(each)) for each in (mean, std)]
    inner = table({1: table(dict(enumerate(vectors)))}, kind=1)
    for field in (4, 2, 3):  # process_units, input_tensor_metadata, subgraph_metadata
        builder.StartVector(4, 1, 4)
        builder.PrependUOffsetTRelative(inner)
        inner = table({field: builder.EndVector()})
    builder.Finish(inner, b"M001")
    return bytes(builder.Output())


@pytest.fixture(params=["a.png", "a.npy", "a.csv"])
def first_pixel(request, tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "a.png")
    np.save(tmp_path / "a.npy", PIXELS)
    np.savetxt(tmp_path / "a.csv", PIXELS.reshape(1, -1), "%d", delimiter=",")

    def read(tensor, metadata=b"", **options):
        reader = Reader([tensor], "in", Preprocessing(**options), {"TFLITE_METADATA": metadata})
        return reader.from_files([tmp_path / request.param])[0][0][0, 0, 0].tolist()

    return read


@pytest.mark.parametrize(
    "tensor",
    [FLOATS, quantized(0.0187, -14), quantized(1 / 127, 0), quantized(2**-15, 0, DType.INT16)],
)
def test_a_range_is_never_guessed(first_pixel, tensor):
    with pytest.raises(InputError, match=r"--pixel-range|could be .* pixels"):
        first_pixel(tensor)
    black, white, _ = first_pixel(tensor, pixel_range=(0, 1))
    assert black == (tensor.quantization.zero_points[0] if tensor.is_quantized else 0) < white


@pytest.mark.parametrize("steps", [(1 / 255, -128), (2 / 255, -1), (1 / 128, 0), (1, -128), (1, 0)])
def test_a_usual_quantised_range_is_filled(first_pixel, steps):
    assert first_pixel(quantized(*steps), values="pixels") == [-128, 127, -77]


def test_metadata_gives_the_range_unless_the_user_does(first_pixel):
    metadata = normalization([127.5, 0, 1], [127.5, 255, 10])
    assert first_pixel(FLOATS, metadata) == [-1, 1, 5]
    assert first_pixel(FLOATS, metadata, pixel_range=(0, 255)) == [0, 255, 51]
    assert first_pixel(quantized(1 / 128, 0), normalization([0], [255])) == [0, 127, 26]


def test_damaged_metadata_gives_no_range(first_pixel):
    whole = normalization([1], [2])
    for metadata in (normalization([1], [0]), *(whole[:n] for n in range(0, len(whole), 7))):
        with pytest.raises(InputError, match="--pixel-range"):
            first_pixel(FLOATS, metadata)


def test_a_range_is_not_ignored_for_floats_that_could_be_pixels():
    floats = PIXELS.astype(np.float32)
    assert np.array_equal(Reader([FLOATS]).from_arrays([floats])[0][0][0], PIXELS)
    with pytest.raises(InputError, match="--values real or --values pixels"):
        Reader([FLOATS], "in", Preprocessing(pixel_range=(0, 1))).from_arrays([floats])


def test_a_mean_in_bytes_needs_its_range():
    with pytest.raises(UsageError, match="--pixel-range 0,255"):
        Preprocessing(mean=(127.5,), std=(127.5,))


def test_the_metadata_of_a_model_file_is_used(tmp_path):
    builder = mcutool.ModelBuilder("copy")
    graph = graph_of(builder.finish(builder.flatten(builder.input(FLOATS.shape))))
    described = replace(graph, metadata={"TFLITE_METADATA": normalization([1], [2])})
    (tmp_path / "a.circle").write_bytes(write_bytes(described))
    assert mcutool.run(tmp_path / "a.circle", PIXELS)[0][0, :3].tolist() == [-0.5, 127, 25]
