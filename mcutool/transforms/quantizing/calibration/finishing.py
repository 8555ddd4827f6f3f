"""From a graph with its types chosen and its weights fitted to the one that is written."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from mcutool.ir.graph import DType, Graph, Layer, Tensor
from mcutool.ir.graph.options import (
    Conv2DOptions,
    FullyConnectedOptions,
    Padding,
)
from mcutool.ir.graph.squash import inline_subnets
from mcutool.transforms.passes.parts import reading, with_input, writing
from mcutool.transforms.passes.pipeline import run_passes
from mcutool.transforms.quantizing.calibration.ranges import integer_layers
from mcutool.transforms.quantizing.integers import Types, to_integers
from mcutool.transforms.quantizing.standard import is_standard
from mcutool.transforms.quantizing.types import HUGE, IntegerType, interval_of
from mcutool.transforms.quantizing.weights import with_real_weights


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
            intervals.setdefault(term, []).extend(ends.clip(-HUGE, HUGE).tolist())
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
