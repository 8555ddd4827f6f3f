"""Rules that fuse a layer into the one that feeds it, or that it feeds."""

from dataclasses import dataclass, replace

import numpy as np

from mcutool.ir.graph import Array, DType, Layer, Tensor
from mcutool.ir.graph.options import (
    ActivatedOptions,
    Activation,
    FullyConnectedOptions,
    WeightsFormat,
)
from mcutool.transforms.passes.parts import (
    elements,
    long_axes,
    same_meaning,
    sole_producer,
    with_elements,
    with_input,
    writing,
)
from mcutool.transforms.passes.rewrite import Patch, RuleContext

_WEIGHTS = 1
"""Which input they are, in every operator that has them."""


@dataclass(frozen=True)
class _Weighted:
    channel_axis: int
    """Of the weights."""
    bias: int
    """Which input it is."""


_WEIGHTED = {
    "CONV_2D": _Weighted(channel_axis=0, bias=2),
    "DEPTHWISE_CONV_2D": _Weighted(channel_axis=3, bias=2),
    "FULLY_CONNECTED": _Weighted(channel_axis=0, bias=2),
    "TRANSPOSE_CONV": _Weighted(channel_axis=0, bias=3),
}
_END_IN_A_CLAMP = (*_WEIGHTED, "ADD", "SUB", "MUL", "DIV", "AVERAGE_POOL_2D", "MAX_POOL_2D")
_CLAMPS = {a.name: a for a in (Activation.RELU, Activation.RELU6, Activation.RELU_N1_TO_1)}


def fuse_activation(layer: Layer, context: RuleContext) -> Patch | None:
    """One that changes scale stays: fused, it would round once where the model rounds twice."""
    if layer.operator not in _CLAMPS or not same_meaning(layer.input(0), layer.output):
        return None
    producer = sole_producer(context, layer.input(0), *_END_IN_A_CLAMP)
    return _ending_with(producer, layer, _CLAMPS[layer.operator]) if producer else None


def keep_weights_small(layer: Layer, context: RuleContext) -> Patch | None:
    """A float layer reads its weights as they are stored, and no DEQUANTIZE expands them."""
    if layer.operator not in _WEIGHTED:
        return None
    expand = context.producer(layer.input(_WEIGHTS), "DEQUANTIZE")
    if expand is None or not expand.input(0).is_constant:
        return None
    stored = expand.input(0)
    if stored.dtype is not DType.FLOAT16 and not context.may_round:
        return None  # the layer would scale each sum, and not each weight
    return Patch((with_input(layer, _WEIGHTS, stored),), fused=(expand,))


def fold_channel_arithmetic(layer: Layer, context: RuleContext) -> Patch | None:
    """Folds a MUL or ADD by a constant for each channel, such as BatchNorm's, into weights."""
    if layer.operator not in ("MUL", "ADD") or layer.output.dtype is not DType.FLOAT32:
        return None
    source, constant = sorted(layer.operands, key=lambda tensor: tensor.is_constant)
    producer = sole_producer(context, source, *_WEIGHTED)
    if producer is None or not constant.is_constant or not context.may_round:
        return None
    channels = producer.output.shape[-1]
    per_channel = long_axes(constant.shape) == [constant.rank - 1] and constant.size == channels
    if source.size != layer.output.size or not (per_channel or constant.size == 1):
        return None
    values = np.broadcast_to(elements(constant).ravel(), channels)
    fold = _scaled if layer.operator == "MUL" else _shifted
    with np.errstate(all="ignore"):
        folded = fold(producer, values, context)
    activation = layer.options_as(ActivatedOptions).activation
    return _ending_with(folded, layer, activation) if folded else None


def _scaled(layer: Layer, factors: Array, context: RuleContext) -> Layer | None:
    weights, places = layer.input(_WEIGHTS), _WEIGHTED[layer.operator]
    if (
        weights.dtype is not DType.FLOAT32
        or not weights.is_constant
        or context.is_shared(weights)  # they would be in flash twice
        or layer.options_as(FullyConnectedOptions).weights_format is not WeightsFormat.DEFAULT
    ):
        return None
    shape = [-1 if axis == places.channel_axis else 1 for axis in range(weights.rank)]
    scaled = _with_finite(layer, _WEIGHTS, elements(weights) * factors.reshape(shape))
    if scaled is None or layer.optional_input(places.bias) is None:
        return scaled
    bias = _bias(layer)
    return None if bias is None else _with_finite(scaled, places.bias, bias * factors)


def _shifted(layer: Layer, terms: Array, context: RuleContext) -> Layer | None:
    bias, index = _bias(layer), _WEIGHTED[layer.operator].bias
    return None if bias is None else _with_finite(layer, index, bias + terms)


def _bias(layer: Layer) -> Array | None:
    """Its values, if they are known."""
    bias = layer.optional_input(_WEIGHTED[layer.operator].bias)
    if bias is None:
        return np.zeros(1, np.float32)
    return elements(bias).ravel() if bias.is_constant else None


def _with_finite(layer: Layer, index: int, values: Array) -> Layer | None:
    old = layer.optional_input(index) or Tensor(f"{layer.name} (bias)", DType.FLOAT32, ())
    new = with_elements(old, values)
    return with_input(layer, index, new) if np.isfinite(elements(new)).all() else None


def _ending_with(producer: Layer, last: Layer, activation: Activation) -> Patch | None:
    """Has `producer` write the output of `last`, unless it has an activation already."""
    options = producer.options
    if not isinstance(options, ActivatedOptions) or options.activation is not Activation.NONE:
        return None
    clamped = replace(producer, options=replace(options, activation=activation))
    return Patch(writing(clamped, producer.output.shape, last.output), fused=(last,))
