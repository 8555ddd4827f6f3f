import pytest

from mcutool.backend.compiler import compile_graph
from mcutool.backend.schedule import plan_program
from mcutool.backend.schedule.nesting import nest_parts
from mcutool.ir.graph import DType, Tensor
from mcutool.ir.graph.options import (
    ConcatenationOptions,
    Conv2DOptions,
    PackOptions,
    SplitOptions,
    UnpackOptions,
)
from mcutool.ops.copy import Copy
from mcutool.ops.lowering import lower
from mcutool.options.settings import Settings
from mcutool.sim.executor import Executor
from mcutool.targets.cpu import GENERIC
from tests.helpers import flow, layers
from tests.helpers.checks import assert_c_matches_simulator, assert_same, simulate
from tests.helpers.graphs import AS_WRITTEN
from tests.helpers.maker import Maker


def copies(program):
    return sum(isinstance(step.kernel, Copy) for step in program.steps)


def join(m, parts, axis=0):
    return m.layer("CONCATENATION", parts, ConcatenationOptions(axis=axis))


def halves(m, whole, axis=0):
    like = Tensor(f"half of {whole.name}", whole.dtype, (), whole.quantization)
    return m.layer_with_outputs("SPLIT", [m.ints(axis), whole], SplitOptions(num_splits=2), like)


def rows(m, whole, start, count):
    others = whole.rank - 1
    return m.layer(
        "SLICE", [whole, m.ints([start] + [0] * others), m.ints([count] + [-1] * others)]
    )


def unary(m, *sources):
    return [m.layer(m.choice("RELU", "RELU6", "RELU_N1_TO_1"), [each]) for each in sources]


def run_nested(m, *outputs, optimize="balanced"):
    """Checks the nested program against the plain one, and says how many copies went."""
    graph = m.finish(*outputs)
    plain, samples = lower(graph), m.inputs_for(graph)
    nested = nest_parts(plain)
    executor = Executor(plan_program(nested, GENERIC, Settings(optimize=optimize)))
    actual = [executor.invoke(sample) for sample in samples]
    assert_same(graph, actual, simulate(graph, samples, AS_WRITTEN))
    return copies(plain) - copies(nested)


CASES = {
    "join": (2, lambda m, x: [join(m, unary(m, x, x))]),
    "pack": (2, lambda m, x: [m.layer("PACK", unary(m, x, x), PackOptions(values_count=2))]),
    "join of joins": (4, lambda m, x: [join(m, [join(m, unary(m, x, x)), *unary(m, x)])]),
    "split": (2, lambda m, x: [layers.add(m, *halves(m, x))]),
    "unpack": (4, lambda m, x: unary(m, *m.layer_with_outputs("UNPACK", [x], UnpackOptions(), x))),
    "slice of a slice": (2, lambda m, x: unary(m, rows(m, rows(m, x, 1, 3), 1, 2))),
    "inner axis": (0, lambda m, x: [join(m, unary(m, *halves(m, x, 1)), 1)]),
    "inputs stay": (0, lambda m, x: [join(m, [x, m.source(x.shape, x.dtype)])]),
    "outputs stay": (0, halves),
    "one part twice": (0, lambda m, x: [join(m, unary(m, x) * 2)]),
    "padding": (0, lambda m, x: [m.layer("PAD", [*unary(m, x), m.ints([[1, 1], [0, 0]])])]),
}


@pytest.mark.parametrize("name", CASES)
def test_copies_go_where_the_layout_allows(name):
    m, (expected, build) = Maker(name), CASES[name]
    assert run_nested(m, *build(m, m.source((4, 8), DType.FLOAT32))) == expected


@pytest.mark.parametrize(("start", "expected"), [(1, 0), (2, 0), (4, 1)])
def test_a_part_starts_on_a_word(start, expected):
    m = Maker()
    assert run_nested(m, *unary(m, rows(m, m.source((40, 3), DType.INT8), start, 30))) == expected


def test_a_small_slice_does_not_keep_a_large_tensor_alive():
    m = Maker()
    part = rows(m, m.source((100, 4), DType.FLOAT32), 3, 1)
    assert run_nested(m, m.layer("TILE", [part, m.ints([100, 1])]), *unary(m, part)) == 0


def test_a_loop_reads_the_old_value_of_what_it_carries():
    def shift(n, x):
        first, second = halves(n, x)
        return [join(n, [layers.add(n, first, second), *unary(n, first)])]

    m = Maker()
    assert run_nested(m, *flow.repeat(m, m.ints([3]), [m.source((4, 8), DType.FLOAT32)], shift)) > 0


def tangle(m, dtype):
    """Images that are cut into bands, convolved and stacked at random."""
    images = [m.source((1, 8, 4, 4), dtype)]
    for _ in range(9):
        x, other = m.choice(*images[-3:]), m.choice(*images)
        kind, height = m.integer(0, 4), x.shape[1]
        if kind == 0 and height % 2 == 0:
            images += halves(m, x, 1)
        elif kind == 1:
            parts = [m.layer("RELU", [t], quantization=x.quantization) for t in (x, other)]
            images.append(join(m, [m.choice(x, parts[0]), parts[1]], 1))
        elif kind == 2 and other.shape == x.shape:
            images.append(layers.add(m, x, other))
        else:
            images.append(layers.weighted(m, "CONV_2D", x, (4, 3, 3, 4), Conv2DOptions()))
    return unary(m, *images[-2:])


@pytest.mark.parametrize("optimize", ["speed", "ram"])
def test_random_tangles(optimize):
    makers = [Maker(seed) for seed in range(12)]
    assert sum(run_nested(m, *tangle(m, DType.INT8), optimize=optimize) for m in makers) > 12


def test_c_reads_and_writes_parts():
    m = Maker()
    x, quantization = m.source((1, 12, 5, 4), DType.INT8), m.quantization(DType.INT8)
    bands = [
        layers.weighted(m, "CONV_2D", t, (4, 3, 3, 4), Conv2DOptions()) for t in halves(m, x, 1)
    ]
    graph = m.finish(join(m, [m.layer("RELU", [t], quantization=quantization) for t in bands], 1))
    settings = Settings(optimize="speed")
    assert copies(compile_graph(graph, settings=settings).program) == 0
    assert copies(compile_graph(graph, settings=AS_WRITTEN).program) == 4
    assert_c_matches_simulator(graph, m.inputs_for(graph), settings)


@pytest.mark.parametrize("operator", ["ADD", "SUB", "MUL", "MAXIMUM"])
@pytest.mark.parametrize("dying", [0, 1])
def test_an_elementwise_layer_replaces_either_operand(operator, dying):
    m, quantization = Maker(), Maker().quantization(DType.INT8)
    operands = [m.source((256,), DType.INT8, quantization) for _ in range(2)]
    graph = m.finish(m.layer(operator, operands), operands[1 - dying])
    assert compile_graph(graph).arena_bytes == 512
