"""Each limit refuses what lies past it, and `inspect` leaves weights in their file."""

import io
import re
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
from PIL import Image

import mcutool
from mcutool.formats import payload, schema
from mcutool.formats.schema import Format
from mcutool.formats.writer import pack, write_bytes
from mcutool.frontend.model import Model
from mcutool.ir.graph import DType, Graph, Layer, Tensor
from mcutool.ir.graph.control import IfOptions
from mcutool.ir.graph.squash import squashed_layer
from mcutool.support import limits
from tests.helpers.builder import NamingBuilder

ROOT = Path(__file__).parents[1]
FLAG = Tensor("flag", DType.BOOL, (1,))


@pytest.fixture
def refusal(cli):
    def run(*arguments):
        status, out, error = cli(*arguments)
        assert (status, out) == (2, "")
        return " ".join(error.split())

    return run


def past(limit):
    return f"{limit.unit}, and the limit is {limit.most:,}."


def saved(graph):
    Path("model.circle").write_bytes(write_bytes(graph))
    return "model.circle"


def sparse(name, size):
    with Path(name).open("wb") as file:
        file.truncate(size)
    return name


def negations(shape, count=1):
    builder = NamingBuilder()
    return builder.finish(*(builder.layer("NEG", [builder.input(shape)]) for _ in range(count)))


def branches(levels, *, is_doubled=False):
    graph = leaf = Graph("leaf", (), (), ())
    for _ in range(levels):
        options = IfOptions(then_subgraph=graph, else_subgraph=graph if is_doubled else leaf)
        flag = replace(FLAG, data=np.ones(1, bool))
        graph = Graph("level", (), (), (Layer("IF", (flag,), (), options),))
    return graph


def test_the_manual_states_each_limit():
    stated = re.findall(
        r"^\|[^|]+\| ([\d,]+)( MiB)? \|", (ROOT / "docs/limits.md").read_text("utf-8"), re.MULTILINE
    )
    defined = [each.most for each in vars(limits).values() if isinstance(each, limits.Limit)]
    assert sorted(int(n.replace(",", "")) << 20 * bool(unit) for n, unit in stated) == sorted(
        [*defined, limits.LARGEST_TENSOR, payload.DEEPEST]
    )


def test_file_size(refusal):
    model = sparse("model.circle", limits.FILE_BYTES.most + 1)
    assert past(limits.FILE_BYTES) in refusal("inspect", model)


@pytest.mark.parametrize(
    ("field", "limit"), [("operators", limits.LAYERS), ("tensors", limits.TENSORS)]
)
def test_counts_are_refused_before_their_items_are_read(refusal, field, limit):
    class Absent:
        def Pack(self, builder):  # noqa: N802
            return 0

    model, graph = schema.table("ModelT")(), schema.table("SubGraphT")()
    setattr(graph, field, [Absent()] * (limit.most + 1))
    model.subgraphs = [graph]
    Path("model.circle").write_bytes(pack(model, Format.CIRCLE))
    assert past(limit) in refusal("inspect", "model.circle")


def test_a_graph_counts_each_time_that_it_is_called(refusal):
    assert past(limits.LAYERS) in refusal("inspect", saved(branches(16, is_doubled=True)))


def test_rank(cli, refusal):
    shape = (2, 3) + (1,) * (limits.RANK.most - 2)
    assert cli("generate", saved(negations(shape)), "--cpu", "generic", "-o", "out")[0] == 0
    assert past(limits.RANK) in refusal("inspect", saved(negations((*shape, 1))))


def test_nesting(cli, refusal):
    assert cli("inspect", saved(branches(limits.NESTING.most)))[0] == 0
    for levels in (limits.NESTING.most + 1, 400):
        assert past(limits.NESTING) in refusal("inspect", saved(branches(levels)))


def test_a_model_that_never_was_a_file_has_the_same_limits():
    with pytest.raises(mcutool.UnsupportedError, match="nested graphs"):
        mcutool.Simulator(Model("deep", "circle", branches(limits.NESTING.most + 1)))


def test_tensor_bytes(refusal):
    model = saved(negations((limits.LARGEST_TENSOR // 4 + 1,)))
    error = refusal("generate", model, "--cpu", "generic", "-o", "out")
    assert f"the limit is {limits.LARGEST_TENSOR:,}" in error


def test_ram(refusal):
    model = saved(negations((limits.LARGEST_TENSOR // 4,), count=5))
    assert past(limits.RAM_BYTES) in refusal("generate", model, "--cpu", "generic", "-o", "out")


def test_weights():
    zeros = np.broadcast_to(np.float32(0), (limits.LARGEST_TENSOR // 4,))
    constants = tuple(Tensor("c", DType.FLOAT32, zeros.shape, data=zeros) for _ in range(5))
    with pytest.raises(mcutool.UnsupportedError, match=past(limits.WEIGHT_BYTES)):
        mcutool.Simulator(Model("heavy", "circle", Graph("main", (), constants, ())))


@pytest.mark.parametrize(
    ("name", "limit"),
    [("x.npy", limits.SAMPLE_BYTES), ("x.bin", limits.SAMPLE_BYTES), ("x.csv", limits.TEXT_BYTES)],
)
def test_sample_files(refusal, example, name, limit):
    assert past(limit) in refusal("run", example, "--input", sparse(name, limit.most + 1))


def test_an_archive_is_refused_before_it_is_unpacked(refusal, example):
    with zipfile.ZipFile("x.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("in0.npy", b"")
        archive.getinfo("in0.npy").file_size = limits.SAMPLE_BYTES.most + 1
    assert past(limits.SAMPLE_BYTES) in refusal("run", example, "--input", "x.npz")


@pytest.mark.parametrize("count", [10**15, 10**30])
def test_an_array_that_claims_more_than_it_holds(refusal, example, count):
    header = io.BytesIO()
    claim = {"descr": "<f4", "fortran_order": False, "shape": (count,)}
    np.lib.format.write_array_header_1_0(header, claim)
    Path("x.npy").write_bytes(header.getvalue())
    assert "not a whole NumPy file" in refusal("run", example, "--input", "x.npy")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("side", [9000, 10_000, 60_000])
def test_a_picture_is_refused_before_it_is_decoded(refusal, example, side):
    Path("x.pgm").write_bytes(b"P5 %d %d 255 " % (side, side))
    assert re.search("pixels.* limit", refusal("run", example, "--input", "x.pgm"))
    assert limits.PIXELS.most < Image.MAX_IMAGE_PIXELS


def test_a_sound_is_refused_before_it_is_decoded(refusal, example):
    with soundfile.SoundFile("x.wav", "w", 8000, 1, "PCM_U8") as sound:
        sound.truncate(limits.SAMPLE_BYTES.most // 8 + 1)
    assert past(limits.SAMPLE_BYTES) in refusal("run", example, "--input", "x.wav")


_GROWTH = """
import re, sys, pathlib, mcutool
def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
mcutool.inspect(sys.argv[1])
before = peak()
for model in sys.argv[2:]:
    assert not mcutool.inspect(model).unsupported_layers
print((peak() - before) * 1024)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="It reads the peak from /proc.")
def test_inspect_leaves_weights_in_the_file(example, tmp_path):
    builder, side = NamingBuilder(), 2048
    image = builder.input((1, 1, 1, side))
    for operator, shape in [
        ("CONV_2D", (side, 1, 1, side)),
        ("DEPTHWISE_CONV_2D", (1, 45, 45, side)),
        ("FULLY_CONNECTED", (side, side)),
    ]:
        weights = builder.constant(np.full(shape, len(operator)), DType.FLOAT32)
        image = builder.layer(operator, [image, weights])
    graph = builder.finish(image)
    flat, squashed = tmp_path / "flat.circle", tmp_path / "squashed.circle"
    flat.write_bytes(write_bytes(graph))
    squashed.write_bytes(write_bytes(replace(graph, layers=(squashed_layer(graph),))))
    command = [sys.executable, "-c", _GROWTH, example, flat, squashed]
    growth = int(subprocess.run(command, capture_output=True, check=True, cwd=ROOT).stdout)
    assert growth < weights.nbytes
