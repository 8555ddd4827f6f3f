"""Each rule fires where it should, declines where it must, and leaves the outputs as they were."""

from dataclasses import replace

import numpy as np
import pytest

from mcutool.ir.graph import DType, Quantization
from mcutool.ir.graph.options import (
    Activation,
    AddOptions,
    Conv2DOptions,
    DepthwiseConv2DOptions,
    FullyConnectedOptions,
    MulOptions,
    Padding,
    Pool2DOptions,
    SoftmaxOptions,
    SplitOptions,
    SqueezeOptions,
    StridedSliceOptions,
    TransposeConvOptions,
)
from mcutool.transforms.prepare import prepare
from tests.helpers import layers
from tests.helpers.checks import assert_c_matches_simulator
from tests.helpers.graphs import DTYPES, cleaned
from tests.helpers.maker import Maker

F32, I8 = DType.FLOAT32, DType.INT8
IMAGE = (1, 7, 6, 3)
VALID = Padding.VALID
every_dtype = pytest.mark.parametrize("dtype", DTYPES)


@pytest.fixture
def m(request):
    return Maker(request.node.name)


def conv(m, source, taps=(3, 3), channels=5, **options):
    shape = channels, *taps, source.shape[3]
    return layers.weighted(m, "CONV_2D", source, shape, Conv2DOptions(**options))


def depthwise(m, source, taps=(3, 3), **options):
    shape, options = (1, *taps, source.shape[3]), DepthwiseConv2DOptions(**options)
    options = replace(options, depth_multiplier=1)
    return layers.weighted(m, "DEPTHWISE_CONV_2D", source, shape, options, channel_axis=3)


def reshape(m, source, *shape):
    return m.layer("RESHAPE", [source, m.ints(shape)])


def pad(m, source, *margins):
    return m.layer("PAD", [source, m.ints(margins)])


def floats(m, *shape):
    return m.constant(m.values(shape, F32, -1, 1), F32)


def test_duplicates_merge_along_a_whole_branch(m):
    x = m.source(IMAGE, I8)
    one, other = (m.layer("RELU", [pad(m, x, [0, 0], [1, 1], [0, 0], [0, 0])]) for _ in range(2))
    assert cleaned(m, layers.add(m, one, other)) == ["PAD", "RELU", "ADD"]


def test_duplicates_with_several_outputs_merge_and_all_stay_outputs(m):
    x = m.source((4, 6), F32)
    halves = [
        m.layer_with_outputs("SPLIT", [m.ints(1), x], SplitOptions(num_splits=2), x)
        for _ in range(2)
    ]
    assert cleaned(m, *halves[0], *halves[1]) == ["SPLIT"]


def test_layers_that_differ_in_a_constant_an_option_or_a_scale_do_not_merge(m):
    x, y = m.source((4,), I8), m.source((4,), F32)
    outputs = [
        *(pad(m, x, margins) for margins in ([0, 1], [1, 0])),
        *(m.layer("SOFTMAX", [y], SoftmaxOptions(beta=beta)) for beta in (1, 2)),
        *(m.layer("RELU", [x], quantization=Quantization.of(scale)) for scale in (0.1, 0.2)),
    ]
    assert len(cleaned(m, *outputs)) == len(outputs)


COPIES = {
    "BROADCAST_TO": lambda m: [m.ints([1, 2, 3])],
    "CAST": lambda m: [],
    "CONCATENATION": lambda m: [],
    "PAD": lambda m: [m.ints([[0, 0], [0, 0]])],
    "SLICE": lambda m: [m.ints([0, 0]), m.ints([2, -1])],
    "STRIDED_SLICE": lambda m: [m.ints([0, 0]), m.ints([2, 3]), m.ints([1, 1])],
    "TILE": lambda m: [m.ints([1, 1])],
    "TRANSPOSE": lambda m: [m.ints([0, 1])],
}


@pytest.mark.parametrize("operator", COPIES)
def test_a_layer_that_only_copies_goes(m, operator):
    x = m.source((2, 3), F32)
    assert cleaned(m, m.layer(operator, [x, *COPIES[operator](m)])) == []


def test_a_quantize_goes_only_if_it_keeps_the_scale(m):
    low, high = (Quantization.of(scale, 5) for scale in (0.037, 0.05))
    x = m.source((256,), I8, low)
    m.samples[x][0] = np.arange(-128, 128)
    outputs = [m.layer("QUANTIZE", [x], quantization=each) for each in (low, high)]
    assert cleaned(m, *outputs) == ["QUANTIZE"]


def test_a_reversal_stays(m):
    x = m.source((5,), F32)
    whole = StridedSliceOptions(begin_mask=1, end_mask=1)
    reversal = m.layer("STRIDED_SLICE", [x, m.ints([0]), m.ints([0]), m.ints([-1])], whole)
    assert cleaned(m, reversal) == ["STRIDED_SLICE"]


def test_a_chain_of_reshapes_is_one_or_none(m):
    x = m.source((2, 6), F32)
    wide = m.layer("EXPAND_DIMS", [reshape(m, x, 3, 4), m.ints(0)])
    other = m.layer("SQUEEZE", [wide], SqueezeOptions())
    graph = prepare(m.finish(other, layers.softmax(m, reshape(m, other, 2, 6))))
    assert [layer.operator for layer in graph.layers] == ["RESHAPE", "SOFTMAX"]
    assert [layer.input(0).name for layer in graph.layers] == [x.name, x.name]


@every_dtype
@pytest.mark.parametrize("make", [conv, depthwise])
def test_a_pad_becomes_part_of_the_window(m, dtype, make):
    """Margins may be wider than the window, which no file can ask of a kernel."""
    outputs = []
    for _ in range(16):
        x = m.source(
            (m.integer(1, 2), m.integer(1, 6), m.integer(3, 9), m.choice(1, 3, 4, 8)), dtype
        )
        padded = pad(
            m, x, [0, 0], [m.integer(1, 5), m.integer(1, 5)], m.random.integers(0, 7, 2), [0, 0]
        )
        strides = {"stride_h": m.integer(1, 2), "stride_w": m.integer(1, 2)}
        taps = m.choice((1, 1), (3, 3), (2, 3))
        outputs.append(make(m, padded, taps, padding=m.choice(*Padding), **strides))
    assert "PAD" not in cleaned(m, *outputs)
    if dtype is I8:  # the type that has tuned kernels
        graph = m.finish(*outputs)
        assert_c_matches_simulator(graph, m.inputs_for(graph))


@pytest.mark.parametrize("shape", [(1, 1, 12, 3), (1, 12, 1, 3)])
def test_a_causal_pad_is_absorbed_through_a_reshape(m, shape):
    padded = pad(m, m.source((1, 8, 3), I8), [0, 0], [4, 0], [0, 0])
    assert cleaned(m, conv(m, reshape(m, padded, *shape))) == ["CONV_2D"]


@pytest.mark.parametrize(
    ("dtype", "value", "stays"), [(F32, 0, False), (F32, 1, True), (I8, -7, False), (I8, 0, True)]
)
def test_only_a_pad_that_stands_for_zero_is_absorbed(m, dtype, value, stays):
    x = m.source(IMAGE, dtype, Quantization.of(0.03, -7) if dtype is I8 else None)
    filling = m.constant([value], dtype, x.quantization)
    padded = m.layer("PADV2", [x, m.ints([[0, 0], [1, 2], [2, 1], [0, 0]]), filling])
    assert ("PADV2" in cleaned(m, conv(m, padded))) == stays


def test_an_int16_zero_point_is_padding_too(m):
    x, margins = m.source((1, 6, 6, 3), DType.INT16, Quantization.of(1e-4, 900)), [[2, 2], [2, 2]]
    padded = conv(m, pad(m, x, [0, 0], *margins, [0, 0]))
    dilated = in_batches(m, x, [2, 2], margins, [[0, 0]] * 2, lambda t: conv(m, t, padding=VALID))
    assert cleaned(m, padded, dilated) == ["CONV_2D", "CONV_2D"]


def test_pads_that_a_window_cannot_express_stay(m):
    x, none, one = m.source(IMAGE, I8), [0, 0], [1, 0]
    outputs = [
        conv(m, pad(m, x, none, one, one, one)),
        conv(m, pad(m, x, one, one, one, none)),
        conv(m, reshape(m, pad(m, x, none, one, none, none), 1, 6, 8, 3)),
        m.layer("AVERAGE_POOL_2D", [pad(m, x, none, one, one, none)], Pool2DOptions()),
    ]
    assert cleaned(m, *outputs).count("PAD") == len(outputs)


def in_batches(m, source, block, margins, crops, inner):
    split = m.layer("SPACE_TO_BATCH_ND", [source, m.ints(block), m.ints(margins)])
    return m.layer("BATCH_TO_SPACE_ND", [inner(split), m.ints(block), m.ints(crops)])


@every_dtype
@pytest.mark.parametrize("make", [conv, depthwise])
def test_a_space_to_batch_pair_becomes_dilation(m, dtype, make):
    x = m.source((2, 7, 8, 3), dtype)
    result = in_batches(
        m, x, [2, 3], [[2, 3], [3, 4]], [[0, 1], [0, 1]], lambda t: make(m, t, padding=VALID)
    )
    assert len(cleaned(m, result)) == 1


@pytest.mark.parametrize(("axis", "taps"), [(1, (1, 3)), (2, (3, 1))])
def test_a_pair_round_a_1d_convolution_becomes_dilation(m, axis, taps):
    def inner(split):
        image = m.layer("EXPAND_DIMS", [split, m.ints(axis)])
        return reshape(m, conv(m, image, taps, padding=VALID), 4, -1, 5)

    result = in_batches(m, m.source((1, 11, 2), I8), [4], [[8, 1]], [[0, 1]], inner)
    assert cleaned(m, result) == ["CONV_2D"]


@pytest.mark.parametrize(
    ("options", "crop"),
    [
        ({"padding": Padding.SAME}, 0),
        ({"padding": VALID, "stride_w": 2}, 0),
        ({"padding": VALID}, 1),
    ],
)
def test_a_pair_that_is_not_a_dilation_stays(m, options, crop):
    x, none = m.source((1, 10, 10, 2), I8), [0, 0]
    result = in_batches(
        m, x, [2, 2], [none, none], [none, [0, crop]], lambda t: conv(m, t, **options)
    )
    assert len(cleaned(m, result)) == 3


def upconv(m, source):
    weights, bias = layers.parameters(m, source, (4, 2, 2, source.shape[3]))
    inputs = [m.ints([*source.shape[:3], 4]), weights, source, bias]
    result = {"dtype": source.dtype, "quantization": m.quantization(source.dtype)}
    return m.layer("TRANSPOSE_CONV", inputs, TransposeConvOptions(), **result)


def dense(m, source):
    options = FullyConnectedOptions(keep_num_dims=True)
    return layers.weighted(m, "FULLY_CONNECTED", source, (4, source.shape[-1]), options)


WEIGHTED = [conv, depthwise, dense, upconv]


@every_dtype
@pytest.mark.parametrize("clamp", ["RELU", "RELU6", "RELU_N1_TO_1"])
def test_an_activation_fuses_into_the_layer_before_it(m, dtype, clamp):
    def binary(operator, options):
        quantization = m.quantization(dtype, 8)
        return m.layer(operator, [x, m.source(IMAGE, dtype)], options, quantization=quantization)

    x = m.source(IMAGE, dtype)
    results = [
        *(make(m, x) for make in WEIGHTED),
        *(binary("ADD", AddOptions()) for _ in range(8)),
        binary("MUL", MulOptions()),
        m.layer("MAX_POOL_2D", [x], Pool2DOptions(filter_width=2)),
        m.layer("AVERAGE_POOL_2D", [x], Pool2DOptions(filter_width=2)),
        reshape(m, conv(m, x), -1),
    ]
    assert clamp not in cleaned(m, *(m.layer(clamp, [result]) for result in results))


def test_an_activation_that_rescales_follows_another_or_is_bypassed_stays(m):
    x = m.source(IMAGE, I8)
    bypassed = conv(m, x)
    outputs = [
        m.layer("RELU", [conv(m, x)], quantization=Quantization.of(0.01, -128)),
        m.layer("RELU", [conv(m, x, activation=Activation.RELU_N1_TO_1)]),
        m.layer("RELU", [bypassed]),
    ]
    assert cleaned(m, *outputs, bypassed).count("RELU") == len(outputs)


def with_expanded_weights(m, make, dtype):
    """The layer that `make` adds, with a DEQUANTIZE of small weights in place of its own."""
    scratch, x = Maker(), m.source((1, 3, 3, 32), F32)
    result = make(scratch, x)
    layer = scratch.layers[-1]
    shape, axis = layer.input(1).shape, 3 if make is depthwise else 0
    scales = m.random.uniform(0.001, 0.01, shape[axis])
    quantization = None if dtype.is_float else Quantization.of(scales, m.integer(1, 5), axis)
    stored = m.constant(m.values(shape, dtype), dtype, quantization)
    weights = m.layer("DEQUANTIZE", [stored], dtype=F32)
    m.append(replace(layer, inputs=(layer.input(0), weights, *layer.inputs[2:])))
    return result, stored


@pytest.mark.parametrize("dtype", [DType.FLOAT16, I8, DType.INT4])
@pytest.mark.parametrize("make", WEIGHTED)
def test_small_weights_stay_small(m, make, dtype):
    result, stored = with_expanded_weights(m, make, dtype)
    assert len(cleaned(m, result)) == 1
    assert prepare(m.finish(result)).layers[0].input(1).dtype is stored.dtype


def test_integer_weights_are_expanded_on_the_way_to_an_integer(m):
    result, _ = with_expanded_weights(m, conv, I8)
    output = m.layer("QUANTIZE", [result], dtype=I8, quantization=m.quantization(I8))
    assert cleaned(m, output) == ["DEQUANTIZE", "CONV_2D", "QUANTIZE"]


def batch_norm(m, source):
    scaled = m.layer("MUL", [floats(m, source.shape[-1]), source], MulOptions())
    return m.layer("RELU", [m.layer("ADD", [scaled, floats(m, 1, source.shape[-1])], AddOptions())])


@pytest.mark.parametrize("make", WEIGHTED)
def test_batch_norm_folds_into_float_weights(m, make):
    results = [batch_norm(m, make(m, m.source(IMAGE, F32))) for _ in range(8)]
    assert len(cleaned(m, *results)) == len(results)


def test_a_product_that_is_not_a_scaling_of_weights_stays(m):
    x, bypassed = m.source(IMAGE, F32), conv(m, m.source(IMAGE, F32))
    pairs = [
        (conv(m, x, activation=Activation.RELU), floats(m, 5)),
        (conv(m, x, channels=6), floats(m, 6, 1)),
        (conv(m, x, channels=1), floats(m, 5)),
        (conv(m, x), m.source((5,), F32)),
        (conv(m, x), m.constant(np.inf, F32)),
        (reshape(m, conv(m, x), -1, 3), floats(m, 3)),
        (bypassed, floats(m, 5)),
    ]
    outputs = [m.layer("MUL", pair, MulOptions()) for pair in pairs]
    assert cleaned(m, *outputs, bypassed).count("MUL") == len(outputs)


def test_nothing_rounds_otherwise_on_the_way_to_an_integer(m):
    result = batch_norm(m, conv(m, m.source(IMAGE, F32)))
    output = m.layer("QUANTIZE", [result], dtype=I8, quantization=m.quantization(I8))
    assert cleaned(m, output) == ["CONV_2D", "MUL", "ADD", "QUANTIZE"]
