"""The three ways of saying where to cut, and the command."""

import json
from itertools import combinations, pairwise

import numpy as np
import pytest

import mcutool
from mcutool import UsageError
from mcutool.ir.graph import DType
from mcutool.transforms.splitting.balance import SLACK, choose_cuts
from tests.helpers.graphs import random_graph
from tests.helpers.maker import Maker, save

HEAD = "[partition]\nbackends=cpu,npu\ndefault=cpu\ncomply=opcode\n"
BY_OPERATOR = f"{HEAD}\n[OPCODE]\nNEG=npu\nDIV=npu\n"
BY_NAME = HEAD.replace("opcode", "opname") + "[OPNAME]\nNet/b;x:0=npu\nd=npu\ne=npu\n"


@pytest.mark.parametrize("seed", range(40))
def test_the_chosen_cuts_are_the_best_of_all(seed):
    random = np.random.default_rng(seed)
    work = random.integers(0, 100, 11).tolist()
    traffic = {int(cut): int(random.integers(1, 4)) for cut in random.permutation(10)[:8]}
    count = int(random.integers(1, 7))

    def score(cuts):
        edges = pairwise((-1, *cuts, len(work)))
        return sum(map(traffic.get, cuts)), max(sum(work[a + 1 : b + 1]) for a, b in edges)

    scores = {cuts: score(cuts) for cuts in combinations(sorted(traffic), count - 1)}
    limit = min(heaviest for _, heaviest in scores.values()) * SLACK
    best = min(each for each in scores.values() if each[1] <= limit)
    assert scores[tuple(choose_cuts(work, traffic, count))] == best


@pytest.mark.parametrize("dtype", [DType.INT8, DType.FLOAT32])
def test_a_random_graph_splits_into_as_many_parts_as_asked(split, dtype):
    m = Maker("balance", dtype)
    graph = random_graph(m, dtype, blocks=4)
    assert len(split(graph, m.inputs_for(graph), parts=3).parts) == 3


@pytest.fixture
def fork():
    m = Maker()
    a = m.layer("ABS", [m.source((4,), DType.FLOAT32)], name="a")
    b = m.layer("NEG", [a], name="Net/b;x:0")
    c = m.layer("SQUARE", [a], name="c")
    d = m.layer("NEG", [c], name="d")
    e = m.layer("NEG", [m.layer("ADD", [b, d], name="sum")], name="e")
    graph = m.finish(e)
    return graph, m.inputs_for(graph)


@pytest.fixture
def model(fork, tmp_path):
    return save(fork[0], tmp_path / "fork.circle")


@pytest.mark.parametrize(
    "content",
    [
        BY_OPERATOR.encode(),
        BY_NAME.encode(),
        f"{HEAD}[OPCODE]\n_=npu\nABS=cpu\nSQUARE=cpu\nadd=cpu\n[OPNAME]\nother=npu".encode(),
        BY_OPERATOR.replace("\n", "\r\n").encode("utf-8-sig"),
        BY_NAME.encode("utf-16"),
        ("; note\n# note\n" + BY_NAME).replace("=", " = ").replace("\nd", "\n\td").encode(),
    ],
    ids=["opcode", "opname", "underscore", "windows", "utf-16", "typed"],
)
def test_backends_that_alternate_give_parts_that_can_run_in_turn(split, fork, tmp_path, content):
    (tmp_path / "fork.part").write_bytes(content)
    result = split(*fork, part_file=tmp_path / "fork.part")
    assert [(part.backend, part.layers) for part in result.parts] == [
        ("cpu", (0, 2)),
        ("npu", (1, 3)),
        ("cpu", (4,)),
        ("npu", (5,)),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no value for 'backends'"),
        ("NEG=npu", "not a .part file"),
        (BY_OPERATOR + "NEG=cpu", "'NEG' .* already exists"),
        (BY_OPERATOR + "neg=cpu", "layer 1 .* both 'npu' and 'cpu'"),
        (BY_OPERATOR + "ADD=gpu", "backend 'gpu'"),
        (BY_OPERATOR + "CONV2D=npu", "nearest names are 'CONV_2D'"),
        (BY_NAME + "summ=npu", "nearest names are 'sum'"),
        (BY_OPERATOR.replace("OPCODE", "OPCODES"), r"section \[OPCODES\]"),
        (BY_OPERATOR.replace("opcode", "opname"), r"no \[OPNAME\] section"),
        (BY_OPERATOR.replace("opcode", "order"), "comply=order"),
        (BY_OPERATOR.replace("default", "fallback"), "unknown key 'fallback'"),
    ],
)
def test_a_faulty_part_file_is_explained(model, tmp_path, text, message):
    (tmp_path / "fork.part").write_text(text)
    with pytest.raises(UsageError, match=message):
        mcutool.split(model, tmp_path / "out", part_file=tmp_path / "fork.part")


@pytest.mark.parametrize(
    "words", [("1", "3"), ("3", "--at", "1", "1"), ("1,3",), ("Net/b;x:0", "d")], ids=" ".join
)
def test_the_command_prints_the_parts_and_writes_their_wiring(cli, model, tmp_path, words):
    status, out, _ = cli("split", "--at", *words, model, "-o", "out")
    wiring = json.loads((tmp_path / "out" / "parts.json").read_text())
    assert (status, wiring["format"]) == (0, 1)
    assert [part["layers"] for part in wiring["parts"]] == [[0, 1], [2, 3], [4, 5]]
    ram = mcutool.compile(tmp_path / "out" / "part_1.circle", cpu="generic").arena_bytes
    assert out.splitlines()[2].split() == f"part_1.circle 2-3 0 {ram} B 0 B 16 B".split()
    assert "48 bytes" in out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("--at", "net/b"), "nearest names are 'Net/b;x:0', "),
        (("--at", "1", "6"), "no layer 6"),
        (("--at", "e"), "which is the last"),
        (("--parts", "0"), "Ask for 1 to 6"),
        (("--parts", "2", "--at", "1"), "one way of choosing"),
        ((), "one way of choosing"),
        (("--part-file", "absent.part"), "Cannot read 'absent.part'"),
        (("--at", "1", "--ram-budget", "17"), "part_0.circle: "),
    ],
)
def test_a_refusal_writes_nothing(cli, model, tmp_path, words, message):
    status, _, err = cli("split", model, *words, "-o", "out")
    assert status == 2
    assert message in err
    assert not (tmp_path / "out").exists()


def test_a_name_that_two_layers_have_is_refused(split):
    m = Maker()
    x = m.source((4,), DType.FLOAT32)
    for _ in range(3):
        x = m.layer("NEG", [x], name="twin")
    with pytest.raises(UsageError, match="named 'twin': 0, 1, 2"):
        split(m.finish(x), [], at="twin")


def test_a_second_split_replaces_the_first_but_never_its_own_source(cli, model, tmp_path):
    def contents():
        return {file.name: file.read_bytes() for file in (tmp_path / "out").iterdir()}

    cli("split", model, "--at", 1, 3, "-o", "out")
    before = contents()
    for source in ("out/part_0.circle", "out/../out/part_2.circle"):
        status, _, err = cli("split", source, "--at", 0, "-o", "out")
        assert (status, contents()) == (2, before)
        assert "its own source" in err
    cli("split", model, "--at", 1, "-o", "out")
    assert before.keys() - contents().keys() == {"part_2.circle"}
