"""Open axes, shape arithmetic, and sizes that depend on data."""

from pathlib import Path

import numpy as np
import pytest

import mcutool
from mcutool.backend.compiler import compile_graph
from mcutool.ir.graph import DType, Layer, Tensor
from mcutool.ir.graph.options import (
    ConcatenationOptions,
    PackOptions,
    ReducerOptions,
    SoftmaxOptions,
    StridedSliceOptions,
)
from mcutool.support.errors import InferenceError, ModelError, UnsupportedError
from mcutool.transforms.prepare import prepare
from tests.helpers.checks import assert_c_matches_simulator, assert_same, run_on_host, simulate
from tests.helpers.maker import Maker, save
from tests.helpers.oracles import run_litert

F32, I32 = DType.FLOAT32, DType.INT32


def unsized(m, operator, inputs, rank, options=None, dtype=None):
    """Adds a layer whose output is declared as exporters declare one of unknown size."""
    first = inputs[0]
    quantization = None if dtype else first.quantization
    name = f"{operator.lower()}_{m.integer(0, 10**6)}"
    result = Tensor(
        name, dtype or first.dtype, (1,) * rank, quantization, open_axes=(*range(rank),)
    )
    m.append(Layer(operator, tuple(inputs), (result,), options))
    return result


def vector(m, rows, dtype=I32):
    """An input with the given value in each sample."""
    tensor = m.source((len(rows[0]),), dtype)
    m.samples[tensor] = np.array(rows, dtype.numpy)
    return tensor


def random_slice(m, source):
    begins = [[m.integer(0, n - 1) for n in source.shape] for _ in range(3)]
    sizes = [
        [m.choice(-1, m.integer(1, n - start)) for start, n in zip(row, source.shape, strict=True)]
        for row in begins
    ]
    dtype = m.choice(I32, DType.INT64)
    return unsized(
        m, "SLICE", [source, vector(m, begins, dtype), vector(m, sizes, dtype)], source.rank
    )


def sliced_then_elementwise(m):
    part = random_slice(m, m.source(m.shape(), m.choice(F32, I32), low=1, high=9))
    scalar = m.constant(m.integer(1, 5), part.dtype)
    less = unsized(m, "SUB", [scalar, part], part.rank)
    ratio = unsized(m, "DIV", [unsized(m, "MUL", [less, part], part.rank), part], part.rank)
    return unsized(m, "LESS", [ratio, part], part.rank, dtype=DType.BOOL), ratio


def sliced_then_reduced(m):
    part = random_slice(m, m.source(m.shape(), F32))
    axes, keep = {m.integer(0, part.rank - 1) for _ in range(2)}, m.flip()
    rank = part.rank if keep else part.rank - len(axes)
    return [
        unsized(m, operator, [part, m.ints([*axes])], rank, ReducerOptions(keep_dims=keep))
        for operator in ("SUM", "MEAN", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD")
    ]


def centred_on_its_own_mean(m):
    part = random_slice(m, m.source(m.shape(2, 3), F32))
    mean = unsized(m, "MEAN", [part, m.ints([-1])], part.rank, ReducerOptions(keep_dims=True))
    return [unsized(m, "SUB", [part, mean], part.rank)]


def reshaped(m):
    source = m.source((2, 3, 2), m.choice(F32, DType.INT8))
    rows = [m.choice([3, 4], [-1, 2], [12, 1], [2, -1], [1, 12]) for _ in range(3)]
    result = unsized(m, "RESHAPE", [source, vector(m, rows)], 2)
    return result, unsized(m, "REDUCE_MAX", [result, m.ints([0])], 1, ReducerOptions())


def strided(m):
    source = m.source(m.shape(), F32)
    rank = source.rank
    shrink = m.integer(0, 2**rank - 1)
    begins = [[m.integer(-n, n - 1) for n in source.shape] for _ in range(3)]
    ends = [[m.integer(-6, 6) for _ in source.shape] for _ in range(3)]
    for begin, end in zip(begins, ends, strict=True):
        end[:] = [begin[a] + 1 if shrink >> a & 1 else end[a] for a in range(rank)]
    masks = {name: m.integer(0, 2**rank - 1) & ~shrink for name in ("begin_mask", "end_mask")}
    inputs = [source, vector(m, begins), vector(m, ends), m.ints([1] * rank)]
    options = StridedSliceOptions(shrink_axis_mask=shrink, **masks)
    return [unsized(m, "STRIDED_SLICE", inputs, rank - shrink.bit_count(), options)]


def joined(m):
    first, second = (random_slice(m, m.source((m.integer(1, 5),), F32)) for _ in range(2))
    inputs = [first, m.source((2,), F32), second]
    return [unsized(m, "CONCATENATION", inputs, 1, ConcatenationOptions())]


MAKERS = (
    sliced_then_elementwise,
    sliced_then_reduced,
    centred_on_its_own_mean,
    reshaped,
    strided,
    joined,
)


@pytest.mark.parametrize("make", MAKERS)
def test_sizes_from_data_match_litert(make):
    for seed in range(20):
        m = Maker(make.__name__, seed)
        graph = m.finish(*make(m))
        samples = m.inputs_for(graph)
        expected = [run_litert(graph, [sample])[0] for sample in samples]
        assert_same(graph, simulate(graph, samples), expected)


@pytest.mark.parametrize("make", MAKERS)
def test_sizes_from_data_match_in_c(make):
    m = Maker(make.__name__)
    graph = m.finish(*(output for _ in range(3) for output in make(m)))
    assert_c_matches_simulator(graph, m.inputs_for(graph))


@pytest.mark.parametrize("run", [simulate, run_on_host])
@pytest.mark.parametrize(
    ("begin", "size", "shape", "meaning"),
    [
        (-1, 2, (1, 2), "index"),
        (5, 2, (1, 2), "index"),
        (0, -2, (1, 2), "index"),
        (2**31 - 1, 2**31 - 1, (1, 2), "index"),
        (0, 4, (3, 1), "size"),
        (0, 4, (-2, -2), "size"),
        (0, 4, (2**30 + 1, 4), "size"),
    ],
)
def test_bad_sizes_end_with_a_status(run, begin, size, shape, meaning):
    m = Maker()
    part = unsized(
        m, "SLICE", [m.source((6,), F32), vector(m, [[begin]] * 3), vector(m, [[size]] * 3)], 1
    )
    graph = m.finish(unsized(m, "RESHAPE", [part, vector(m, [shape] * 3)], 2))
    with pytest.raises(InferenceError, match=f"{meaning} that comes from data"):
        run(graph, m.inputs_for(graph))


def test_a_slice_that_moves_but_keeps_its_size_is_an_ordinary_tensor():
    m = Maker()
    window = Tensor("window", F32, (2,))
    m.append(
        Layer("SLICE", (m.source((6,), F32), vector(m, [[0], [3], [4]]), m.ints([2])), (window,))
    )
    graph = m.finish(m.layer("SOFTMAX", [window], SoftmaxOptions()))
    samples = m.inputs_for(graph)
    assert_same(graph, simulate(graph, samples), run_litert(graph, samples))


def test_an_operator_that_needs_a_fixed_size_says_so():
    m = Maker()
    graph = m.finish(unsized(m, "SOFTMAX", [random_slice(m, m.source((6,), F32))], 1))
    with pytest.raises(UnsupportedError, match=r"layer 1 \(SOFTMAX.*depends on data"):
        compile_graph(graph)


def test_run_saves_each_samples_actual_shape(cli):
    m = Maker()
    part = unsized(m, "SLICE", [m.input((4,)), m.ints([0]), m.input((1,), I32)], 1)
    np.savez("in.npz", in0=[[1, 2, 3, 4]] * 2, in1=[[3], [1]])
    model = save(m.finish(part), Path("m.circle"))
    assert cli("run", model, "--input", "in.npz", "--output", "out.npz")[0] == 0
    assert np.load("out.npz")["out0"].tolist() == [[1, 2, 3], [1, 0, 0]]
    assert np.load("out.npz")["out0_shape"].tolist() == [[3], [1]]


@pytest.fixture
def flatten():
    """As Keras exports Flatten with an open batch."""
    m = Maker()
    image = m.input((None, 2, 3), name="image")
    options = StridedSliceOptions(shrink_axis_mask=1)
    shape = m.layer("SHAPE", [image], dtype=I32)
    batch = m.layer("STRIDED_SLICE", [shape, m.ints([0]), m.ints([1]), m.ints([1])], options)
    wanted = m.layer("PACK", [batch, m.ints(-1)], PackOptions(values_count=2))
    flat = Tensor("flat", F32, (1, 6), open_axes=(0,))
    m.append(Layer("RESHAPE", (image, wanted), (flat,)))
    return m.finish(flat)


@pytest.mark.parametrize("passes", [True, False])
def test_shape_arithmetic_folds_away(flatten, passes):
    graph = prepare(flatten, mcutool.Settings(shapes={"image": (5, 2, 3)}, passes=passes))
    assert [(layer.operator, layer.output.shape) for layer in graph.layers] == [("RESHAPE", (5, 6))]


@pytest.mark.parametrize(
    ("shape", "batch"),
    [(None, 1), ("4,2,3", 4), ("image=4x2x3", 4), ("in0=[4, 2, 3]", 4), ("(4, 2, 3)", 4)],
)
def test_an_open_batch_is_1_unless_chosen(cli, flatten, tmp_path, shape, batch):
    out = cli(
        "inspect", save(flatten, tmp_path / "m.circle"), *(["--shape", shape] if shape else [])
    )[1]
    assert f"float32[{batch}, 6]" in out


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ("4,2,4", "[?,2,3]"),
        ("0,2,3", "[?,2,3]"),
        ("x=4,2,3", "no input 'x'"),
        ("big", "not a shape"),
    ],
)
def test_a_shape_that_cannot_be_is_explained(cli, flatten, tmp_path, shape, message):
    status, _, err = cli("inspect", save(flatten, tmp_path / "m.circle"), "--shape", shape)
    assert status == 2
    assert message in err


def test_a_declared_shape_that_contradicts_its_layer_is_refused():
    m = Maker()
    m.append(Layer("ADD", (m.input((2, 3)),) * 2, (wrong := Tensor("sum", F32, (3, 2)),)))
    with pytest.raises(ModelError, match=r"gives \[2, 3\], not float32\[3, 2\]"):
        compile_graph(m.finish(wrong))


def test_constants_fold_unless_that_takes_more_flash():
    m = Maker()
    row = m.constant(np.arange(100), F32)
    doubled, tiled = m.layer("ADD", [row, row]), m.layer("TILE", [row, m.ints([50])])
    graph = prepare(m.finish(doubled, tiled))
    assert [layer.operator for layer in graph.layers] == ["TILE"]
    assert graph.outputs[0].data.tolist() == list(range(0, 200, 2))
