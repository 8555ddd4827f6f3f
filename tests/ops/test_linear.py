"""What the random cases of convolutions, dense layers and matrix products do not reach."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from mcutool.backend.compiler import compile_graph
from mcutool.ir.graph import DType, Layer, Quantization, Tensor
from mcutool.ir.graph.options import (
    BatchMatMulOptions,
    Conv2DOptions,
    DepthwiseConv2DOptions,
    FullyConnectedOptions,
    Padding,
    TransposeConvOptions,
    WeightsFormat,
)
from mcutool.ops.conv import Convolution
from mcutool.ops.forms import Form
from mcutool.options.settings import Settings
from mcutool.support.errors import ModelError, UnsupportedError
from tests.helpers import layers
from tests.helpers.checks import assert_c_matches_simulator, assert_same, run_on_host, simulate
from tests.helpers.maker import Maker
from tests.helpers.oracles import run_litert, run_tflite_micro
from tests.ops.cases import apply_formula
from tests.ops.cases.window import matmul

AS_WRITTEN = Settings(passes=False)
SOURCES = tuple(layers.USUAL_TYPES)


def by_formula(graph, samples):
    """For graphs whose layers read only inputs and constants."""

    def value(tensor, given):
        if tensor.dtype is DType.INT4:
            return tensor.values()
        return given.get(tensor, tensor.data)

    given = (dict(zip(graph.inputs, sample, strict=True)) for sample in samples)
    return [
        [apply_formula(layer, [value(t, each) for t in layer.inputs])[0] for layer in graph.layers]
        for each in given
    ]


def check(m, outputs):
    graph = m.finish(*outputs)
    samples = m.inputs_for(graph)
    assert_same(graph, simulate(graph, samples, AS_WRITTEN), by_formula(graph, samples))
    assert_c_matches_simulator(graph, samples, AS_WRITTEN)


def kernels(graph):
    return [step.kernel for step in compile_graph(graph, settings=AS_WRITTEN).program.steps]


def upsample(m, source, taps, strides, size, padding=Padding.SAME):
    weights, bias = layers.parameters(m, source, (2, *taps, source.shape[3]))
    options = TransposeConvOptions(padding=padding, stride_h=strides[0], stride_w=strides[1])
    inputs = [m.ints([source.shape[0], *size, 2]), weights, source, bias]
    quantization = m.quantization(source.dtype)
    return m.layer("TRANSPOSE_CONV", inputs, options, dtype=source.dtype, quantization=quantization)


def test_transposed_convolutions_of_every_small_geometry_match_tflite_micro():
    """This includes outputs that are cropped, and those that the input does not reach."""
    for padding, taps, stride in itertools.product(Padding, range(1, 7), range(1, 6)):
        m = Maker(padding.name, taps, stride)
        source = m.source((1, 3, 2, 2), DType.INT8)
        sizes = range(taps if padding is Padding.VALID else 1, 3 * stride + taps + 1)
        graph = m.finish(
            *(upsample(m, source, (taps, 2), (stride, 3), (n, 5), padding) for n in sizes)
        )
        samples = m.inputs_for(graph)[:1]
        assert_same(graph, simulate(graph, samples, AS_WRITTEN), run_tflite_micro(graph, samples))


@pytest.mark.parametrize(
    ("taps", "stride", "most_steps"), [(3, 1, 1), (2, 2, 2), (32, 32, 2), (64, 32, 8), (45, 32, 32)]
)
def test_a_transposed_convolution_takes_few_steps_and_stores_each_weight_once(
    taps, stride, most_steps
):
    m = Maker()
    source = m.source((1, 3, 3, 2), DType.INT8)
    made = kernels(m.finish(upsample(m, source, (taps, taps), (stride, stride), (3 * stride,) * 2)))
    assert len(made) <= most_steps
    assert sum(k.weights.size for k in made if isinstance(k, Convolution)) == 4 * taps * taps


def test_a_transposed_convolution_takes_a_computed_shape_from_the_file():
    m = Maker()
    graph = m.finish(layers.transposed_conv(m, layers.image(m, DType.INT8)))
    (layer,), shape = graph.layers, Tensor("shape", DType.INT32, (4,))
    computed = replace(
        graph,
        inputs=(*graph.inputs, shape),
        layers=(replace(layer, inputs=(shape, *layer.inputs[1:])),),
    )
    samples = m.inputs_for(graph)
    given = [[*sample, layer.input(0).data] for sample in samples]
    assert_same(graph, simulate(computed, given), simulate(graph, samples))


def test_weights_and_biases_may_be_computed():
    m = Maker("computed")
    makers = layers.conv, layers.depthwise, layers.dense, layers.transposed_conv
    graph = m.finish(*(make(m, layers.image(m, dtype)) for make in makers for dtype in SOURCES * 2))
    constants = [t for layer in graph.layers for t in layer.inputs[1:] if t.is_constant]
    fed = {tensor: replace(tensor, data=None) for tensor in constants}
    computed = replace(
        graph,
        inputs=(*graph.inputs, *fed.values()),
        layers=tuple(
            replace(each, inputs=tuple(fed.get(t, t) for t in each.inputs)) for each in graph.layers
        ),
    )
    samples = m.inputs_for(graph)
    given = [[*sample, *(tensor.data for tensor in fed)] for sample in samples]
    assert_same(graph, simulate(computed, given), simulate(graph, samples))
    assert_c_matches_simulator(computed, given)


def test_zeros_round_the_input_may_be_wider_than_the_window():
    m, outputs = Maker("zeros"), []
    for dtype in (*SOURCES, DType.INT8, DType.INT8) * 2:
        source = layers.image(m, dtype)
        depth, taps = source.shape[3], m.shape(2, 2, 3)
        zeros = tuple(m.integer(0, 6) for _ in range(4))
        options = {
            "zeros": zeros,
            "stride_w": m.integer(1, 3),
            "dilation_h_factor": m.integer(1, 2),
        }
        outputs += [
            layers.weighted(m, "CONV_2D", source, (3, *taps, depth), Conv2DOptions(**options)),
            layers.weighted(
                m,
                "DEPTHWISE_CONV_2D",
                source,
                (1, *taps, depth),
                DepthwiseConv2DOptions(**options),
                3,
            ),
        ]
    empty = m.source((1, 0, 2, 3), DType.INT8)
    outputs.append(
        layers.weighted(m, "CONV_2D", empty, (2, 1, 1, 3), Conv2DOptions(zeros=(1, 1, 0, 0)))
    )
    check(m, outputs)


@pytest.mark.parametrize("seed", range(10))
def test_uint8_convolutions_with_one_scale_match_litert(seed):
    m = Maker("uint8", seed)
    source = layers.image(m, DType.UINT8)
    weights, bias = layers.parameters(m, source, (5, 3, 2, source.shape[3]), per_channel=False)
    quantization = m.quantization(DType.UINT8)
    graph = m.finish(
        m.layer("CONV_2D", [source, weights, bias], Conv2DOptions(), quantization=quantization)
    )
    samples = m.inputs_for(graph)
    assert_same(graph, simulate(graph, samples), run_litert(graph, samples))


def test_only_integer_convolutions_overlook_the_axis_of_their_scales():
    def network(dtype):
        source = m.source((1, 3, 3, 2), dtype)
        quantization = Quantization.of([0.001, 0.003], axis=2)
        weights = m.constant(m.values((2, 2, 2, 2), DType.INT8), DType.INT8, quantization)
        return m.finish(m.layer("CONV_2D", [source, weights], Conv2DOptions()))

    m = Maker()
    graph = network(DType.INT8)
    samples = m.inputs_for(graph)
    assert_same(graph, simulate(graph, samples), run_tflite_micro(graph, samples))
    m = Maker()
    with pytest.raises(UnsupportedError, match="along axis 2"):
        compile_graph(network(DType.FLOAT32))


def test_dense_layers_that_tflite_micro_refuses():
    m = Maker("dense")
    source = m.source((3, 7), DType.INT8)
    int4, _ = layers.parameters(m, source, (5, 7), types=(DType.INT4, None))
    int4 = replace(int4, quantization=Quantization.of([0.02, 0.03, 0.04, 0.05, 0.06]))
    offset = m.constant(m.values((5, 7), DType.INT8), DType.INT8, Quantization.of(0.002, 9))
    shifted = m.source((3, 7), DType.INT16, Quantization.of(1e-4, 999))
    pairs = (source, int4), (source, offset), (shifted, offset)
    check(m, [m.layer("FULLY_CONNECTED", pair) for pair in pairs])


def test_sums_may_need_more_than_32_bits():
    m = Maker()
    source = m.source((2, 300), DType.INT16, Quantization.of(1, -32768), low=32000)
    weights = m.constant(np.full((1, 300), -32768), DType.INT16, Quantization.of(2**-15, 32767))
    check(m, [m.layer("FULLY_CONNECTED", [source, weights], quantization=Quantization.of(2048))])


def test_every_float16_weight_is_widened_exactly():
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16).reshape(-1, 1)
    m = Maker()
    graph = m.finish(
        m.layer("FULLY_CONNECTED", [m.input((1, 1)), m.constant(halves, DType.FLOAT16)])
    )
    ((actual,),) = run_on_host(graph, [[np.ones((1, 1), np.float32)]])
    largest = np.finfo(np.float32).max
    np.testing.assert_array_equal(actual, np.clip(halves.T.astype(np.float32), -largest, largest))


@pytest.mark.parametrize("dtype", [DType.INT4, DType.INT8, DType.INT16, DType.FLOAT16])
def test_small_weights_stay_small(dtype):
    m = Maker()
    graph = m.finish(layers.depthwise(m, layers.image(m, DType.FLOAT32), (dtype, None)))
    (kernel,) = kernels(graph)
    assert kernel.weights.stored().nbytes == graph.layers[0].input(1).nbytes


def test_shuffled_float_weights_are_put_back_in_order():
    m = Maker()
    source, plain = m.source((2, 5), DType.FLOAT32), m.values((32, 5), DType.FLOAT32)
    shuffled = [plain[block + row, k] for block in (0, 16) for k in range(5) for row in range(16)]
    weights = m.constant(np.reshape(shuffled, plain.shape), DType.FLOAT32)
    options = FullyConnectedOptions(weights_format=WeightsFormat.SHUFFLED_16X1_FLOAT32)
    graph = m.finish(m.layer("FULLY_CONNECTED", [source, weights], options))
    samples = m.inputs_for(graph)
    assert_same(graph, simulate(graph, samples), [[rows @ plain.T] for (rows,) in samples])


def test_matrix_products_of_rank_six_of_no_depth_and_of_a_constant_left_side():
    m = Maker("matmul")
    outputs = [matmul(m, "BATCH_MATMUL", Form((d, d), d), most_batch_axes=4) for d in SOURCES * 4]
    for dtype in (DType.FLOAT32, DType.INT8):
        for depth in (0, 3):
            left = m.constant(m.values((2, depth, 4), dtype), dtype, m.quantization(dtype))
            right = m.source((3, 1, 1, 2, depth, 5), dtype)
            outputs.append(
                m.layer("BATCH_MATMUL", [left, right], BatchMatMulOptions(adjoint_lhs=True))
            )
    check(m, outputs)


def test_a_batch_of_matrices_takes_one_step():
    m = Maker()
    sides = [m.source((9, 8, 3, 4), DType.INT8) for _ in range(2)]
    assert (
        len(kernels(m.finish(m.layer("BATCH_MATMUL", sides, BatchMatMulOptions(adjoint_rhs=True)))))
        == 1
    )


def shuffled(name):
    return FullyConnectedOptions(weights_format=WeightsFormat[f"SHUFFLED_{name}"])


@pytest.mark.parametrize(
    ("operator", "shapes", "options", "error", "reason"),
    [
        (
            "FULLY_CONNECTED",
            [(1, 16), (4, 16), (1, 4)],
            shuffled("4X16_INT8"),
            UnsupportedError,
            "4X16",
        ),
        (
            "FULLY_CONNECTED",
            [(1, 2), (4, 2), (1, 4)],
            shuffled("16X1_FLOAT32"),
            ModelError,
            "4 rows",
        ),
        ("BATCH_MATMUL", [(2, 3), (4, 2), (2, 2)], None, ModelError, "cannot multiply"),
        ("BATCH_MATMUL", [(3,), (3, 2), (2,)], None, ModelError, "2 axes"),
        ("BATCH_MATMUL", [(2, 1, 1), (3, 1, 1), (3, 1, 1)], None, ModelError, "broadcast"),
        (
            "CONV_2D",
            [(1, 2, 2, 1)] * 3,
            Conv2DOptions(dilation_h_factor=2**31 - 1),
            UnsupportedError,
            "too large",
        ),
        (
            "TRANSPOSE_CONV",
            [(4,), (2, 1, 1, 3), (1, 2, 2, 4), (1, 2, 2, 2)],
            None,
            ModelError,
            "cannot give",
        ),
        (
            "TRANSPOSE_CONV",
            [(4,), (2, 1, 1, 3), (1, 2, 2, 3), (1, 2, 2)],
            None,
            ModelError,
            "cannot give",
        ),
        (
            "TRANSPOSE_CONV",
            [(4,), *[(1, 1, 1, 1)] * 3],
            TransposeConvOptions(stride_w=0),
            ModelError,
            "stride",
        ),
    ],
)
def test_refusals(operator, shapes, options, error, reason):
    m = Maker()
    inputs = [
        m.input(shape, DType.INT32 if shape == (4,) else DType.FLOAT32) for shape in shapes[:-1]
    ]
    output = Tensor("output", DType.FLOAT32, shapes[-1])
    m.append(Layer(operator, tuple(inputs), (output,), options))
    with pytest.raises(error, match=reason):
        compile_graph(m.finish(output))
