"""Reductions, and the norms that are made of them."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from mcutool.frontend.onnx.builder import OnnxBuilder
from mcutool.frontend.onnx.node import Node, converts, normalized
from mcutool.frontend.onnx.operators.activations import scaled
from mcutool.frontend.onnx.values import OnnxValue
from mcutool.frontend.types import indices
from mcutool.ir.graph import DType, Tensor
from mcutool.ir.graph.options import ArgMaxOptions, ArgMinOptions, CumsumOptions
from mcutool.ops.refusal import UnsupportedLayerError, require

_REDUCTIONS = {
    "ReduceMean": (None, "MEAN", None),
    "ReduceSum": (None, "SUM", None),
    "ReduceMax": (None, "REDUCE_MAX", None),
    "ReduceMin": (None, "REDUCE_MIN", None),
    "ReduceProd": (None, "REDUCE_PROD", None),
    "ReduceL1": ("ABS", "SUM", None),
    "ReduceL2": ("SQUARE", "SUM", "SQRT"),
    "ReduceSumSquare": ("SQUARE", "SUM", None),
    "ReduceLogSum": (None, "SUM", "LOG"),
    "ReduceLogSumExp": ("EXP", "SUM", "LOG"),
}
"""What is done to each element, how they are combined, and what is done to the result."""
_OF_TRUTHS = {"REDUCE_MAX": "REDUCE_ANY", "REDUCE_MIN": "REDUCE_ALL"}


@converts(*_REDUCTIONS)
def _reduce(node: Node, b: OnnxBuilder) -> OnnxValue:
    before, operator, after = _REDUCTIONS[node.proto.op_type]
    x, axes = node.x, node.listed(1, "axes") or []
    if not (node.get("noop_with_empty_axes") or axes):
        axes = list(range(x.rank))
    node.ignore("keepdims")  # The inferred shape has heeded it.
    if not x.size:
        raise UnsupportedLayerError("its input is empty")
    if before == "EXP":  # Exponentials of the distance from the largest cannot overflow.
        largest = b.reduce("REDUCE_MAX", x, axes)
        x = b.elementwise("SUB", x, largest)
    x = b.elementwise(before, x) if before else x
    if axes:
        x = b.reduce(_OF_TRUTHS[operator] if x.dtype is DType.BOOL else operator, x, axes)
    x = b.elementwise(after, x) if after else x
    return b.reshape(b.elementwise("ADD", x, largest) if before == "EXP" else x, node.shape)


@converts("GlobalAveragePool", "GlobalMaxPool")
def _global_pool(node: Node, b: OnnxBuilder) -> OnnxValue:
    operator = "MEAN" if node.proto.op_type == "GlobalAveragePool" else "REDUCE_MAX"
    return b.reduce(operator, node.x, range(2, node.x.rank))


@converts("ArgMax", "ArgMin")
def _position(node: Node, b: OnnxBuilder) -> OnnxValue:
    node.ignore("keepdims")
    x, axis, is_last = node.x, node.axis(), node.get("select_last_index")
    x = b.slice(x, {axis: range(x.shape[axis])[::-1]}) if is_last else x
    is_max = node.proto.op_type == "ArgMax"
    found = b.apply(
        "ARG_MAX" if is_max else "ARG_MIN",
        b.stored(x),
        indices(x.order.index(axis)),
        options=(ArgMaxOptions if is_max else ArgMinOptions)(output_type=DType.INT64),
        like=Tensor("", DType.INT64, ()),
    )
    result = OnnxValue(found, (*x.shape[:axis], 1, *x.shape[axis + 1 :]), x.order)
    result = b.elementwise("SUB", x.shape[axis] - 1, result) if is_last else result
    return b.reshape(result, node.shape)


@converts("CumSum")
def _cumulative_sum(node: Node, b: OnnxBuilder) -> OnnxValue:
    x = b.plain(node.x)
    place = indices(x.order.index(normalized(node.constant(1, "axis").item(), x.rank)))
    options = CumsumOptions(
        exclusive=bool(node.get("exclusive")), reverse=bool(node.get("reverse"))
    )
    return OnnxValue.of(b.apply("CUMSUM", b.stored(x), place, options=options), x.order)


def _by_channel(b: OnnxBuilder, parameter: OnnxValue, rank: int) -> OnnxValue:
    return b.reshape(parameter, (parameter.size, *[1] * (rank - 2)))


def _affine(b: OnnxBuilder, x: OnnxValue, gain: OnnxValue, bias: OnnxValue | None) -> OnnxValue:
    """Exporters write ones and zeros for a norm that has no parameters."""
    if not (gain.is_constant and np.all(gain.array == 1)):
        x = b.elementwise("MUL", x, gain)
    if bias and not (bias.is_constant and not bias.array.any()):
        x = b.elementwise("ADD", x, bias)
    return x


def _over_rms(node: Node, b: OnnxBuilder, x: OnnxValue, axes: Sequence[int]) -> OnnxValue:
    """The reciprocal of the root of the mean square."""
    node.ignore("stash_type")  # Everything is float32.
    power = b.reduce("MEAN", b.elementwise("SQUARE", x), axes)
    return b.elementwise("RSQRT", b.elementwise("ADD", power, node.get("epsilon")))


def _standardized(
    node: Node, b: OnnxBuilder, x: OnnxValue, axes: Sequence[int]
) -> tuple[OnnxValue, OnnxValue, OnnxValue]:
    """With the mean and the reciprocal of the deviation."""
    mean = b.reduce("MEAN", x, axes)
    centred = b.elementwise("SUB", x, mean)
    factor = _over_rms(node, b, centred, axes)
    return b.elementwise("MUL", centred, factor), mean, factor


@converts("BatchNormalization", folds=False)
def _batch_norm(node: Node, b: OnnxBuilder) -> OnnxValue:
    node.ignore("momentum")
    if node.get("training_mode") or any(node.proto.output[1:]):
        raise UnsupportedLayerError("it is in training mode; call model.eval() before exporting")
    gain, bias, mean, variance = (node.constant(n, "parameters").astype(float) for n in range(1, 5))
    factor = gain / np.sqrt(variance + node.get("epsilon"))
    terms = (OnnxValue.constant(each, node.x.dtype) for each in (factor, bias - mean * factor))
    return _affine(b, node.x, *(_by_channel(b, each, node.x.rank) for each in terms))


@converts("LayerNormalization", folds=False)
def _layer_norm(node: Node, b: OnnxBuilder) -> list[OnnxValue | None]:
    result, mean, factor = _standardized(node, b, node.x, range(node.axis(), node.x.rank))
    return [_affine(b, result, node.input(1), node.optional(2)), mean, factor]


@converts("RMSNormalization", folds=False)
def _rms_norm(node: Node, b: OnnxBuilder) -> OnnxValue:
    factor = _over_rms(node, b, node.x, range(node.axis(), node.x.rank))
    return _affine(b, b.elementwise("MUL", node.x, factor), node.input(1), None)


@converts("InstanceNormalization", "GroupNormalization", folds=False)
def _group_norm(node: Node, b: OnnxBuilder) -> OnnxValue:
    x = node.x
    groups = node.get("num_groups", x.shape[1])
    if node.input(1).size != x.shape[1]:
        raise UnsupportedLayerError("it needs a scale for each channel, as from opset 21")
    grouped = x
    if groups != x.shape[1]:
        grouped = b.reshape(x, (x.shape[0], groups, -1, math.prod(x.shape[2:])))
    result = b.reshape(_standardized(node, b, grouped, range(2, grouped.rank))[0], x.shape)
    return _affine(b, result, *(_by_channel(b, node.input(n), x.rank) for n in (1, 2)))


@converts("LpNormalization", folds=False)
def _unit_norm(node: Node, b: OnnxBuilder) -> OnnxValue:
    power = node.get("p")
    require(power in (1, 2), "its p must be 1 or 2")
    norm = b.reduce("SUM", b.elementwise("ABS" if power == 1 else "SQUARE", node.x), [node.axis()])
    norm = b.elementwise("SQRT", norm) if power == 2 else norm
    # A vector of zeros stays so.
    least = float(np.finfo(np.float32).tiny)
    return b.elementwise("DIV", node.x, b.elementwise("MAXIMUM", norm, least))


@converts("LRN", folds=False)
def _local_response_norm(node: Node, b: OnnxBuilder) -> OnnxValue:
    size, rank = node.get("size"), node.x.rank
    margins = np.zeros((2, rank), np.int64)
    margins[:, 1] = (size - 1) // 2, size // 2
    squares = b.elementwise("SQUARE", node.x)
    padded = node.environment.call("Pad", [squares, OnnxValue.constant(margins.ravel())], {})
    shifted = (b.slice(padded, {1: range(n, n + node.x.shape[1])}) for n in range(size))
    total = functools.reduce(functools.partial(b.elementwise, "ADD"), shifted)
    base = b.elementwise("ADD", scaled(b, total, node.get("alpha") / size), node.get("bias"))
    return b.elementwise("MUL", node.x, b.elementwise("POW", base, -node.get("beta")))
