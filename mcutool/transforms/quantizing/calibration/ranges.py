"""Which tensors must share a type, and the type for each."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from mcutool.ir.graph import DType, Graph, Layer, Tensor
from mcutool.ir.graph.options import ActivatedOptions, Activation, SoftmaxOptions
from mcutool.ops.scale_rules import FixedRange, SameAsInput
from mcutool.support.errors import InputError
from mcutool.transforms.components import components
from mcutool.transforms.quantizing.calibration.extremes import Extremes
from mcutool.transforms.quantizing.intervals import FLAT_BEYOND
from mcutool.transforms.quantizing.recurrent import LSTM
from mcutool.transforms.quantizing.types import (
    HUGE,
    IntegerType,
    Interval,
    computed_floats,
    floats,
    hull,
    interval_of,
    rule_of,
    selects,
)

_SOFTMAX_DEPTH = 16
"""An input this far below the largest of its row counts for nothing."""
_LEAST_CELL = 8
"""An LSTM's cell is seen only after its last step, so its type gets room to spare."""
_ALL = -math.inf, math.inf


@dataclass(frozen=True, eq=False)
class Group:
    """Tensors that have one type, because values pass among them unchanged."""

    members: tuple[Tensor, ...]
    used: tuple[Tensor, ...]
    """Those whose values matter. Others hold more only for it to be dropped, as before a RELU."""
    interval: Interval
    fixed: tuple[FixedRange, ...]
    """Those of the layers that write it, where they have one."""
    is_fixed: bool

    def type(self, dtype: DType, interval: Interval | None = None) -> IntegerType:
        found = IntegerType.covering(*(interval or self.interval), dtype)
        coarsest = max(
            (IntegerType.fixed(rule, dtype) for rule in self.fixed),
            key=lambda each: each.scale,
            default=found,
        )
        if self.is_fixed:
            return coarsest
        if coarsest.scale > found.scale:
            return IntegerType.covering(*hull([found.interval, coarsest.interval]), dtype)
        return found


def integer_layers(graph: Graph) -> Iterator[Layer]:
    """All but those in loops that real values end: once rounded, they might never do so."""
    for layer in graph.layers:
        if not (layer.operator == "WHILE" and _is_ended_by_reals(*layer.subgraphs)):
            yield layer
            for nested in layer.subgraphs:
                yield from integer_layers(nested)


def _is_ended_by_reals(condition: Graph, body: Graph) -> bool:
    deciding = set(condition.outputs)
    for _ in range(len(body.inputs) + 1):
        for layer in reversed((*body.layers, *condition.layers)):
            if not deciding.isdisjoint(layer.outputs):
                deciding.update(layer.operands)
        slots = zip(condition.inputs, body.inputs, body.outputs, strict=True)
        deciding.update(after for *before, after in slots if not deciding.isdisjoint(before))
    return bool(floats(deciding))


def groups_of(graph: Graph, extremes: Extremes, dtype: DType) -> list[Group]:
    layers = list(integer_layers(graph))
    links = [link for layer in layers for link in _links(layer)]
    passing = {tensor for link in links for tensor in link}
    needs: dict[Tensor, list[Interval]] = defaultdict(list)
    for tensor in floats(graph.ports):
        needs[tensor].append(_ALL)
    clamps: dict[Tensor, Interval] = {}
    writers: dict[Tensor, FixedRange | None] = dict.fromkeys(graph.inputs)
    for layer in layers:
        if not (selects(layer) or layer.subgraphs or layer.operator == "ASSIGN_VARIABLE"):
            for tensor in computed_floats(layer):
                needs[tensor].append(_needed(layer, extremes))
        if layer.options_as(ActivatedOptions).activation is Activation.RELU6:
            clamps[layer.outputs[0]] = 0, 6
        rule = rule_of(layer)
        if not (selects(layer) and floats(layer.operands) == computed_floats(layer)):
            writers |= dict.fromkeys(layer.outputs, rule if isinstance(rule, FixedRange) else None)
    mentioned = (t for e in layers for t in (*computed_floats(e), *e.outputs))
    nested = (t for e in layers for g in e.subgraphs for t in g.ports)
    carried = (t for e in layers if e.has_effects for t in e.operands if t in passing)
    tensors = dict.fromkeys(floats((*graph.ports, *mentioned, *nested, *carried)))
    intervals = {
        t: interval_of(
            np.clip(extremes.expected(t, dtype), *hull(needs[t])).clip(*clamps.get(t, _ALL))
        )
        for t in tensors
        if t in needs and t in extremes
    }
    return [_group(members, intervals, writers) for members in components(tensors, links)]


def _links(layer: Layer) -> Iterator[Sequence[Hashable]]:
    if isinstance(rule_of(layer), SameAsInput) and layer.operator != "MEAN":
        yield [*computed_floats(layer), *floats(layer.outputs)]
    elif layer.operator == "WHILE":
        condition, body = layer.subgraphs
        sides = layer.operands, condition.inputs, body.inputs, body.outputs, layer.outputs
        yield from zip(*sides, strict=True)
    elif layer.operator == "IF":
        yield from zip(layer.operands[1:], *(g.inputs for g in layer.subgraphs), strict=True)
        yield from zip(layer.outputs, *(g.outputs for g in layer.subgraphs), strict=True)
    elif layer.operator == "VAR_HANDLE":
        yield layer.options, layer.output
    elif layer.operator in ("READ_VARIABLE", "ASSIGN_VARIABLE"):
        yield (*layer.operands, *layer.outputs)


def _needed(layer: Layer, extremes: Extremes) -> Interval:
    """The part of its input's range that makes a difference to the layer."""
    beta = layer.options_as(SoftmaxOptions).beta
    if layer.outputs and layer.outputs[0] in extremes.least_peaks and beta > 0:
        return extremes.least_peaks[layer.output] - _SOFTMAX_DEPTH / beta, math.inf
    return FLAT_BEYOND.get(layer.operator, _ALL)


def _group(
    members: Sequence[Tensor],
    intervals: Mapping[Tensor, Interval],
    writers: Mapping[Tensor, FixedRange | None],
) -> Group:
    used = [tensor for tensor in members if tensor in intervals]
    low, high = hull([intervals[tensor] for tensor in used] or [(0, 0)])
    if max(-low, high) > HUGE:
        raise InputError(
            f"On these samples, the float model's {used[0].label} is not finite.",
            "Check that they are scaled as in training.",
        )
    rules = dict.fromkeys(writers[t] for t in members if t in writers)
    fixed = tuple(filter(None, rules))
    return Group(tuple(members), tuple(used), (low, high), fixed, len(rules) == len(fixed) == 1)


def types_of(
    graph: Graph,
    groups: Sequence[Group],
    dtype: DType,
    narrowed: Mapping[Group, Interval] | None = None,
) -> dict[Tensor, IntegerType]:
    types: dict[Tensor, IntegerType] = {}
    for group in groups:
        types |= dict.fromkeys(group.members, group.type(dtype, (narrowed or {}).get(group)))
    for layer in integer_layers(graph):
        if layer.operator in (LSTM, "SVDF") and (state := computed_floats(layer)[-1]).is_variable:
            types[state] = _state_type(layer, max(map(abs, types[state].interval)))
    return types


def _state_type(layer: Layer, reach: float) -> IntegerType:
    if layer.operator != LSTM:
        return IntegerType.covering(0, 2 * reach, DType.INT16)
    exponent = math.ceil(math.log2(max(2 * reach, _LEAST_CELL)))
    return IntegerType(DType.INT16, 2.0 ** (exponent - 15))
