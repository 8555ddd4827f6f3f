"""Makes the float graph that is calibrated."""

from dataclasses import replace

import numpy as np

from mcutool.ir.graph import DType, Graph, Layer, Tensor
from mcutool.ir.graph.options import (
    Activation,
    ConcatenationOptions,
    DilatedOptions,
    Pool2DOptions,
    ReducerOptions,
    SubOptions,
)
from mcutool.ir.graph.squash import inline_subnets
from mcutool.ir.graph.tensor import constant
from mcutool.ops.graph_builder import GraphBuilder
from mcutool.ops.pool import pool_window
from mcutool.ops.registry import operator_for
from mcutool.options.settings import Settings
from mcutool.transforms.cells import expand_fused_cells
from mcutool.transforms.passes.parts import with_input
from mcutool.transforms.passes.pipeline import run_passes
from mcutool.transforms.passes.rewrite import Patch, RuleContext, rewrite
from mcutool.transforms.prepare import prepare
from mcutool.transforms.quantizing.composites import in_standard_operators
from mcutool.transforms.quantizing.weights import real_constant, with_real_weights
from mcutool.transforms.substitution import substituted

_EXPANDED = ("DIV", "NEG", "SQUARE")
_EXPANDED_FOR_INT16 = ("HARD_SWISH", "LOG_SOFTMAX", "PRELU", "SQUARED_DIFFERENCE")


def float_graph(graph: Graph, activations: DType, settings: Settings) -> Graph:
    """With final shapes, float32 constants, and operators that have standard integer forms."""
    expanded = _EXPANDED + _EXPANDED_FOR_INT16 * (activations is DType.INT16)
    expand = in_standard_operators(lambda layer: layer.operator in expanded, {})

    def reformulate(each: Graph) -> Graph:
        return rewrite(each, (expand, _pool_to_mean, _separate_pad))

    real = with_real_weights(
        run_passes(inline_subnets(graph), [_with_real_constants, _with_slice_updates])
    )
    settings = replace(settings, passes=True, external=())
    prepared = run_passes(prepare(expand_fused_cells(real), settings), [reformulate])
    return substituted(prepared, {t: replace(t, open_axes=()) for t in prepared.inputs})


def has_sizes_from_data(prepared: Graph) -> bool:
    layers = (layer for each in prepared.walk() for layer in each.layers)
    return any(operator_for(e).internal for e in layers if e.operator != "CUSTOM")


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


def _with_slice_updates(graph: Graph) -> Graph:
    """Keras puts a step's result into a sequence by joining it to what lies before and after.

    The sizes of those parts depend on the step. DYNAMIC_UPDATE_SLICE does the same with fixed ones.
    """
    slices = {layer.output: layer for layer in graph.layers if layer.operator == "SLICE"}
    b = GraphBuilder()
    for layer in graph.layers:
        b.origins = layer.origins
        match [slices.get(tensor) for tensor in layer.operands]:
            case [Layer() as before, _, Layer() as after] if _replaces_rows(layer, before, after):
                rows, (whole, stop, _) = layer.input(1), after.operands
                length = constant([rows.shape[0], *[0] * (rows.rank - 1)], stop.dtype)
                inputs = whole, rows, b.apply("SUB", stop, length, options=SubOptions())
                b.append(Layer("DYNAMIC_UPDATE_SLICE", inputs, layer.outputs, origins=b.origins))
            case _:
                b.append(layer)
    return replace(graph, layers=tuple(b.layers))


def _replaces_rows(join: Layer, before: Layer, after: Layer) -> bool:
    """Whether the slices are a tensor's start and its end, and the join has its shape."""
    if join.operator != "CONCATENATION" or join.options != ConcatenationOptions():
        return False
    whole, begin, size = before.input(0), before.input(1), after.input(2)
    if whole is not after.input(0) or not (begin.is_constant and size.is_constant):
        return False
    is_fixed = not (join.input(1).open_axes or join.output.open_axes)
    is_whole = not begin.values().any() and bool(np.all(size.values() == -1))
    return is_fixed and is_whole and join.output.shape == whole.shape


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
