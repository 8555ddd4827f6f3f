"""`array[i] = row` as TensorFlow's converter spells it, and arrays that a loop updates in place."""

import numpy as np
import pytest

from mcutool.backend.compiler import compile_graph
from mcutool.ir.graph import DType, Layer, Tensor
from mcutool.ir.graph.options import ConcatenationOptions
from mcutool.support.errors import InferenceError
from mcutool.transforms.prepare import prepare
from tests.helpers import flow
from tests.helpers.checks import run_on_host, simulate
from tests.helpers.maker import Maker

ROWS, UNITS = 40, 5


def with_row(m, array, row, index, skipped=1):
    """The rows before `index`, then `row`, and then those from `skipped` further on."""
    join = ConcatenationOptions(axis=0)

    def vector(scalar, rest):
        return m.layer(
            "CONCATENATION", [m.layer("RESHAPE", [scalar, m.ints([1])]), m.ints([rest])], join
        )

    def cut(name, begin, size):
        result = Tensor(name, array.dtype, (1, 1), open_axes=(0, 1))
        m.append(Layer("SLICE", (array, begin, size), (result,)))
        return result

    head = cut("head", m.ints([0, 0]), vector(index, -1))
    tail = cut("tail", vector(m.layer("ADD", [index, m.ints(skipped)]), 0), m.ints([-1, -1]))
    result = Tensor("joined", array.dtype, array.shape)
    m.append(Layer("CONCATENATION", (head, row, tail), (result,), join))
    return result


def one_write(new_rows=1):
    m = Maker()
    inputs = m.input((ROWS, UNITS)), m.input((new_rows, UNITS)), m.input((), DType.INT32)
    return m.finish(with_row(m, *inputs, skipped=new_rows))


def sample(index, new_rows=1):
    array = np.arange(ROWS * UNITS, dtype=np.float32).reshape(ROWS, UNITS)
    return [array, np.full((new_rows, UNITS), -1, np.float32), np.array(index, np.int32)]


@pytest.mark.parametrize("run", [simulate, run_on_host])
@pytest.mark.parametrize("new_rows", [1, 2])
def test_only_a_write_of_one_row_becomes_one_layer(run, new_rows):
    graph, indices = one_write(new_rows), (0, 7, ROWS - new_rows)
    operators = [layer.operator for layer in prepare(graph).layers]
    assert (operators == ["REPLACE_ROW"]) == (new_rows == 1)
    results = run(graph, [sample(index, new_rows) for index in indices])
    for index, (result,) in zip(indices, results, strict=True):
        expected = sample(index)[0]
        expected[index : index + new_rows] = -1
        np.testing.assert_array_equal(result, expected)


@pytest.mark.parametrize("run", [simulate, run_on_host])
@pytest.mark.parametrize("index", [-1, ROWS])
def test_a_row_outside_the_array_stops_the_model(run, index):
    with pytest.raises(InferenceError, match="index"):
        run(one_write(), [sample(index)])


@pytest.mark.parametrize("reads_old", [False, True])
def test_a_loop_writes_in_place_unless_it_reads_the_old_array(reads_old):
    def body(n, index, array, row):
        written = with_row(n, array, row, index)
        seen = array if reads_old else written
        row = n.layer(
            "ADD", [row, n.layer("GATHER", [seen, n.layer("RESHAPE", [index, n.ints([1])])])]
        )
        return [n.layer("ADD", [index, n.ints(1)]), written, row]

    def is_due(n, index, *_):
        return [n.layer("LESS", [index, n.ints(ROWS)], dtype=DType.BOOL)]

    m = Maker()
    first = [m.ints(0), m.constant(sample(0)[0], DType.FLOAT32), m.input((1, UNITS))]
    graph = m.finish(flow.loop(m, first, is_due, body)[1])
    expected, row, _ = sample(0)
    for index in range(ROWS):
        expected[index], row = row, row + (expected[index] if reads_old else row)
    for run in (simulate, run_on_host):
        np.testing.assert_array_equal(run(graph, [[sample(0)[1]]])[0][0], expected)
    assert (compile_graph(graph).arena_bytes > 2 * expected.nbytes) == reads_old
