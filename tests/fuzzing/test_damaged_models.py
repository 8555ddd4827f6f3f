"""A damaged file is either a valid model, or is refused with its cause."""

import io
import json
import math
import zipfile
from collections import Counter
from dataclasses import replace
from random import Random

import numpy as np
import pytest

import mcutool
from mcutool.formats import gains
from mcutool.formats.reader import read_bytes
from mcutool.formats.schema import Format
from mcutool.formats.writer import pack, write_bytes
from mcutool.ir.graph import DType, Graph, Layer, Quantization, Tensor
from mcutool.ir.graph.control import IfOptions
from mcutool.ir.graph.options import CastOptions, Pool2DOptions, SplitOptions
from mcutool.support.errors import UnsupportedError
from tests.fuzzing.damage import unpack
from tests.fuzzing.originals import EXAMPLE
from tests.fuzzing.targets import TARGETS
from tests.helpers.maker import save

HUGE = 2**31 - 1
COMMANDS = (
    ("inspect",),
    ("convert", "converted.tflite"),
    ("split", "--parts", "2", "-o", "parts"),
    ("generate", "--cpu", "cortex-m4", "-o", "library"),
    ("run", "--input", "samples.npy"),
)


def tensor(*shape, dtype=DType.FLOAT32, quantization=None):
    return Tensor("x", dtype, shape, quantization)


def ints(values):
    return Tensor("ints", DType.INT32, np.shape(values), data=np.array(values, np.int32))


def single(operator, *inputs, options=None, like=None):
    """A model of one layer, which leaves the shape of its output to be inferred."""
    sources = tuple(each for each in inputs if not each.is_constant)
    like = like or sources[0]
    result = Tensor("y", like.dtype, (), like.quantization)
    return Graph("main", sources, (result,), (Layer(operator, inputs, (result,), options),))


def passing(source):
    return Graph("main", (source,), (source,), ())


@pytest.fixture
def refusal(cli, tmp_path):
    """Takes a file through every command, and returns why `generate` and `run` refuse it."""

    def run(content):
        (tmp_path / "model.circle").write_bytes(content)
        np.save(tmp_path / "samples.npy", np.full(4, 0.5))
        results = [cli(name, "model.circle", *options) for name, *options in COMMANDS]
        assert not any("--help" in message for *_, message in results)
        assert {status for status, *_ in results} <= {0, 2}
        (generate, _, message), (run, _, run_message) = results[-2:]
        assert (generate, run, run_message) == (2, 2, message)
        return " ".join(message.split())

    return run


@pytest.mark.parametrize("target", TARGETS)
def test_seeded_damage_is_run_or_refused(target, tmp_path):
    outcomes, count = Counter(), {"model_file": 120, "layout_file": 8}.get(target, 30)
    for seed in range(count):
        folder = tmp_path / str(seed)
        folder.mkdir()
        print("seed", seed)
        outcomes[TARGETS[target](Random(seed), folder)] += 1
    assert min(outcomes[True], outcomes[False]) >= count // 6


@pytest.mark.parametrize(
    ("quantization", "cause"),
    [
        (Quantization.of(0), "scale of zero"),
        (Quantization.of(-1), "negative or not finite"),
        (Quantization.of(math.nan), "negative or not finite"),
        (Quantization.of(math.inf), "negative or not finite"),
        (Quantization.of(1, 128), "zero point outside the range of int8"),
        (Quantization.of([1, 2, 3]), "3 scales along axis 0"),
        (Quantization.of([1, 2, 3, 4], axis=5), "4 scales along axis 5"),
    ],
)
def test_an_inputs_scale_is_checked_though_no_layer_uses_it(refusal, quantization, cause):
    source = tensor(4, dtype=DType.INT8, quantization=quantization)
    graph = single("SHAPE", source, like=ints(0))
    assert cause in refusal(write_bytes(graph))


@pytest.mark.parametrize(
    ("graph", "cause"),
    [
        (single("UNPACK", tensor(HUGE)), "2,147,483,647 outputs"),
        (
            single("SPLIT", ints(0), tensor(0), options=SplitOptions(num_splits=HUGE)),
            "2,147,483,647 outputs",
        ),
        (single("ABS", tensor(HUGE, HUGE, HUGE)), "the limit is"),
        (single("ABS", tensor(0, HUGE, HUGE, HUGE)), "the limit is"),
        (single("TILE", tensor(0, 4), ints([1, HUGE])), "the limit is"),
        (single("RESHAPE", tensor(4), tensor(HUGE, dtype=DType.INT32)), "2,147,483,647 axes"),
        (passing(tensor(HUGE, HUGE, HUGE)), "the limit is"),
        (passing(tensor(0, HUGE, HUGE, HUGE)), "the limit is"),
    ],
)
def test_sizes_that_overflow_are_refused(refusal, graph, cause):
    assert cause in refusal(write_bytes(graph))


def test_a_window_far_wider_than_its_input_takes_no_longer(tmp_path):
    options = Pool2DOptions(filter_height=2**29, filter_width=2**29)
    path = save(single("MAX_POOL_2D", tensor(1, 2, 2, 1), options=options), tmp_path / "m.circle")
    (result,) = mcutool.run(path, np.float32([1, 4, 3, 2]).reshape(1, 2, 2, 1))
    assert result.ravel().tolist() == [4, 4, 4, 4]


@pytest.mark.parametrize("is_nested", [False, True])
def test_an_encoded_constant_is_not_given_out_as_it_is_stored(refusal, is_nested):
    graph = Graph("constant", (), (ints([1, 2]),), ())
    if is_nested:
        options = IfOptions(then_subgraph=graph, else_subgraph=graph)
        graph = single("IF", tensor(dtype=DType.BOOL), options=options, like=ints(0))
    model = unpack(write_bytes(graph))
    model.subgraphs[-1].tensors[0].compressionType = 1
    assert "'ints' is compressed" in refusal(pack(model, Format.CIRCLE))


def test_a_scale_on_truth_values_is_overlooked(tmp_path):
    source = tensor(1, 2, dtype=DType.BOOL, quantization=Quantization.of(0.5, 3))
    path = save(single("RESHAPE", source, ints([2])), tmp_path / "m.circle")
    assert mcutool.run(path, np.array([[True, False]]))[0].tolist() == [True, False]


def test_an_option_that_names_an_unknown_type_is_not_written_back():
    model = unpack(write_bytes(single("CAST", tensor(4), options=CastOptions())))
    model.subgraphs[0].operators[0].builtinOptions.inDataType = 99
    graph, _ = read_bytes(pack(model, Format.CIRCLE))
    with pytest.raises(UnsupportedError, match="names an unknown type"):
        write_bytes(graph)


def test_an_option_that_means_nothing_is_named(refusal):
    model = unpack(write_bytes(single("MAX_POOL_2D", tensor(1, 2, 2, 1), options=Pool2DOptions())))
    model.subgraphs[0].operators[0].builtinOptions.padding = 9
    assert "in layer 0, 9 is not a valid Padding" in refusal(pack(model, Format.CIRCLE))


@pytest.mark.parametrize(
    ("mark", "offset", "value"),
    [(b"labels", 6, 255), (b"PK\1\2", 8, 1), (b"PK\1\2", 10, 77), (b"PK\1\2", 6, 255)],
    ids=["data", "encrypted", "method", "version"],
)
def test_damage_to_the_files_after_a_model_stops_convert(cli, tmp_path, mark, offset, value):
    file = io.BytesIO(EXAMPLE.read_bytes())
    with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("labels", "one two three")
    content = bytearray(file.getvalue())
    content[content.index(mark, EXAMPLE.stat().st_size) + offset] = value
    (tmp_path / "model.circle").write_bytes(content)
    status, _, message = cli("convert", "model.circle", "converted.tflite")
    assert status == 2
    assert "files attached" in " ".join(message.split())


@pytest.mark.parametrize("listed", [[0.0], [-1.0], [math.nan], [1e308], [], 2.0, [[1.0]]])
def test_gains_that_no_quantising_gives_are_refused(listed):
    marked = Tensor(gains.marked("x", 0), DType.FLOAT32, (4,))
    content = json.dumps({"format": 1, "gains": [listed]}).encode()
    with pytest.raises(mcutool.ModelError, match="mcutool_gains is damaged"):
        gains.gains_in(replace(passing(marked), metadata={gains.KEY: content}))
