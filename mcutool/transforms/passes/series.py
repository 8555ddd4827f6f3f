"""Turns 1-D convolutions and pools to lie along the rows, or down the columns.

The elements lie alike in memory either way, but different kernels are quickest for each. Compiling
tries both, so that a model costs the same whichever its exporter chose.
"""

from dataclasses import replace
from functools import partial

from mcutool.ir.graph import Graph, Layer, Shape
from mcutool.ir.graph.options import DilatedOptions, Pool2DOptions, WindowOptions
from mcutool.transforms.passes.parts import CONVOLUTIONS, reading, with_input, writing
from mcutool.transforms.passes.redundant import join_views, skip_idle_views
from mcutool.transforms.passes.rewrite import Patch, RuleContext, rewrite

_WINDOWED = (*CONVOLUTIONS, "AVERAGE_POOL_2D", "MAX_POOL_2D")


def each_orientation(graph: Graph) -> list[Graph]:
    """Just the graph itself, if it has no series."""
    if not any(_long_axis(layer) for layer in graph.layers):
        return [graph]
    rules = [(partial(_turn, from_axis=axis), skip_idle_views, join_views) for axis in (1, 2)]
    return [rewrite(graph, each) for each in rules]


def _long_axis(layer: Layer) -> int | None:
    """The axis of time, if the input, the window and the output all have just that one."""
    options = layer.options
    if layer.operator not in _WINDOWED or not isinstance(options, WindowOptions):
        return None
    if isinstance(options, Pool2DOptions):
        window: Shape = (1, options.filter_height, options.filter_width, 1)
    elif layer.input(1).is_constant:
        window = layer.input(1).shape
    else:
        return None
    shapes = layer.input(0).shape, window, layer.output.shape
    long = [axis for axis in (1, 2) if any(shape[axis] > 1 for shape in shapes)]
    return long[0] if len(long) == 1 else None


def _turn(layer: Layer, context: RuleContext, from_axis: int) -> Patch | None:
    if _long_axis(layer) != from_axis:
        return None
    options = layer.options
    assert isinstance(options, WindowOptions)
    options = replace(options, stride_h=options.stride_w, stride_w=options.stride_h)
    if isinstance(options, Pool2DOptions):
        height, width = options.filter_width, options.filter_height
        options = replace(options, filter_height=height, filter_width=width)
    elif isinstance(options, DilatedOptions):
        top, bottom, left, right = options.zeros
        options = replace(
            options,
            dilation_h_factor=options.dilation_w_factor,
            dilation_w_factor=options.dilation_h_factor,
            zeros=(left, right, top, bottom),
        )
        weights = layer.input(1)
        layer = with_input(layer, 1, weights.with_values(weights.values().swapaxes(1, 2)))
    source = layer.input(0)
    *before, turned = reading(replace(layer, options=options), source, _swapped(source.shape))
    return Patch((*before, *writing(turned, _swapped(layer.output.shape), layer.output)))


def _swapped(shape: Shape) -> Shape:
    return shape[0], shape[2], shape[1], shape[3]
