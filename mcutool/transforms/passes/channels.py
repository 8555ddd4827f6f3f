"""Removes the channels of integer networks that training left dead.

A filter of zeros makes a constant channel. Going forwards, each layer that mixes channels takes
such inputs into its bias. Going backwards, a channel that no such layer reads is no longer made.
Sums wrap alike in any order, so no output changes.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mcutool.ir.graph import Array, DType, Graph, Layer, Quantization, Tensor
from mcutool.ir.graph.options import Conv2DOptions, Padding
from mcutool.ops.quantization import scale_and_zero
from mcutool.transforms.evaluation import evaluate
from mcutool.transforms.passes.parts import (
    VIEWS,
    is_per_channel,
    view,
    with_input,
)
from mcutool.transforms.passes.rewrite import is_rewritable

LIVE_CHANNELS = " (live channels)"
"""Ends the name of a tensor that has lost some."""
_DEPTHWISE = "DEPTHWISE_CONV_2D"
_UNWEIGHTED = ("AVERAGE_POOL_2D", "MAX_POOL_2D", "RELU", "RELU6", "LEAKY_RELU", "HARD_SWISH")
_WORD_OF_CHANNELS = 4
"""Kernels are fastest on multiples of this, so a count that is one stays one."""


@dataclass(frozen=True)
class _Known:
    """The elements of a tensor that no input can change."""

    mask: Array
    values: Array


def remove_dead_channels(graph: Graph) -> Graph:
    layers = _fold_constant_channels(graph.layers)
    return replace(graph, layers=_Pruner(layers, graph.outputs).run())


def _has_plain_weights(layer: Layer) -> bool:
    weights, bias = layer.input(1), layer.optional_input(2)
    return (
        layer.input(0).dtype in (DType.INT8, DType.INT16)
        and weights.dtype in (DType.INT8, DType.INT4)
        and weights.is_constant
        and weights.quantization is not None
        and not any(weights.quantization.zero_points)
        and (bias is None or bias.is_constant)
    )


def _mixes(layer: Layer) -> bool:
    """Whether each output channel is a weighted sum over all of the input's last axis."""
    return (
        layer.operator in ("CONV_2D", "FULLY_CONNECTED")
        and is_rewritable(layer)
        and _has_plain_weights(layer)
        and layer.input(0).shape[-1:] == layer.input(1).shape[-1:]
    )


def _keeps_apart(layer: Layer) -> bool:
    """Whether each output channel depends on the same channel of the first input alone."""
    if layer.operator not in (_DEPTHWISE, "MEAN", *_UNWEIGHTED, *VIEWS) or not is_rewritable(layer):
        return False
    source, result = layer.input(0), layer.output
    if is_per_channel(source) or is_per_channel(result) or not source.rank or not result.rank:
        return False
    if layer.operator == _DEPTHWISE:
        return _has_plain_weights(layer) and source.shape[-1] == result.shape[-1]
    if layer.operator == "MEAN":
        return source.rank - 1 not in layer.input(1).values().ravel() % source.rank
    return result.shape[-1] % source.shape[-1] == 0


def _fold_constant_channels(layers: Sequence[Layer]) -> list[Layer]:
    known: dict[Tensor, _Known] = {}
    folded = []
    for layer in layers:
        if _mixes(layer) and layer.input(0) in known:
            layer = _with_constants_in_bias(layer, known[layer.input(0)])
        if (_mixes(layer) or _keeps_apart(layer)) and (found := _known_output(layer, known)):
            known[layer.output] = found
        folded.append(layer)
    return folded


def _known_output(layer: Layer, known: Mapping[Tensor, _Known]) -> _Known | None:
    source, result = layer.input(0), layer.output
    given = known.get(source)
    if layer.operator in VIEWS:
        return given and _Known(
            given.mask.reshape(result.shape), given.values.reshape(result.shape)
        )
    channels = np.zeros(result.shape[-1], bool)
    if _mixes(layer):
        channels |= ~layer.input(1).values().reshape(len(channels), -1).any(axis=1)
    elif given:
        channels |= _by_channel(given.mask).all(axis=0)
    if layer.operator == _DEPTHWISE:
        channels |= ~_by_channel(layer.input(1).values()).any(axis=0)
    if not channels.any():
        return None
    trial = source.with_values(given.values if given else np.zeros(source.shape))
    outputs = evaluate(with_input(layer, 0, trial))
    return _Known(np.broadcast_to(channels, result.shape), outputs[0]) if outputs else None


def _by_channel(values: Array) -> Array:
    return values.reshape(-1, values.shape[-1])


def _with_constants_in_bias(layer: Layer, source: _Known) -> Layer:
    values, bias = _by_channel(source.values), layer.optional_input(2)
    steps = values[0].astype(np.int64) - scale_and_zero(layer.input(0))[1]
    taken = (_by_channel(source.mask) & (values == values[0])).all(axis=0)
    if bias is None or _may_read_padding(layer):
        taken &= steps == 0
    weights = layer.input(1).values()
    layer = with_input(layer, 1, layer.input(1).with_values(weights * ~taken))
    if bias is None:
        return layer
    sums = (weights[..., taken] * steps[taken]).reshape(len(weights), -1).sum(axis=1)
    wrapped = (bias.values().ravel() + sums).astype(bias.dtype.numpy)
    return with_input(layer, 2, bias.with_values(wrapped))


def _may_read_padding(layer: Layer) -> bool:
    if layer.operator != "CONV_2D":
        return False
    options, is_point = layer.options_as(Conv2DOptions), layer.input(1).shape[1:3] == (1, 1)
    return any(options.zeros) or (options.padding is Padding.SAME and not is_point)


class _Pruner:
    def __init__(self, layers: Sequence[Layer], outputs: Sequence[Tensor]) -> None:
        self._layers = list(layers)
        self._outputs = set(outputs)
        self._readers: dict[Tensor, list[int]] = defaultdict(list)
        for number, layer in enumerate(layers):
            for tensor in layer.operands:
                self._readers[tensor].append(number)

    def run(self) -> tuple[Layer, ...]:
        for number in reversed(range(len(self._layers))):
            if _mixes(self._layers[number]):
                self._prune(number)
        return tuple(self._layers)

    def _followers(self, start: Tensor) -> list[int] | None:
        """The layers that carry the channels of `start` on, and those that then mix them."""
        found, tensors = [], [start]
        for tensor in tensors:
            if tensor in self._outputs:
                return None
            for number in self._readers[tensor]:
                layer = self._layers[number]
                if _keeps_apart(layer):
                    tensors.append(layer.output)
                elif not _mixes(layer):
                    return None
                found.append(number)
        return found

    def _prune(self, first: int) -> None:
        result = self._layers[first].output
        followers = self._followers(result)
        if followers is None or is_per_channel(result):
            return
        live = np.zeros(result.shape[-1], bool)
        for layer in filter(_mixes, (self._layers[number] for number in followers)):
            live |= layer.input(1).values().reshape(-1, len(live)).any(axis=0)
        multiple = 1 if len(live) % _WORD_OF_CHANNELS else _WORD_OF_CHANNELS
        spare = -int(live.sum()) % multiple if live.any() else multiple
        live[np.flatnonzero(~live)[:spare]] = True
        if live.all():
            return
        self._layers[first] = _making_only(self._layers[first], live, channel_axis=0)
        narrowed = {result: self._layers[first].output}
        for number in followers:
            old = self._layers[number]
            self._layers[number] = _following(old, narrowed[old.input(0)], live)
            narrowed[old.output] = self._layers[number].output


def _following(layer: Layer, source: Tensor, live: Array) -> Layer:
    """`layer`, reading a `source` that has only the live channels."""
    if _mixes(layer):
        weights = layer.input(1).values()
        kept = layer.input(1).with_values(weights[..., np.resize(live, weights.shape[-1])])
        return with_input(with_input(layer, 0, source), 1, kept)
    if layer.operator in VIEWS:
        return replace(view(source, _narrowed(layer.output, live)), origins=layer.origins)
    layer = with_input(layer, 0, source)
    if layer.operator == _DEPTHWISE:
        return _making_only(layer, live, channel_axis=3)
    return replace(layer, outputs=(_narrowed(layer.output, live),))


def _making_only(layer: Layer, live: Array, channel_axis: int) -> Layer:
    layer = with_input(layer, 1, _selected(layer.input(1), live, channel_axis))
    if bias := layer.optional_input(2):
        layer = with_input(layer, 2, _selected(bias.with_values(bias.values().ravel()), live, 0))
    return replace(layer, outputs=(_narrowed(layer.output, live),))


def _selected(constant: Tensor, live: Array, axis: int) -> Tensor:
    kept = np.resize(live, constant.shape[axis])
    quantization = constant.quantization
    if quantization and len(quantization.scales) == len(kept):
        zero_points = np.resize(quantization.zero_points, len(kept))[kept]
        quantization = Quantization.of(np.array(quantization.scales)[kept], zero_points, axis)
    values = constant.values().compress(kept, axis)
    return replace(constant, quantization=quantization).with_values(values)


def _narrowed(tensor: Tensor, live: Array) -> Tensor:
    """The tensor with only its live channels, renamed so that observers can tell."""
    shape = (*tensor.shape[:-1], tensor.shape[-1] // len(live) * int(live.sum()))
    return Tensor(tensor.name + LIVE_CHANNELS, tensor.dtype, shape, tensor.quantization)
