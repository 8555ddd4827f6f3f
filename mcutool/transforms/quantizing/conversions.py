"""Takes the conversions out from between layers, which then run on integers.

Tensors keep the scales that the graph states. One with no scale takes a neighbour's if that loses
nothing, and is otherwise int16 over all the values that it could have. Such layers are tried on
sample values, and stay float if int16 is too coarse for them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from mcutool.ir.graph import Array, DType, Graph, Layer, Tensor
from mcutool.ir.program.status import KernelError
from mcutool.transforms.evaluation import Interpreter
from mcutool.transforms.passes.pipeline import run_passes
from mcutool.transforms.passes.redundant import join_views
from mcutool.transforms.passes.rewrite import rewrite
from mcutool.transforms.quantizing.composites import (
    fold_into_scales,
    in_standard_operators,
    rescale_norms,
)
from mcutool.transforms.quantizing.integers import Types, to_integers
from mcutool.transforms.quantizing.regions import (
    connected,
    exact_types,
    intervals_of,
    layers_between,
    wide_types,
)
from mcutool.transforms.quantizing.signed import keep_scale_in_clamp, with_signed_activations
from mcutool.transforms.quantizing.standard import COMPARISONS, is_standard
from mcutool.transforms.quantizing.types import IntegerType, Interval, reals_of

_AMPLITUDES = (1, 1 / 2, 1 / 4, 1 / 16, 1 / 128, 1 / 1024, 1 / 8192)
"""Of the sample values, as parts of their type's range. A norm amplifies even a single step."""
_INT16_STEPS = 16
"""How far a trial's int16 result may be off. An 8-bit one may be off by one."""


def fold_conversions(graph: Graph, standard: bool = False) -> Graph:
    """With `standard`, it makes only layers that LiteRT runs too."""

    def fold(each: Graph) -> Graph:
        has_both = {"QUANTIZE", "DEQUANTIZE"} <= {layer.operator for layer in each.layers}
        if not has_both:
            return each
        return _folded(with_signed_activations(rewrite(each, [keep_scale_in_clamp])), standard)

    return run_passes(graph, [fold])


def _folded(graph: Graph, standard: bool) -> Graph:
    graph, bounds = _reformulated(graph, standard)
    layers = layers_between(graph)
    types, intervals = exact_types(graph, layers), intervals_of(graph, layers, bounds)
    for region in connected(layers):
        wide = wide_types(region, types, intervals)
        if wide and not _is_accurate(_excerpt(graph, region), types | wide, standard):
            for tensor in (tensor for layer in region for tensor in layer.outputs):
                types.pop(tensor, None)
        else:
            types |= wide
    return _converted(graph, types, standard)


def _converted(graph: Graph, types: Types, standard: bool) -> Graph:
    def allows(layer: Layer) -> bool:
        # The integer kernels round both sides first, and a truth cannot be off by a little.
        if layer.operator in COMPARISONS:
            return False
        # A variable has other uses, for which the graph states no scale.
        return not layer.has_effects and (not standard or is_standard(layer))

    return to_integers(graph, types, allows=allows)


def _reformulated(graph: Graph, standard: bool) -> tuple[Graph, Mapping[Tensor, Interval]]:
    constants = {
        layer.output: reals_of(layer.input(0))
        for layer in graph.layers
        if layer.operator == "DEQUANTIZE" and layer.input(0).is_constant
    }
    graph = rewrite(graph, (join_views, fold_into_scales(constants)))
    layers = layers_between(graph)
    bounds = intervals_of(graph, layers, {})
    inside = {layer.outputs[0] for layer in layers}

    def is_inside(layer: Layer) -> bool:
        return layer.outputs[0] in inside

    before = dict(bounds)
    expand = in_standard_operators(lambda layer: standard and is_inside(layer), bounds)
    graph = rewrite(graph, (rescale_norms(is_inside, bounds), expand))
    return graph, {tensor: each for tensor, each in bounds.items() if before.get(tensor) != each}


def _excerpt(graph: Graph, region: Sequence[Layer]) -> Graph:
    """The region with its conversions. What leaves it as floats is an output too."""
    made = {tensor for layer in region for tensor in layer.outputs}
    read = {tensor for layer in region for tensor in layer.operands} - made
    first = [e for e in graph.layers if e.operator == "DEQUANTIZE" and e.output in read]
    last = [e for e in graph.layers if e.operator == "QUANTIZE" and e.input(0) in made]
    layers = (*first, *region, *last)
    outside = (t for layer in graph.layers if layer not in layers for t in layer.operands)
    leaving = dict.fromkeys(t for t in (*outside, *graph.outputs) if t in made)
    excerpt = Graph("", (), (*(layer.output for layer in last), *leaving), layers)
    written = {tensor for layer in layers for tensor in layer.outputs}
    inputs = (t for t in excerpt.tensors() if t not in written and not t.is_constant)
    return replace(excerpt, inputs=tuple(inputs))


def _is_accurate(excerpt: Graph, types: Types, standard: bool) -> bool:
    exact = Interpreter(excerpt)
    rounded = Interpreter(_converted(excerpt, types, standard))
    random = np.random.default_rng(0)
    for amplitude in _AMPLITUDES:
        inputs = [_sample(tensor, amplitude, random) for tensor in excerpt.inputs]
        try:
            pairs = zip(excerpt.outputs, exact(inputs), rounded(inputs), strict=True)
        except KernelError:
            return False
        for tensor, want, got in pairs:
            steps = _INT16_STEPS if tensor.dtype is DType.INT16 else 1
            allowed = steps if tensor.is_quantized else np.abs(want.astype(float)).max() / 256
            if not np.all(np.abs(want.astype(float) - got) <= allowed):
                return False
    return True


def _sample(tensor: Tensor, amplitude: float, random: np.random.Generator) -> Array:
    if (found := IntegerType.of(tensor)) is None:
        return random.integers(2 if tensor.dtype is DType.BOOL else 1, size=tensor.shape)
    reals = random.uniform(*found.interval, tensor.shape) * amplitude
    return np.rint(reals / found.scale) + found.zero_point
