"""What the random layers of test_operators.py leave out, because other runtimes do."""

from dataclasses import replace

import numpy as np
import pytest

from mcutool.backend.compiler import compile_graph
from mcutool.ir.graph import DType, Quantization
from mcutool.ir.graph import options as o
from mcutool.ops.forms import Reference
from mcutool.ops.registry import operators
from mcutool.support.errors import InferenceError, ModelError, UnsupportedError
from tests.helpers.checks import assert_c_matches_simulator, assert_same, run_on_host, simulate
from tests.helpers.maker import Maker
from tests.helpers.oracles import run_litert
from tests.ops.cases import add_case
from tests.ops.test_operators import AS_WRITTEN, run_formula

COMPUTING = {"SHAPE", "BROADCAST_ARGS", "RANGE", "RESIZE_BILINEAR"}
MOVING = [
    name
    for name, operator in operators().items()
    if ".movement." in operator.lower.__module__ and name not in COMPUTING
]


def free_forms(name):
    return [
        replace(form, reference=Reference.FORMULA)
        for form in operators()[name].forms
        if form.output is not DType.COMPLEX64
    ]


@pytest.mark.parametrize("name", MOVING)
def test_every_rank_and_option_matches_numpy(name):
    forms = free_forms(name)
    for seed in range(42):
        m = Maker(name, seed)
        graph = m.finish(*add_case(m, name, forms[seed % len(forms)]))
        samples = m.inputs_for(graph)
        assert_same(graph, simulate(graph, samples, AS_WRITTEN), run_formula(graph, samples))


def test_c_matches_at_every_rank_and_with_empty_tensors():
    m = Maker("ranks")
    graph = m.finish(
        *(t for name in MOVING for form in free_forms(name)[:4] for t in add_case(m, name, form))
    )
    samples = m.inputs_for(graph)
    assert_same(
        graph, run_on_host(graph, samples, AS_WRITTEN), simulate(graph, samples, AS_WRITTEN)
    )


def test_an_offset_end_counts_from_the_begin():
    """LiteRT takes such an end as the size of the output, so it has no masks or clamping."""
    m = Maker("offset")
    bounds = m.ints([1, -4, 0]), m.ints([2, 3, 4]), m.ints([1, 1, 2])
    inputs = [m.source((4, 5, 6), DType.FLOAT32), *bounds]
    graph = m.finish(m.layer("STRIDED_SLICE", inputs, o.StridedSliceOptions(offset=True)))
    samples = m.inputs_for(graph)
    assert_same(graph, simulate(graph, samples, AS_WRITTEN), run_litert(graph, samples))


def test_runs_of_every_length_and_alignment():
    m, outputs = Maker("runs"), []
    for dtype in DType.INT8, DType.INT16:
        source = m.source((4, 13), dtype)
        for length in range(1, 10):
            part = m.layer("SLICE", [source, m.ints([0, length % 4]), m.ints([4, length])])
            outputs.append(m.layer("CONCATENATION", [part, source], o.ConcatenationOptions(axis=1)))
    graph = m.finish(*outputs)
    assert_c_matches_simulator(graph, m.inputs_for(graph), AS_WRITTEN)


@pytest.mark.parametrize(
    ("operator", "arguments", "options"),
    [
        ("RESHAPE", [[3, 2]], None),
        ("SQUEEZE", [], None),
        ("EXPAND_DIMS", [0], None),
        ("TRANSPOSE", [[1, 0, 2]], None),
        ("SLICE", [[0, 0, 0], [-1, 1, 3]], None),
        ("STRIDED_SLICE", [[0, 0], [9, 0], [1, 1]], o.StridedSliceOptions(shrink_axis_mask=2)),
        ("REVERSE_V2", [[1]], None),
        ("CONCATENATION", [], None),
        ("PACK", [], None),
        ("TILE", [[1, 1, 1]], None),
        ("BROADCAST_TO", [[1, 2, 1, 3]], None),
        ("PAD", [[[0, 0]] * 3], None),
        ("MIRROR_PAD", [[[0, 0]] * 3], None),
    ],
)
def test_a_layer_that_moves_nothing_makes_no_call(operator, arguments, options):
    m = Maker()
    graph = m.finish(m.layer(operator, [m.input((2, 1, 3)), *map(m.ints, arguments)], options))
    assert compile_graph(graph, settings=AS_WRITTEN).program.steps == ()


@pytest.mark.parametrize(
    ("operator", "arguments", "options", "reason"),
    [
        ("RESHAPE", [[5, -1]], None, "cannot take the shape"),
        ("SQUEEZE", [], o.SqueezeOptions(squeeze_dims=(1,)), "cannot lose"),
        ("EXPAND_DIMS", [5], None, "no axis 5"),
        ("TRANSPOSE", [[0, 1, 1, 2]], None, "axis twice"),
        ("TRANSPOSE", [[0, 1]], None, "2 entries, not 4"),
        ("SLICE", [[0, 1, 0, 0], [1, 2, 1, 1]], None, "has no part"),
        ("STRIDED_SLICE", [[0], [1], [0]], None, "stride of zero"),
        ("STRIDED_SLICE", [[1], [2], [1]], o.StridedSliceOptions(shrink_axis_mask=1), "no index 1"),
        ("STRIDED_SLICE", [[1] * 5] * 3, None, "more axes"),
        ("STRIDED_SLICE", [[1] * 2] * 3, o.StridedSliceOptions(ellipsis_mask=3), "one ellipsis"),
        ("REVERSE_V2", [[1, -3]], None, "axis twice"),
        ("SPLIT_V", [[1, 3], 2], None, "does not split"),
        ("TILE", [[1, 1, -1, 1]], None, "negative"),
        ("BROADCAST_TO", [[2, 1, 4]], None, "does not broadcast"),
        ("PAD", [[[0, -1]] * 4], None, "negative"),
        ("MIRROR_PAD", [[[0, 1]] * 4], None, "cannot mirror"),
        ("SPACE_TO_DEPTH", [], o.SpaceToDepthOptions(block_size=2), "do not tile"),
        ("DEPTH_TO_SPACE", [], None, "must be positive"),
        ("SPACE_TO_BATCH_ND", [[0], [[0, 0]]], None, "cannot have blocks"),
        ("BATCH_TO_SPACE_ND", [[1], [[2, 1]]], None, "crops more"),
        ("GATHER", [[0, 0]], o.GatherOptions(axis=1, batch_dims=1), "cannot share"),
        ("GATHER_ND", [[0] * 5], None, "does not hold positions"),
        ("RESIZE_BILINEAR", [[0, 2]], None, "cannot be resized"),
    ],
)
def test_a_malformed_layer_is_rejected(operator, arguments, options, reason):
    m = Maker()
    with pytest.raises(ModelError, match=reason):
        m.layer(operator, [m.input((1, 2, 3, 4)), *map(m.ints, arguments)], options)


def test_a_change_of_scale_is_refused():
    m = Maker()
    source = m.source((2, 3), DType.INT8, Quantization.of(0.5))
    result = m.layer("TRANSPOSE", [source, m.ints([1, 0])], quantization=Quantization.of(0.25))
    with pytest.raises(UnsupportedError, match="same scale"):
        compile_graph(m.finish(result), settings=AS_WRITTEN)


def pick(m, operator, indices):
    """Takes from three rows."""
    if operator == "EMBEDDING_LOOKUP":
        table = m.constant(np.ones((3, 2)), DType.INT8, Quantization.of(0.5))
        return m.finish(m.layer(operator, [indices, table], dtype=DType.FLOAT32))
    return m.finish(m.layer(operator, [m.constant(np.ones((3, 2)), DType.FLOAT32), indices]))


PICKING = ["GATHER", "GATHER_ND", "EMBEDDING_LOOKUP"]


@pytest.mark.parametrize("operator", PICKING)
@pytest.mark.parametrize("index", [-1, 3])
def test_a_constant_index_out_of_range_is_rejected(operator, index):
    m = Maker()
    with pytest.raises(ModelError, match="lies outside"):
        compile_graph(pick(m, operator, m.ints([index])), settings=AS_WRITTEN)


@pytest.mark.parametrize("operator", PICKING)
@pytest.mark.parametrize("run", [simulate, run_on_host])
@pytest.mark.parametrize("index", [-1, 3, 2**32])
def test_an_index_from_data_is_checked(operator, run, index):
    m = Maker()
    graph = pick(m, operator, m.input((1,), DType.INT64))
    with pytest.raises(InferenceError, match="out of range"):
        run(graph, [[np.array([index], np.int64)]], AS_WRITTEN)
