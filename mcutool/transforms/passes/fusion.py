"""Rules that fuse a layer into the one that feeds it, or that it feeds."""

import math
from dataclasses import replace

import numpy as np

from mcutool.ir.graph import Array, DType, Layer, Tensor
from mcutool.ir.graph.options import (
    ActivatedOptions,
    Activation,
    FullyConnectedOptions,
    GRUOptions,
    WeightsFormat,
)
from mcutool.ops.registry import weighted_operators
from mcutool.transforms.axes import long_axes
from mcutool.transforms.passes.parts import same_meaning, sole_producer, with_input, writing
from mcutool.transforms.passes.rewrite import Patch, RuleContext

_END_IN_A_CLAMP = ("ADD", "SUB", "MUL", "DIV", "AVERAGE_POOL_2D", "MAX_POOL_2D")
"""The operators without weights that can take a fused activation."""
_CLAMPS = {a.name: a for a in (Activation.RELU, Activation.RELU6, Activation.RELU_N1_TO_1)}


def fuse_activation(layer: Layer, context: RuleContext) -> Patch | None:
    """Fuses a RELU into its producer, unless it changes scale: that would round only once."""
    if layer.operator not in _CLAMPS or not same_meaning(layer.input(0), layer.output):
        return None
    producer = sole_producer(context, layer.input(0), *weighted_operators(), *_END_IN_A_CLAMP)
    return _ending_with(producer, layer, _CLAMPS[layer.operator]) if producer else None


def keep_last_step(layer: Layer, context: RuleContext) -> Patch | None:
    """A GRU of which only the last step is read need not store the others."""
    gru = sole_producer(context, layer.input(0), "GRU") if layer.operator == "SLICE" else None
    if gru is None or not layer.input(1).is_constant:
        return None
    last = (1, *gru.output.shape[1:])
    start = np.ravel_multi_index(tuple(layer.input(1).values()), layer.input(0).shape)
    # A slice that is as long as all that follows its start leaves no gaps.
    if not layer.output.size == math.prod(last) == gru.output.size - start:
        return None
    shorter = replace(gru, options=replace(gru.options_as(GRUOptions), return_sequences=False))
    return Patch(writing(shorter, last, layer.output), fused=(layer,))


def keep_weights_small(layer: Layer, context: RuleContext) -> Patch | None:
    """A float layer reads its weights as they are stored, and no DEQUANTIZE expands them."""
    if (places := weighted_operators().get(layer.operator)) is None:
        return None
    expand = context.producer(layer.input(places.weights), "DEQUANTIZE")
    if expand is None or not expand.input(0).is_constant:
        return None
    stored = expand.input(0)
    if stored.dtype is not DType.FLOAT16 and not context.may_round:
        return None  # the layer would scale each sum, and not each weight
    return Patch((with_input(layer, places.weights, stored),), fused=(expand,))


def fold_channel_arithmetic(layer: Layer, context: RuleContext) -> Patch | None:
    """Folds a MUL or ADD by a constant for each channel, such as BatchNorm's, into weights."""
    if layer.operator not in ("MUL", "ADD") or layer.output.dtype is not DType.FLOAT32:
        return None
    source, constant = sorted(layer.operands, key=lambda tensor: tensor.is_constant)
    producer = sole_producer(context, source, *weighted_operators())
    if producer is None or not constant.is_constant or not context.may_round:
        return None
    channels = producer.output.shape[-1]
    per_channel = long_axes(constant.shape) == [constant.rank - 1] and constant.size == channels
    if source.size != layer.output.size or not (per_channel or constant.size == 1):
        return None
    values = np.broadcast_to(constant.values().ravel(), channels)
    fold = _scaled if layer.operator == "MUL" else _shifted
    with np.errstate(all="ignore"):
        folded = fold(producer, values, context)
    activation = layer.options_as(ActivatedOptions).activation
    return _ending_with(folded, layer, activation) if folded else None


def _scaled(layer: Layer, factors: Array, context: RuleContext) -> Layer | None:
    places = weighted_operators()[layer.operator]
    weights = layer.input(places.weights)
    if (
        weights.dtype is not DType.FLOAT32
        or not weights.is_constant
        or context.is_shared(weights)  # they would be in flash twice
        or layer.options_as(FullyConnectedOptions).weights_format is not WeightsFormat.DEFAULT
    ):
        return None
    shape = [-1 if axis == places.channel_axis else 1 for axis in range(weights.rank)]
    scaled = _with_finite(layer, places.weights, weights.values() * factors.reshape(shape))
    if scaled is None or layer.optional_input(places.bias) is None:
        return scaled
    bias = _bias(layer)
    return None if bias is None else _with_finite(scaled, places.bias, bias * factors)


def _shifted(layer: Layer, terms: Array, context: RuleContext) -> Layer | None:
    bias, index = _bias(layer), weighted_operators()[layer.operator].bias
    return None if bias is None else _with_finite(layer, index, bias + terms)


def _bias(layer: Layer) -> Array | None:
    """The values of the layer's bias, if they are known at build time."""
    bias = layer.optional_input(weighted_operators()[layer.operator].bias)
    if bias is None:
        return np.zeros(1, np.float32)
    return bias.values().ravel() if bias.is_constant else None


def _with_finite(layer: Layer, index: int, values: Array) -> Layer | None:
    old = layer.optional_input(index) or Tensor(f"{layer.name} (bias)", DType.FLOAT32, ())
    new = old.with_values(values)
    return with_input(layer, index, new) if np.isfinite(new.values()).all() else None


def _ending_with(producer: Layer, last: Layer, activation: Activation) -> Patch | None:
    """Has `producer` write the output of `last`, unless it has an activation already."""
    options = producer.options
    if not isinstance(options, ActivatedOptions) or options.activation is not Activation.NONE:
        return None
    clamped = replace(producer, options=replace(options, activation=activation))
    return Patch(writing(clamped, producer.output.shape, last.output), fused=(last,))
