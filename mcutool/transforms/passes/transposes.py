"""Removes the transposes that PyTorch's exporter puts round each convolution.

A transpose moves later, past layers that can work in any order of axes, until it meets its
inverse, is lost in a reduction, or becomes the order of a dense layer's columns.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from mcutool.ir.graph import Graph, Layer, Tensor
from mcutool.ir.graph.options import (
    ConcatenationOptions,
    FullyConnectedOptions,
    ReducerOptions,
    WeightsFormat,
)
from mcutool.ir.graph.tensor import constant
from mcutool.ops.registry import operator_for
from mcutool.transforms.axes import Order, inverse, long_axes, matching_axes, permuted
from mcutool.transforms.passes.parts import (
    VIEWS,
    behind_view,
    is_per_channel,
    reading,
    rearranged,
    same_meaning,
    same_scale_producer,
    view,
    with_input,
)
from mcutool.transforms.passes.redundant import join_views, skip_idle_views
from mcutool.transforms.passes.rewrite import Patch, RuleContext, rewrite

_TO_NCHW = (0, 3, 1, 2)
_PADS = ("PAD", "PADV2", "MIRROR_PAD")
_REDUCTIONS = ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN")


def cancel_transposes(graph: Graph, may_round: bool) -> Graph:
    """A move may add a transpose, in the hope that it cancels later. The best outcome is kept."""
    rules = (skip_idle_views, join_views, join_transposes, permute_dense_columns)
    joined = rewrite(graph, rules, may_round)
    if not _bytes_transposed(joined):
        return joined
    careful = rewrite(joined, (*rules, partial(delay_transpose, may_add=False)), may_round)
    bold = rewrite(careful, (*rules, partial(delay_transpose, may_add=True)), may_round)
    return min((careful, joined, bold), key=_bytes_transposed)


def _bytes_transposed(graph: Graph) -> int:
    layers = (layer for layer in graph.layers if layer.operator == "TRANSPOSE")
    return sum(tensor.nbytes for layer in layers for tensor in layer.outputs)


def join_transposes(layer: Layer, context: RuleContext) -> Patch | None:
    """Two in a row are one, and one that moves no element is a reshape."""
    if layer.operator != "TRANSPOSE" or not same_meaning(layer.input(0), layer.output):
        return None
    joined = _transpose_of(context, layer.input(0), _order(layer), layer.output)
    if joined.operator == "TRANSPOSE" and joined.input(0) is layer.input(0):
        return None
    first = same_scale_producer(context, layer.input(0), "TRANSPOSE")
    return Patch((joined,), fused=(first,) if first else ())


def permute_dense_columns(layer: Layer, context: RuleContext) -> Patch | None:
    if layer.operator != "FULLY_CONNECTED" or not _may_reorder_sums(layer, context):
        return None
    transpose = same_scale_producer(context, behind_view(context, layer.input(0)), "TRANSPOSE")
    weights = layer.input(1)
    if (
        transpose is None
        or not weights.is_constant
        or context.is_shared(weights)
        or layer.options_as(FullyConnectedOptions).weights_format is not WeightsFormat.DEFAULT
    ):
        return None
    order, shape = _order(transpose), transpose.output.shape
    for batch_axes in range(len(order)):
        features = shape[batch_axes:]
        if math.prod(features) == weights.shape[1]:
            columns = weights.values().reshape(-1, *features)
            restored = columns.transpose(0, *np.argsort(order[batch_axes:]) + 1)
            dense = with_input(layer, 1, weights.with_values(restored.reshape(weights.shape)))
            return Patch(reading(dense, transpose.input(0), layer.input(0).shape), (transpose,))
        if order[batch_axes] != batch_axes:
            break
    return None


def delay_transpose(layer: Layer, context: RuleContext, may_add: bool) -> Patch | None:
    """Swaps a layer with the transposes of its inputs.

    Unless `may_add`, one of those must go, and no other input may come to need one.
    """
    operands = layer.operands[: _data_inputs(layer)]
    found = [
        each for tensor in operands if (each := same_scale_producer(context, tensor, "TRANSPOSE"))
    ]
    if not found or not (may_add or any(not context.is_shared(t.output) for t in found)):
        return None
    transpose = max(found, key=lambda each: each.output.size)
    order = _order(transpose)
    moved = _in_source_order(layer, order, context)
    if (
        moved is None
        or any(tensor.rank > len(order) for tensor in operands)
        or any(map(is_per_channel, (*operands, layer.output)))
    ):
        return None
    inner, result_order = moved
    before: list[Layer] = []
    for index, tensor in enumerate(operands):
        restored, layers = _restored(context, tensor, order)
        if any(each.operator == "TRANSPOSE" for each in layers) and (
            # Allowing only one direction keeps two inputs from passing a transpose to and fro.
            not may_add or order != _TO_NCHW or same_scale_producer(context, tensor, "TRANSPOSE")
        ):
            return None
        before += layers
        inner = with_input(inner, index, restored)
    result = rearranged(layer.output, permuted(layer.output.shape, inverse(result_order)))
    if layer.operator in VIEWS:
        inner = view(inner.input(0), result)
    after = replace(_transpose(result, result_order, layer.output), origins=transpose.origins)
    return Patch((*before, replace(inner, outputs=(result,)), after))


def _data_inputs(layer: Layer) -> int:
    """How many of its first inputs have the axes of its output; 0 if no transpose can pass it."""
    if layer.operator in (*VIEWS, *_PADS, *_REDUCTIONS):
        return 1
    whole = layer.operator == "CONCATENATION" or operator_for(layer).elementwise
    return len(layer.inputs) if whole and len(layer.outputs) == 1 else 0


def _in_source_order(
    layer: Layer, order: Order, context: RuleContext
) -> tuple[Layer, Order] | None:
    """The layer with its axes renumbered, and the transpose that its output then needs."""
    if layer.operator in VIEWS:
        axes = matching_axes(layer.input(0).shape, layer.output.shape)
        if axes is None:
            return None
        places = dict(zip(sorted(axes, key=order.__getitem__), axes.values(), strict=True))
        sources = {new: places[old] for old, new in axes.items()}
        return layer, tuple(sources.get(axis, axis) for axis in range(layer.output.rank))
    if layer.operator in _PADS:
        margins = layer.input(1).values().reshape(-1, 2)[list(inverse(order))]
        return with_input(layer, 1, layer.input(1).with_values(margins)), order
    if layer.operator in _REDUCTIONS:
        if not (layer.input(1).is_constant and _may_reorder_sums(layer, context)):
            return None
        reduced = sorted({order[axis] for axis in layer.input(1).values().ravel()})
        if not layer.options_as(ReducerOptions).keep_dims:
            # Inverting twice numbers the remaining axes from zero, in their order.
            order = inverse(inverse([axis for axis in order if axis not in reduced]))
        return with_input(layer, 1, constant(reduced, name="axes")), order
    if layer.operator == "CONCATENATION":
        options = layer.options_as(ConcatenationOptions)
        return replace(layer, options=replace(options, axis=order[options.axis])), order
    return layer, order


def _restored(context: RuleContext, tensor: Tensor, order: Order) -> tuple[Tensor, list[Layer]]:
    """`tensor` as it would be before a transpose by `order`, and the layers that make that."""
    shape, back = (1,) * (len(order) - tensor.rank) + tensor.shape, inverse(order)
    if tensor.is_constant:
        return tensor.with_values(tensor.values().reshape(shape).transpose(back)), []
    result = rearranged(tensor, permuted(shape, back))
    if tensor.shape == shape:
        return result, [_transpose_of(context, tensor, back, result)]
    widened = rearranged(tensor, shape)
    return result, [view(tensor, widened), _transpose(widened, back, result)]


def _transpose_of(context: RuleContext, tensor: Tensor, order: Order, result: Tensor) -> Layer:
    """Transposes `tensor`, or what it is itself a transpose of."""
    if first := same_scale_producer(context, tensor, "TRANSPOSE"):
        return _transpose(first.input(0), permuted(_order(first), order), result)
    return _transpose(tensor, order, result)


def _transpose(source: Tensor, order: Order, result: Tensor) -> Layer:
    long = long_axes(source.shape)
    if [axis for axis in order if axis in long] == long:
        return view(source, result)
    return Layer("TRANSPOSE", (source, constant(order, name="order")), (result,))


def _may_reorder_sums(layer: Layer, context: RuleContext) -> bool:
    return context.may_round or not layer.output.dtype.is_float


def _order(transpose: Layer) -> Order:
    return tuple(axis % transpose.output.rank for axis in transpose.input(1).values().tolist())
