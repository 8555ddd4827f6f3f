"""Scales channels between layers with weights, so that each fills more of its tensor's range.

The layers that write a channel multiply it, and those that read it divide it again. That changes
no float result, provided that each layer between them treats a larger channel alike.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mcutool.formats import gains as stored
from mcutool.ir.graph import Array, DType, Graph, Layer, Tensor
from mcutool.ir.graph.options import ActivatedOptions, Activation
from mcutool.ops.reduce.operators import reduced_axes
from mcutool.transforms.components import components
from mcutool.transforms.passes.parts import VIEWS, with_input
from mcutool.transforms.quantizing.calibration.extremes import Extremes
from mcutool.transforms.quantizing.calibration.products import LinearMap
from mcutool.transforms.quantizing.types import floats
from mcutool.transforms.substitution import rewired

_WITHIN_CHANNELS = (
    *VIEWS,
    *("AVERAGE_POOL_2D", "LEAKY_RELU", "MAX_POOL_2D", "RELU"),
    *("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"),
)
_LINEAR_ABOVE_ZERO = (Activation.NONE, Activation.RELU)
_GREATEST_GAIN = 16
"""A channel that is all but silent on these samples may not be so on others."""


def equalize(graph: Graph, extremes: Extremes, strength: float) -> Graph:
    """At a `strength` of 1 it evens out the channels, and at 0 the weights that read them."""
    passed = {layer: _passed_through(layer) for layer in graph.layers}
    links = ((layer.outputs[0], *sources) for layer, sources in passed.items() if sources)
    weights = [each.weights for each in filter(None, map(LinearMap.of, graph.layers))]
    gains: dict[Tensor, Array] = {}
    renamed: dict[Tensor, Tensor] = {}
    listed: list[Array] = []
    for members in components((t for t in floats(graph.tensors()) if not t.is_constant), links):
        inside = set(members)
        writers = [e for e in graph.layers if inside & set(e.outputs) and not passed[e]]
        readers = [e for e in graph.layers if inside & (set(e.operands) - set(passed[e]))]
        ends = [LinearMap.of(layer) for layer in (*writers, *readers)]
        linears = [each for each in ends if each and weights.count(each.weights) == 1]
        if writers and readers and len(linears) == len(ends) and inside.isdisjoint(graph.ports):
            split = linears[: len(writers)], linears[len(writers) :]
            if (found := _gains(members, *split, extremes, strength)) is not None:
                gains |= dict.fromkeys(members, found)
                renamed |= {t: replace(t, name=stored.marked(t.name, len(listed))) for t in members}
                listed.append(found)
    layers = tuple(rewired(_scaled(layer, gains), renamed, renamed) for layer in graph.layers)
    notes = {stored.KEY: stored.to_bytes(listed)} if listed else {}
    return replace(graph, layers=layers, metadata={**graph.metadata, **notes})


def _passed_through(layer: Layer) -> Sequence[Tensor]:
    """The operands whose channels, if multiplied, multiply those of the result alike."""
    activation = layer.options_as(ActivatedOptions).activation
    if len(floats(layer.outputs)) != 1 or activation not in _LINEAR_ABOVE_ZERO:
        return ()
    first = layer.operands[:1]
    if not first or first[0].is_constant or not first[0].rank:
        return ()
    match layer.operator:
        case "ADD" | "SUB":
            is_alike = all(not t.is_constant and t.shape == first[0].shape for t in layer.operands)
            return layer.operands if is_alike else ()
        case "MUL":
            is_whole = first[0].shape == layer.output.shape and first[0] is not layer.input(1)
            return first if is_whole else ()
        case "MEAN" | "SUM" | "REDUCE_MAX":
            return () if first[0].rank - 1 in reduced_axes(layer) else first
        case "PAD":
            return first if first[0].shape[-1] == layer.output.shape[-1] else ()
    return first if layer.operator in _WITHIN_CHANNELS else ()


def _gains(
    members: Sequence[Tensor],
    writers: Sequence[LinearMap],
    readers: Sequence[LinearMap],
    extremes: Extremes,
    strength: float,
) -> Array | None:
    count = len(writers[0].filters)
    activations = {each.layer.options_as(ActivatedOptions).activation for each in writers}
    if (
        any(len(each.filters) != count for each in writers)
        or any(not t.rank or t.shape[-1] % count or t not in extremes for t in members)
        or any(_inputs_of(each) % count for each in readers)
        or not activations <= {*_LINEAR_ABOVE_ZERO, Activation.RELU6}
    ):
        return None

    def peaks(tensors: Sequence[Tensor]) -> Array:
        found = np.max([extremes.channels[t].reshape(-1, count).max(0) for t in tensors], 0)
        return np.asarray(np.maximum(found, found.max() / _GREATEST_GAIN))

    sizes = peaks([each.source for each in readers])
    columns = [_column_sizes(each, count) for each in readers if each.filters.shape[3] > 1]
    with np.errstate(all="ignore"):
        gains = sizes**-strength * (np.max(columns, 0) ** (1 - strength) if columns else 1)
        gains *= sizes.max() / (gains * sizes).max()
        if Activation.RELU6 in activations:
            # Its ceiling stays at 6, so no channel may be lowered from it, or raised past it.
            gains = np.clip(gains, 1, np.maximum(6 / peaks([e.layer.output for e in writers]), 1))
    gains = gains.astype(float).round(stored.DECIMALS)
    return gains.astype(np.float32) if np.all(np.isfinite(gains) & (gains > 0)) else None


def _inputs_of(linear: LinearMap) -> int:
    is_dense = linear.layer.operator == "FULLY_CONNECTED"
    return linear.weights.shape[1] if is_dense else linear.source.shape[-1]


def _by_input(linear: LinearMap) -> Array:
    """The filters as groups, by those of a group, by taps, by the input channels of a group."""
    filters = linear.filters
    groups = _inputs_of(linear) // filters.shape[3]
    return filters.reshape(groups, len(filters) // groups, -1, filters.shape[3])


def _column_sizes(linear: LinearMap, count: int) -> Array:
    """How large each channel's weights are, beside the others of their filters."""
    squares = np.square(_by_input(linear))
    shares = squares / np.maximum(squares.mean((2, 3), keepdims=True), 1e-30)
    sizes = np.sqrt(shares.mean((1, 2)).reshape(-1, count).mean(0))
    return np.asarray(np.maximum(sizes, sizes.max() / _GREATEST_GAIN))


def _scaled(layer: Layer, gains: dict[Tensor, Array]) -> Layer:
    linear = LinearMap.of(layer)
    if linear is None or not (linear.source in gains or layer.output in gains):
        return layer
    filters, one = _by_input(linear), np.ones(1, np.float32)
    before = np.resize(gains.get(linear.source, one), (len(filters), 1, 1, filters.shape[3]))
    after = np.resize(gains.get(layer.output, one), (*filters.shape[:2], 1, 1))
    values = linear.as_stored(filters * after / before)
    bias = Tensor(f"{layer.name} (bias)", DType.FLOAT32, ())
    layer = with_input(layer, linear.rule.weights, linear.weights.with_values(values))
    return with_input(layer, linear.rule.bias, bias.with_values(linear.bias * after.ravel()))
