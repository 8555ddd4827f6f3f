"""Squashed models: their stored form, and that every command takes them as it takes flat ones."""

import json
import mmap
import zlib
from pathlib import Path

import numpy as np
import pytest

import mcutool
from mcutool.backend.compiler import compile_graph
from mcutool.formats import payload
from mcutool.formats.reader import read_bytes
from mcutool.formats.writer import write_bytes
from mcutool.frontend.model import graph_of
from mcutool.ir.graph import DType, Graph, Layer, Tensor
from mcutool.ir.graph.options import CustomOptions
from mcutool.ir.graph.squash import SquashedOptions, inline_subnets, squashed_layer, subnet_of
from mcutool.targets.cpu import find_cpu
from mcutool.transforms.splitting.cutting import cut_graph, intervals
from mcutool.transforms.splitting.squash import squash_part
from tests.formats.test_conversion import first_output
from tests.helpers import flow
from tests.helpers.graphs import DTYPES, random_graph
from tests.helpers.maker import Maker, save
from tests.helpers.needs import need_corpus

X, Y, Z = (Tensor(name, DType.FLOAT32, (4,)) for name in "xyz")
NEGATION = Graph("inner", (X,), (Y,), (Layer("NEG", (X,), (Y,)),))


@pytest.fixture
def squashed(example, tmp_path):
    mcutool.squash(example, tmp_path / "squashed.circle", at=0, main=1)
    return tmp_path / "squashed.circle"


def carrying(data, output=Y):
    layer = Layer("CUSTOM", (X,), (output,), CustomOptions(name=SquashedOptions.name, data=data))
    return write_bytes(Graph("main", (X,), (output,), (layer,)))


def test_the_macs_in_a_loop_count_towards_the_main_part(tmp_path):
    def dense(m, x, units):
        weights = m.constant(np.ones((units, x.shape[1])), DType.FLOAT32)
        return m.layer("FULLY_CONNECTED", [x, weights, None])

    m = Maker(0)
    (looped,) = flow.repeat(m, m.ints([3]), [m.input((1, 8))], lambda n, x: [dense(n, x, 8)])
    model = save(m.finish(dense(m, looped, 2)), tmp_path / "loop.circle")
    squashed = mcutool.squash(model, tmp_path / "squashed.circle", at=0)
    assert (squashed.part, squashed.macs) == (0, 64)
    again = mcutool.squash(tmp_path / "squashed.circle", tmp_path / "again.circle", at=0)
    assert (again.part, again.macs) == (0, 64)


def there_and_back(graph, cuts, main):
    squashed = squash_part(graph, cut_graph(graph, intervals(graph, cuts)), main)
    return inline_subnets(read_bytes(write_bytes(squashed))[0])


@pytest.mark.parametrize("seed", range(16))
def test_any_part_of_a_random_graph_comes_back_as_it_was(seed):
    m = Maker("squash", seed)
    graph = random_graph(m, DTYPES[seed % len(DTYPES)])
    cuts = {m.integer(0, len(graph.layers) - 2) for _ in range(2)}
    assert write_bytes(there_and_back(graph, cuts, m.integer(0, len(cuts)))) == write_bytes(graph)


@pytest.mark.parametrize("main", [0, 1])
def test_what_two_parts_share_is_not_doubled(main):
    constant = Tensor("c", DType.FLOAT32, (4,), data=np.ones(4, np.float32))
    derived = Tensor("d", DType.FLOAT32, (4,))
    layers = (
        Layer("NEG", (constant,), (derived,)),
        Layer("ADD_N", (X, constant, derived), (Y,)),
        Layer("ADD_N", (Y, constant, derived), (Z,)),
    )
    graph = Graph("main", (X,), (Z,), layers)
    assert write_bytes(there_and_back(graph, [1], main)) == write_bytes(graph)


def test_version_1_is_read_as_documented():
    file = write_bytes(NEGATION)
    header = b"MCSQ" + np.array([1, len(file), zlib.crc32(file)], "<u4").tobytes()
    (layer,) = inline_subnets(read_bytes(carrying(header + file))[0]).layers
    assert layer.label == "layer 0 of graph 'inner' (NEG 'y')"


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda data: data[:4] + b"\2" + data[5:], "newer mcutool: in layer 0.* version 2"),
        (lambda data: b"", "damaged: in layer 0.* no header"),
        (lambda data: data[:-4], "where its header says"),
        (lambda data: data[:-1] + b"?", "checksum"),
        (lambda data: payload.wrap(b"not a model"), "not a circle model"),
        (lambda data: payload.wrap(data[16:60]), "damaged"),
    ],
)
def test_a_bad_payload_is_refused(spoil, reason):
    with pytest.raises(mcutool.ModelError, match=reason):
        read_bytes(carrying(spoil(payload.wrap(write_bytes(NEGATION)))))


def test_a_subnet_must_suit_its_layer():
    with pytest.raises(mcutool.ModelError, match="other inputs or outputs"):
        read_bytes(carrying(payload.wrap(write_bytes(NEGATION)), Tensor("y", DType.INT8, (4,))))


def test_nesting_is_bounded_and_each_graph_has_its_own_name():
    graph = NEGATION
    for _ in range(payload.DEEPEST):
        graph = Graph("inner", (X,), (Y,), (squashed_layer(graph),))
    read, _ = read_bytes(write_bytes(graph))
    assert len({each.layers[0].origins[0].graph for each in read.walk()}) == payload.DEEPEST + 1
    assert [layer.operator for layer in inline_subnets(read).layers] == ["NEG"]
    with pytest.raises(mcutool.UnsupportedError, match="8 deep"):
        write_bytes(Graph("main", (X,), (Y,), (squashed_layer(graph),)))
    with pytest.raises(mcutool.ModelError, match="8 deep"):
        read_bytes(carrying(payload.wrap(write_bytes(graph))))


def test_weights_stay_aligned_in_the_mapped_file(squashed, monkeypatch):
    monkeypatch.setattr("mcutool.formats.files._MAPPED_FROM_BYTES", 0)
    subnet = subnet_of(graph_of(squashed).layers[1])
    weights = [tensor.data for tensor in subnet.tensors() if tensor.is_constant]
    assert weights
    for owner in weights:
        assert owner.ctypes.data % 16 == 0
        while not isinstance(owner, mmap.mmap):
            owner = owner.obj if isinstance(owner, memoryview) else owner.base


def test_the_plan_is_the_flat_models(example, squashed):
    flat, other = (
        compile_graph(graph_of(file), find_cpu("cortex-m4")) for file in (example, squashed)
    )
    assert other.arena_bytes == flat.arena_bytes
    assert [type(s.routine) for s in other.program.steps] == [
        type(s.routine) for s in flat.program.steps
    ]


def test_inspect_shows_one_layer_and_opens_it(cli, example, squashed):
    flat, closed = mcutool.inspect(example), mcutool.inspect(squashed)
    assert (closed.macs, closed.weight_bytes) == (flat.macs, flat.weight_bytes)
    assert closed.layers[1].macs == sum(layer.macs for layer in flat.layers[1:])
    _, out, _ = cli("inspect", squashed)
    assert "--open 1" in out
    assert "Total: 2 layers" in out
    opened = json.loads(cli("inspect", squashed, "--open", closed.layers[1].name, "--json")[1])
    assert [layer["name"] for layer in opened["layers"]] == [each.name for each in flat.layers[1:]]
    status, _, error = cli("inspect", squashed, "--open", "0")
    assert status == 2
    assert "is not squashed" in error


def test_a_layer_that_cannot_run_shows_through(tmp_path):
    unknown = Layer("CUSTOM", (X,), (Y,), CustomOptions(name="Mine"))
    layer = squashed_layer(Graph("inner", (X,), (Y,), (unknown,)))
    (tmp_path / "m.circle").write_bytes(write_bytes(Graph("main", (X,), (Y,), (layer,))))
    found = mcutool.inspect(tmp_path / "m.circle")
    assert found.unsupported_layers == 1
    assert "layer 0 of graph 'inner' (Mine 'y')" in found.layers[0].unsupported


def test_the_report_counts_the_subnet_once_and_names_its_layers(cli, example, squashed):
    assert cli("report", squashed, "--board", "nrf52", "-o", "page.html")[0] == 0
    page = Path("page.html").read_text(encoding="utf-8")
    assert "part_1:0" in page
    macs, inside = mcutool.inspect(example).macs, mcutool.inspect(squashed).layers[1].macs
    assert inside
    assert f"{macs:,}" in page
    assert f"{macs + inside:,}" not in page


def test_a_squashed_model_can_be_split_and_squashed_again(example, squashed, tmp_path):
    mcutool.split(squashed, tmp_path / "parts", at=0)
    assert mcutool.inspect(tmp_path / "parts" / "part_1.circle").layers[0].subnet == "part_1"
    mcutool.squash(squashed, tmp_path / "twice.circle", at=0, main=1)
    mcutool.unsquash(tmp_path / "twice.circle", tmp_path / "flat.circle")
    assert (tmp_path / "flat.circle").read_bytes() == write_bytes(graph_of(example))


def test_unsquash_restores_the_graph(cli, example, squashed):
    assert cli("unsquash", squashed, "-o", "flat.circle")[0] == 0
    assert Path("flat.circle").read_bytes() == write_bytes(graph_of(example))


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("unsquash squashed.circle -o ./squashed.circle", "replace"),
        ("split squashed.circle --at 0 --squash squashed.circle", "replace"),
        ("split squashed.circle --at 0 --squash new.circle --main 2", "no part 2"),
        ("split squashed.circle --at 0 --squash new.tflite", "End its name in .circle"),
        ("split squashed.circle --at 0 --squash new.circle -o parts", "one of"),
        ("split squashed.circle --at 0 --main 0 -o parts", "--squash"),
        ("convert squashed.circle new.tflite", "is squashed"),
    ],
)
def test_a_refusal_writes_nothing(cli, squashed, command, reason):
    before = squashed.read_bytes()
    status, _, error = cli(*command.split())
    assert status == 2
    assert reason in error
    assert [(file, file.read_bytes()) for file in squashed.parent.iterdir()] == [(squashed, before)]


def test_squashed_mlperf_ic_passes_on_the_nrf52(cli):
    model = need_corpus() / "mlperf" / "ic.circle"
    assert cli("split", model, "--at", 1, "--at", 7, "--squash", "ic.circle")[0] == 0
    verdict = mcutool.test("ic.circle", board="nrf52", on="emulator", samples=1)
    assert verdict.passed
    assert SquashedOptions.name not in verdict.to_json()


def test_litert_runs_a_subnet_as_the_simulator_does(tmp_path):
    model, subnet = tmp_path / "kws.circle", tmp_path / "subnet.tflite"
    made = mcutool.squash(need_corpus() / "mlperf" / "kws.circle", model, at=[1, 4], main=1)
    mcutool.convert(model, subnet, subnet=made.number)
    sample = np.random.default_rng(0).integers(-128, 0, mcutool.load(subnet).inputs[0].shape, "i1")
    (expected,) = mcutool.run(subnet, [sample])
    np.testing.assert_array_equal(
        first_output(subnet.read_bytes(), sample).ravel(), expected.ravel()
    )
