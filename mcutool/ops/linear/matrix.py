"""Dense layers and matrix products, as 1x1 convolutions with a pixel for each row."""

import math
from dataclasses import replace

from mcutool.ir.graph import DType, Layer, Shape
from mcutool.ir.graph.options import BatchMatMulOptions, FullyConnectedOptions, WeightsFormat
from mcutool.ir.program import View
from mcutool.ops.copy import fill, scalar
from mcutool.ops.emitter import Emitter
from mcutool.ops.forms import Form, Reference, uniform
from mcutool.ops.linear.layout import arranged, staged
from mcutool.ops.linear.product import (
    FLOAT,
    INT8,
    INT8_BY_INT4,
    INT16,
    INT16_NARROW,
    NOTE,
    SMALL_WEIGHTS,
    Product,
    checked_weights,
    weighted_forms,
)
from mcutool.ops.quantization import scale_and_zero
from mcutool.ops.refusal import UnsupportedLayerError, require
from mcutool.ops.registry import operator
from mcutool.ops.scale_rules import Weighted
from mcutool.ops.strided import Strided
from mcutool.ops.walk import broadcast_shape
from mcutool.ops.window import Axis, Window

_SHUFFLED_ROWS = 16


def matrix_window(matrices: int, rows: int, depth: int, units: int) -> Window:
    return Window.whole(
        matrices, Axis(input=1, output=1), Axis(input=rows, output=rows), (depth, units)
    )


def _dense_shapes(layer: Layer) -> list[Shape]:
    source = layer.input(0)
    units, depth = checked_weights(layer, 2, 0)
    mismatch = f"its weights take {depth} features, but its input is {source.describe()}"
    if layer.options_as(FullyConnectedOptions).keep_num_dims:
        require(source.shape[-1:] == (depth,), mismatch)
        return [(*source.shape[:-1], units)]
    require(source.size % depth == 0, mismatch)
    return [(source.size // depth, units)]


def _dense_weights(layer: Layer, emit: Emitter) -> View:
    stored = emit.view(layer.input(1))
    units, depth = stored.shape
    match layer.options_as(FullyConnectedOptions).weights_format:
        case WeightsFormat.DEFAULT:
            return stored
        case WeightsFormat.SHUFFLED_16X1_FLOAT32 if stored.dtype is DType.FLOAT32:
            require(units % _SHUFFLED_ROWS == 0, f"{units} rows cannot be shuffled in sixteens")
            blocks = Strided.of(stored, (units // _SHUFFLED_ROWS, depth, _SHUFFLED_ROWS))
            return arranged(emit, blocks.transpose((0, 2, 1)), "weights")
        case other:
            raise UnsupportedLayerError(
                f"the weights format {other.name} is not supported for {stored.dtype} weights"
            )


@operator(
    "FULLY_CONNECTED",
    forms=weighted_forms(in_tflite_micro=(FLOAT, INT8, INT8_BY_INT4, INT16, INT16_NARROW)),
    shapes=_dense_shapes,
    macs=lambda layer: layer.output.size * math.prod(layer.input(1).shape[1:]),
    note=f"{NOTE} The weights format SHUFFLED_4X16_INT8 is refused.",
    scales=Weighted(),
)
def lower_dense(layer: Layer, emit: Emitter) -> None:
    product, source = Product.of(layer, is_matrix=True), emit.view(layer.input(0))
    units, depth = layer.input(1).shape
    weights = _dense_weights(layer, emit).reshape((units, 1, 1, depth))
    window = matrix_window(1, source.size // depth, depth, units)
    bias = emit.optional_view(layer.optional_input(2))
    emit(product.kernel(window, source, weights, bias, emit.view(layer.output)))


def _matrix_axes(layer: Layer) -> tuple[Shape, Shape]:
    """The left side's row and depth axes, and the right side's column and depth axes."""
    options = layer.options_as(BatchMatMulOptions)
    left = (-1, -2) if options.adjoint_lhs else (-2, -1)
    return left, (-2, -1) if options.adjoint_rhs else (-1, -2)


def _matmul_shapes(layer: Layer) -> list[Shape]:
    left, right = layer.input(0).shape, layer.input(1).shape
    require(min(len(left), len(right)) >= 2, "its inputs must have 2 axes or more")
    (row, left_depth), (column, right_depth) = _matrix_axes(layer)
    require(
        left[left_depth] == right[right_depth],
        f"it cannot multiply {list(left)} by {list(right)}",
    )
    return [(*broadcast_shape(left[:-2], right[:-2]), left[row], right[column])]


def _matmul_macs(layer: Layer) -> int:
    (_, depth), _ = _matrix_axes(layer)
    return layer.output.size * layer.input(0).shape[depth]


@operator(
    "BATCH_MATMUL",
    forms=(
        *uniform(DType.FLOAT32, DType.INT8, DType.INT16, inputs=2),
        *uniform(DType.UINT8, inputs=2, reference=Reference.FORMULA),
        Form((DType.INT16, DType.INT8), DType.INT16, Reference.FORMULA),
        Form((DType.FLOAT32, SMALL_WEIGHTS), DType.FLOAT32, Reference.FORMULA),
    ),
    shapes=_matmul_shapes,
    macs=_matmul_macs,
    note=NOTE,
)
def lower_matmul(layer: Layer, emit: Emitter) -> None:
    """One call, however many matrices there are.

    Batch axes that only the left side has give more rows, and those that only the right side has
    give more columns. Those that both have are images, each with its own weights.
    """
    left_axes, right_axes = _matrix_axes(layer)
    column_axis = layer.input(1).rank + right_axes[0]
    product = replace(Product.of(layer, is_matrix=True), channel_axis=column_axis)
    result, rank = emit.view(layer.output), layer.output.rank
    left, right = (
        Strided.of(emit.view(t), (1,) * (rank - t.rank) + t.shape) for t in layer.operands
    )
    depth = left.shape[left_axes[1]]
    if depth == 0:
        zero = 0 if result.dtype.is_float else scale_and_zero(layer.output)[1]
        fill(emit, scalar(zero, result.dtype), result)
        return

    batch = range(rank - 2)
    both = [axis for axis in batch if left.shape[axis] == right.shape[axis]]
    left_only = [axis for axis in batch if left.shape[axis] > right.shape[axis]]
    right_only = [axis for axis in batch if left.shape[axis] < right.shape[axis]]
    order = *both, *left_only, *right_only
    rows = arranged(emit, left.transpose((*order, *left_axes)), "left")
    columns = arranged(emit, right.transpose((*order, *right_axes)), "right")
    target = Strided.of(result).transpose((*both, *left_only, -2, *right_only, -1))

    images = math.prod(result.shape[axis] for axis in both)
    window = matrix_window(
        images, left.size // (images * depth), depth, right.size // (images * depth)
    )
    weights = columns.reshape((right.size // depth, 1, 1, depth))
    with staged(emit, target) as made:
        emit(product.kernel(window, rows, weights, None, made))
