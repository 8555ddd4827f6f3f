import math
from fractions import Fraction

import numpy as np

from mcutool.ir.graph import DType
from mcutool.ir.graph.options import Activation, BatchMatMulOptions, Padding
from mcutool.ops.forms import choices
from tests.helpers import layers
from tests.ops.cases import case, formula

POOLS = "AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"
BOUNDS = {
    Activation.NONE: (-np.inf, np.inf),
    Activation.RELU: (0, np.inf),
    Activation.RELU6: (0, 6),
    Activation.RELU_N1_TO_1: (-1, 1),
}


def pick(m, *slots):
    return tuple(m.choice(*choices(slot)) for slot in slots)


@case("CONV_2D")
def conv(m, operator, form):
    return layers.conv(m, layers.image(m, form.output), pick(m, *form.inputs[1:]))


@case("DEPTHWISE_CONV_2D")
def depthwise(m, operator, form):
    return layers.depthwise(m, layers.image(m, form.output), pick(m, *form.inputs[1:]))


@case("FULLY_CONNECTED")
def dense(m, operator, form):
    source = m.source((*m.shape(0, 4, 3), m.integer(1, 20)), form.output)
    return layers.dense(m, source, pick(m, *form.inputs[1:]))


@case("TRANSPOSE_CONV")
def transposed_conv(m, operator, form):
    source = m.source((m.choice(1, 1, 2), *m.shape(3, 3, 5)), form.output)
    return layers.transposed_conv(m, source, pick(m, *form.inputs[1::2]))


@case("BATCH_MATMUL")
def matmul(m, operator, form, most_batch_axes=3):
    options = BatchMatMulOptions(adjoint_lhs=m.flip(), adjoint_rhs=m.flip())
    batch, (rows, depth, columns) = m.shape(0, most_batch_axes, 3), m.shape(3, 3, 6)

    def shape(matrix, adjoint):
        kept = batch[m.choice(0, 0, m.integer(0, len(batch))) :]
        return *(m.choice(size, size, 1) for size in kept), *matrix[:: -1 if adjoint else 1]

    left = m.source(shape((rows, depth), options.adjoint_lhs), form.output)
    right_shape, (right_type,) = (
        shape((depth, columns), options.adjoint_rhs),
        pick(m, form.inputs[1]),
    )
    if right_type is left.dtype:
        right = m.operand(right_shape, right_type)
    else:
        axis = len(right_shape) - 1 - options.adjoint_rhs
        right, _ = layers.parameters(m, left, right_shape, axis, (right_type, None))
    return m.layer(operator, [left, right], options, quantization=m.quantization(left.dtype, 24))


@case(*POOLS)
def pool(m, operator, form):
    quantization = m.quantization(form.output) if operator == "L2_POOL_2D" else None
    return layers.pool(m, layers.image(m, form.output), operator, quantization)


def along(tensor, values):
    """A tensor's scales or zero points, shaped to broadcast against it."""
    return np.reshape(values, (-1,) + (1,) * (tensor.rank - 1 - tensor.quantization.axis))


def centred(tensor, values):
    zero = along(tensor, tensor.quantization.zero_points) if tensor.quantization else 0
    return values.astype(np.float64) - zero


def to_output(layer, values):
    """Applies the activation to reals, or to steps from the output's zero point."""
    output, bounds = layer.output, BOUNDS[getattr(layer.options, "activation", Activation.NONE)]
    if output.dtype.is_float:
        return np.clip(values, *bounds)
    (scale,), (zero,) = output.quantization.scales, output.quantization.zero_points
    steps = np.clip(values, *np.float32(bounds) / np.float32(scale))
    return np.clip(np.trunc(steps + np.copysign(0.5, steps)) + zero, *output.dtype.limits)


def half_up(value):
    return math.floor(value + Fraction(1, 2))


def scale_sum(total, factor, is_wide):
    """Rounds as the reference does, in rational arithmetic."""
    fraction, exponent = math.frexp(factor)
    multiplier, total = half_up(Fraction(fraction) * 2**31), int(total)
    if is_wide:
        short = min(half_up(Fraction(multiplier, 2**16)), 2**15 - 1)
        return half_up(total * short * Fraction(2) ** (exponent - 15))
    high = half_up(Fraction(total * multiplier * 2 ** max(exponent, 0), 2**31))
    return math.copysign(half_up(Fraction(abs(high), 2 ** max(-exponent, 0))), high)


def finish(layer, source, sums, bias):
    """From sums of products of centred values, with channels last."""
    weights, offset = layer.input(1), 0 if bias is None else bias
    scales = np.array(weights.quantization.scales if weights.quantization else [1.0])
    if source.dtype.is_float:
        return to_output(layer, sums * scales + offset)
    products = scales * source.quantization.scales[0]
    is_wide = source.dtype is DType.INT16 and (bias is None or bias.dtype != np.int32)
    factors = products / layer.output.quantization.scales[0]
    return to_output(layer, np.vectorize(scale_sum, [float])(sums + offset, factors, is_wide))


def windows(layer, image, taps, outside):
    """Batch by rows by columns by channels by the window's rows by its columns."""
    options = layer.options
    strides = options.stride_h, options.stride_w
    dilations = [getattr(options, f"dilation_{axis}_factor", 1) for axis in "hw"]
    top, bottom, left, right = getattr(options, "zeros", (0, 0, 0, 0))
    image = np.pad(image, [(0, 0), (top, bottom), (left, right), (0, 0)])
    reach = (np.array(taps) - 1) * dilations + 1
    extra = np.maximum(
        (np.array(layer.output.shape[1:3]) - 1) * strides + reach - image.shape[1:3], 0
    )
    widths = [(0, 0), *((n // 2, n - n // 2) for n in extra), (0, 0)]
    padded = np.pad(image, widths, constant_values=outside)
    every = np.lib.stride_tricks.sliding_window_view(padded, reach, (1, 2))
    return every[:, :: strides[0], :: strides[1], :, :: dilations[0], :: dilations[1]]


@formula("CONV_2D", "DEPTHWISE_CONV_2D")
def convolve(layer, image, weights, bias=None):
    weights = centred(layer.input(1), weights)
    if layer.operator == "DEPTHWISE_CONV_2D":
        weights = weights.swapaxes(0, 3)
    _, height, width, depth = weights.shape
    patches = windows(layer, centred(layer.input(0), image), (height, width), 0)
    patches = patches.reshape(*patches.shape[:3], -1, depth, height, width)
    filters = weights.reshape(patches.shape[3], -1, height, width, depth)
    sums = np.einsum("nrcgdyx,goyxd->nrcgo", patches, filters).reshape(layer.output.shape)
    return finish(layer, layer.input(0), sums, bias)


@formula("TRANSPOSE_CONV")
def scatter(layer, shape, weights, image, bias=None):
    weights, image = centred(layer.input(1), weights), centred(layer.input(2), image)
    strides = np.array([layer.options.stride_h, layer.options.stride_w])
    size, taps = shape[1:3], np.array(weights.shape[1:3])
    sums = np.zeros((shape[0], *(image.shape[1:3] * strides + taps + size), shape[3]))
    for y, x in np.ndindex(image.shape[1:3]):
        top, left = (y, x) * strides
        stamp = np.einsum("nd,oyxd->nyxo", image[:, y, x], weights)
        sums[:, top : top + taps[0], left : left + taps[1]] += stamp
    excess = np.maximum((size - 1) // strides * strides + taps - size, 0)
    top, left = excess // 2 if layer.options.padding is Padding.SAME else (0, 0)
    return finish(layer, layer.input(2), sums[:, top : top + size[0], left : left + size[1]], bias)


@formula("FULLY_CONNECTED")
def multiply_rows(layer, source, weights, bias=None):
    rows = centred(layer.input(0), source).reshape(-1, weights.shape[1])
    sums = rows @ centred(layer.input(1), weights).T
    return finish(layer, layer.input(0), sums, bias).reshape(layer.output.shape)


@formula("BATCH_MATMUL")
def multiply_matrices(layer, left, right):
    left, right = centred(layer.input(0), left), centred(layer.input(1), right)
    left = left.swapaxes(-1, -2) if layer.options.adjoint_lhs else left
    right = right.swapaxes(-1, -2) if layer.options.adjoint_rhs else right
    return finish(layer, layer.input(0), left @ right, None)


@formula(*POOLS)
def pool_integers(layer, image):
    source, taps = layer.input(0), (layer.options.filter_height, layer.options.filter_width)
    factor = source.quantization.scales[0] / layer.output.quantization.scales[0]
    patches = windows(layer, centred(source, image) * factor, taps, np.nan)
    if layer.operator == "L2_POOL_2D":
        return to_output(layer, np.sqrt(np.nanmean(patches**2, (4, 5))))
    reduce = np.nanmax if layer.operator == "MAX_POOL_2D" else np.nanmean
    return to_output(layer, reduce(patches, (4, 5)))
