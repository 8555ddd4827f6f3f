"""The float layers between DEQUANTIZE and QUANTIZE, and the types that their tensors can take."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from mcutool.ir.graph import DType, Graph, Layer, Tensor
from mcutool.ir.graph.options import ActivatedOptions, Activation
from mcutool.ops.quantization import FloatRange
from mcutool.ops.scale_rules import Weighted
from mcutool.transforms.components import components
from mcutool.transforms.passes.parts import VIEWS
from mcutool.transforms.quantizing.intervals import result_interval
from mcutool.transforms.quantizing.types import (
    HUGE,
    IntegerType,
    Interval,
    computed_floats,
    floats,
    interval_of,
    reals_of,
    rule_of,
    selects,
)

_PARTS = ("SLICE", "STRIDED_SLICE", *VIEWS)


def stated_types(graph: Graph) -> dict[Tensor, IntegerType]:
    """For each result of a DEQUANTIZE, the type that it came from."""
    layers = (layer for layer in graph.layers if layer.operator == "DEQUANTIZE")
    return {each.output: found for each in layers if (found := IntegerType.of(each.input(0)))}


def layers_between(graph: Graph) -> list[Layer]:
    """Those whose floats all come from a DEQUANTIZE, and lead to a QUANTIZE."""
    derived, after = set(stated_types(graph)), []
    for layer in graph.layers:
        sources = computed_floats(layer)
        is_plain = layer.operator not in ("QUANTIZE", "CAST") and not layer.has_effects
        if is_plain and sources and derived.issuperset(sources):
            derived.update(layer.outputs)
            after.append(layer)
    needed: set[Tensor] = set()
    for layer in reversed(graph.layers):
        if layer.operator == "QUANTIZE" or not needed.isdisjoint(layer.outputs):
            needed.update(t for t in layer.operands if not t.is_quantized)
    return [layer for layer in after if not needed.isdisjoint(layer.outputs)]


def connected(layers: Sequence[Layer]) -> list[list[Layer]]:
    """The sets of layers that pass tensors to each other, each in its order."""
    writers = {tensor: layer for layer in layers for tensor in layer.outputs}
    links = ((layer, writers[t]) for layer in layers for t in layer.operands if t in writers)
    return components(layers, links)


def intervals_of(
    graph: Graph, layers: Sequence[Layer], bounds: Mapping[Tensor, Interval]
) -> dict[Tensor, Interval]:
    """`bounds` are known better than analysis would find them."""
    known = {tensor: each.interval for tensor, each in stated_types(graph).items()} | dict(bounds)
    masks = _masks(graph)
    for layer in layers:
        results = [tensor for tensor in floats(layer.outputs) if tensor not in known]
        if results and layer not in masks and (found := result_interval(layer, known)):
            known.update(dict.fromkeys(results, found))
    return known


def exact_types(graph: Graph, layers: Sequence[Layer]) -> dict[Tensor, IntegerType]:
    """Types that lose nothing: those that hold a tensor's values, or round as its readers will."""
    types, masks = stated_types(graph), _masks(graph)
    for layer in layers:
        if layer not in masks and (found := _inherited(layer, types)):
            types.update(dict.fromkeys(floats(layer.outputs), found))
    inside = set(layers)
    asked: dict[Tensor, set[IntegerType | None]] = defaultdict(set)
    for tensor in graph.outputs:
        asked[tensor].add(None)
    for layer in reversed(graph.layers):
        wishes = set().union(*(asked[tensor] for tensor in layer.outputs))
        wish = wishes.pop() if len(wishes) == 1 and layer in inside else None
        for tensor in floats(layer.outputs) if layer in inside else ():
            if len(asked[tensor]) == 1 and (own := next(iter(asked[tensor]))):
                types.setdefault(tensor, own)
        if layer.operator == "QUANTIZE":
            wish = IntegerType.of(layer.output)
        elif wish and not selects(layer):
            factor = _factor(layer)
            wish = wish.times(1 / factor) if factor else None
        for tensor in layer.operands:
            asked[tensor].add(wish)
    return types


def wide_types(
    layers: Sequence[Layer], types: Collection[Tensor], intervals: Mapping[Tensor, Interval]
) -> dict[Tensor, IntegerType]:
    """int16 for the results that have no type, and for the constants that int8 would round."""
    found = {}
    for layer in layers:
        for tensor in floats(layer.outputs):
            if tensor not in types and tensor in intervals:
                found[tensor] = IntegerType.covering(*intervals[tensor], DType.INT16)
        has_own = selects(layer) or isinstance(rule_of(layer), Weighted)
        for tensor in (t for t in floats(layer.operands) if t.is_constant and not has_own):
            values = reals_of(tensor).clip(-HUGE, HUGE)
            if not IntegerType.covering(*interval_of(values), DType.INT8).holds(values):
                found[tensor] = IntegerType.covering(*interval_of(values), DType.INT16)
    return found


def _masks(graph: Graph) -> set[Layer]:
    """The layers that put minus infinity among their results, for which no integer can stand.

    In the padding of a maximum it never wins, so there any type's least value does as well.
    """
    found: set[Layer] = set()
    exposed = set(graph.outputs)
    for layer in reversed(graph.layers):
        is_exposed = not exposed.isdisjoint(layer.outputs)
        is_maximum = layer.operator in ("MAX_POOL_2D", "MAXIMUM")
        if not is_maximum and (is_exposed or layer.operator not in _PARTS):
            exposed.update(layer.operands)
        if selects(layer) and not is_maximum and (is_exposed or layer.operator != "PADV2"):
            constants = (tensor for tensor in floats(layer.operands) if tensor.is_constant)
            if any(np.any(tensor.values() <= -HUGE) for tensor in constants):
                found.add(layer)
    return found


def _inherited(layer: Layer, types: Mapping[Tensor, IntegerType]) -> IntegerType | None:
    given = {types.get(tensor) for tensor in computed_floats(layer)}
    if len(given) != 1 or (found := given.pop()) is None:
        return None
    if factor := _factor(layer):
        return found.times(factor)
    if not selects(layer):
        return None
    constants = [reals_of(t).ravel() for t in floats(layer.operands) if t.is_constant]
    fused = layer.options_as(ActivatedOptions).activation
    clamp = FloatRange.of(Activation.__members__.get(layer.operator, fused))
    bounds = np.concatenate([*constants, np.clip([clamp.low, clamp.high], *found.interval)])
    return found if found.holds(bounds[bounds > -HUGE]) else None


def _factor(layer: Layer) -> float | None:
    """If the layer only multiplies by a positive number, which a scale can do as well."""
    if layer.operator not in ("MUL", "DIV") or layer.options_as(ActivatedOptions).activation.value:
        return None
    for term in layer.operands[layer.operator == "DIV" :]:
        if term.is_constant and term.size == 1 and 1e-9 < (value := term.values().item()) < 1e9:
            return float(value if layer.operator == "MUL" else 1 / value)
    return None
