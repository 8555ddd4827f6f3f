"""Before and after: the float graph that is calibrated, and the integer one that is written."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from mcutool.ir.graph import DType, Graph, Layer, Tensor
from mcutool.ir.graph.options import (
    Activation,
    Conv2DOptions,
    DilatedOptions,
    FullyConnectedOptions,
    Padding,
    Pool2DOptions,
    ReducerOptions,
)
from mcutool.ir.graph.squash import inline_subnets
from mcutool.ir.graph.tensor import constant
from mcutool.ops.pool import pool_window
from mcutool.ops.registry import operator_for
from mcutool.options.settings import Settings
from mcutool.transforms.cells import expand_fused_cells
from mcutool.transforms.passes.parts import reading, with_input, writing
from mcutool.transforms.passes.pipeline import run_passes
from mcutool.transforms.passes.rewrite import Patch, RuleContext, rewrite
from mcutool.transforms.prepare import prepare
from mcutool.transforms.quantizing.calibration.ranges import integer_layers
from mcutool.transforms.quantizing.composites import in_standard_operators
from mcutool.transforms.quantizing.integers import Types, to_integers
from mcutool.transforms.quantizing.standard import is_standard
from mcutool.transforms.quantizing.types import IntegerType, interval_of
from mcutool.transforms.quantizing.weights import real_constant, with_real_weights

_EXPANDED = ("DIV", "NEG", "SQUARE")
_EXPANDED_FOR_INT16 = ("HARD_SWISH", "LOG_SOFTMAX", "PRELU", "SQUARED_DIFFERENCE")


def float_graph(graph: Graph, activations: DType, settings: Settings) -> Graph:
    """With final shapes, float32 constants, and operators that have standard integer forms."""
    expanded = _EXPANDED + _EXPANDED_FOR_INT16 * (activations is DType.INT16)
    expand = in_standard_operators(lambda layer: layer.operator in expanded, {})

    def reformulate(each: Graph) -> Graph:
        return rewrite(each, (expand, _pool_to_mean, _separate_pad))

    real = with_real_weights(run_passes(inline_subnets(graph), [_with_real_constants]))
    settings = replace(settings, passes=True, external=())
    prepared = run_passes(prepare(expand_fused_cells(real), settings), [reformulate])
    fixed = {tensor: replace(tensor, open_axes=()) for tensor in prepared.inputs}
    return replace(
        prepared,
        inputs=tuple(fixed.values()),
        outputs=tuple(fixed.get(t, t) for t in prepared.outputs),
        layers=tuple(layer.reading(fixed) for layer in prepared.layers),
    )


def has_sizes_from_data(prepared: Graph) -> bool:
    layers = (layer for each in prepared.walk() for layer in each.layers)
    return any(operator_for(e).internal for e in layers if e.operator != "CUSTOM")


def with_custom_options(graph: Graph, source: Graph) -> Graph:
    """Preparing binds custom layers to their plugins. A file has them as `source` does."""
    layers = (layer for each in inline_subnets(source).walk() for layer in each.layers)
    options = {layer.origins: layer.options for layer in layers if layer.operator == "CUSTOM"}

    def unbind(each: Graph) -> Graph:
        layers = (
            replace(layer, options=options[layer.origins]) if layer.operator == "CUSTOM" else layer
            for layer in each.layers
        )
        return replace(each, layers=tuple(layers))

    return run_passes(graph, [unbind])


def _with_real_constants(graph: Graph) -> Graph:
    reals = {
        layer.output: real_constant(layer.input(0))
        for layer in graph.layers
        if layer.operator == "DEQUANTIZE"
        and layer.input(0).is_constant
        and layer.output not in graph.outputs
    }
    kept = (layer for layer in graph.layers if reals.keys().isdisjoint(layer.outputs))
    return replace(graph, layers=tuple(layer.reading(reals) for layer in kept))


def _pool_to_mean(layer: Layer, context: RuleContext) -> Patch | None:
    """The mean of a whole image spans far less than the image, and MEAN may have its own scale."""
    if layer.operator != "AVERAGE_POOL_2D" or layer.output.shape[1:3] != (1, 1):
        return None
    window = pool_window(layer)
    is_whole = all(axis.taps - axis.padding >= axis.input for axis in (window.y, window.x))
    if not is_whole or layer.options_as(Pool2DOptions).activation is not Activation.NONE:
        return None
    inputs = layer.input(0), constant([1, 2])
    return Patch((Layer("MEAN", inputs, layer.outputs, ReducerOptions(keep_dims=True)),))


def _separate_pad(layer: Layer, context: RuleContext) -> Patch | None:
    """Passes fold a PAD into a convolution, which no file can say."""
    options = layer.options
    if not isinstance(options, DilatedOptions) or not any(options.zeros):
        return None
    margins = np.pad(np.reshape(options.zeros, (2, 2)), [(1, 1), (0, 0)])
    shape = tuple((margins.sum(1) + layer.input(0).shape).tolist())
    padded = Tensor(f"{layer.name} (padded input)", DType.FLOAT32, shape)
    plain = replace(with_input(layer, 0, padded), options=replace(options, zeros=(0, 0, 0, 0)))
    return Patch((Layer("PAD", (layer.input(0), constant(margins)), (padded,)), plain))


def integer_graph(graph: Graph, types: Types) -> Graph:
    """With integer inputs and outputs, and only what the specification has."""

    def allows(layer: Layer) -> bool:
        # A divisor that rounds to zero would stop the model.
        return is_standard(layer) and layer.operator != "DIV"

    inputs, outputs = (list(map(types.get, side)) for side in (graph.inputs, graph.outputs))
    types = {**_term_types(graph, types), **types}
    converted = to_integers(graph, types, inputs=inputs, outputs=outputs, allows=allows)
    reshaped: dict[Tensor, Tensor] = {}

    def with_convolutions(each: Graph) -> Graph:
        layers = (new for old in each.layers for new in _dense_to_convolution(old, reshaped))
        return replace(each, layers=tuple(layers))

    return run_passes(with_real_weights(converted), [with_convolutions])


def _term_types(graph: Graph, types: Types) -> Mapping[Tensor, IntegerType]:
    """A constant that is added, such as a mask, need hold only what saturates the sum."""
    intervals: dict[Tensor, list[float]] = {}
    terms = {}
    for layer in integer_layers(graph):
        constants = [t for t in layer.operands if t.is_constant and t.dtype is DType.FLOAT32]
        for term in constants:
            ends = np.array(interval_of(term.values()))
            sides = [types.get(t) for t in (*layer.operands, *layer.outputs) if t is not term]
            if layer.operator == "ADD" and len(sides) == 2 and sides[0] and sides[1]:
                ends = ends.clip(*np.subtract(sides[1].interval, sides[0].interval[::-1]))
                terms[term] = sides[1].dtype
            intervals.setdefault(term, []).extend(ends.clip(-1e30, 1e30).tolist())
    return {
        t: IntegerType.covering(min(intervals[t]), max(intervals[t]), d) for t, d in terms.items()
    }


def _dense_to_convolution(layer: Layer, reshaped: dict[Tensor, Tensor]) -> tuple[Layer, ...]:
    """TFLite Micro's dense layer takes no int4 weights with a scale for each channel."""
    if layer.operator != "FULLY_CONNECTED" or layer.input(1).dtype is not DType.INT4:
        return (layer,)
    source, weights = layer.input(0), layer.input(1)
    units, depth = weights.shape
    filters = reshaped.setdefault(weights, replace(weights, shape=(units, 1, 1, depth)))
    activation = layer.options_as(FullyConnectedOptions).activation
    options = Conv2DOptions(activation=activation, padding=Padding.VALID)
    new = replace(with_input(layer, 1, filters), operator="CONV_2D", options=options, version=1)
    rows = source.size // depth
    *before, new = reading(new, source, (1, 1, rows, depth))
    layers = (*before, *writing(new, (1, 1, rows, units), layer.output))
    return tuple(replace(each, origins=layer.origins) for each in layers)
