"""Bounds on a float layer's results, from bounds on its operands."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from mcutool.ir.graph import Array, Layer, Tensor
from mcutool.ir.graph.options import ActivatedOptions
from mcutool.ops.quantization import FloatRange
from mcutool.ops.registry import find_operator
from mcutool.ops.scale_rules import FixedRange, SameAsInput, Weighted
from mcutool.transforms.evaluation import evaluate
from mcutool.transforms.quantizing.types import (
    HUGE,
    Interval,
    floats,
    hull,
    interval_of,
    reals_of,
    rule_of,
)

FLAT_BEYOND: Mapping[str, Interval] = {
    "HARD_SWISH": (-3, math.inf),
    "GELU": (-4.5, math.inf),
    "LOGISTIC": (-11, 11),
    "TANH": (-6, 6),
}
"""Outside these inputs, the result no longer changes by a step of int16."""

_POINTS = 4096
"""How many an elementwise layer is tried at."""


def result_interval(layer: Layer, known: Mapping[Tensor, Interval]) -> Interval | None:
    """None if it is not known or not finite."""
    operands = floats(layer.operands)
    if not all(t in known or t.is_constant for t in operands):
        return None
    given = {t: known.get(t) or interval_of(reals_of(t)) for t in operands}
    with np.errstate(all="ignore"):
        found = _unclamped(layer, given)
    if found is None or not all(abs(bound) < HUGE for bound in found):
        return None
    clamp = FloatRange.of(layer.options_as(ActivatedOptions).activation)
    return interval_of(clamp.apply(np.array(found)))


def _unclamped(layer: Layer, given: Mapping[Tensor, Interval]) -> Interval | None:
    rule, operator = rule_of(layer), find_operator(layer)
    if operator is None or not given:
        return None
    low, high = next(iter(given.values()))
    if isinstance(rule, Weighted):
        return _weighted(layer, rule, given[layer.input(rule.source)])
    if operator.elementwise and len(floats(layer.operands)) == len(layer.operands):
        return _sampled(layer, given)
    if isinstance(rule, SameAsInput):
        # The least float pads the input of a maximum, and any type's least value does as well.
        return hull([(0, 0), *(each for each in given.values() if each[0] > -HUGE)])
    match layer.operator:
        case "LOG_SOFTMAX":
            return low - high - math.log(layer.output.shape[-1]), 0
        case "SUM" | "CUMSUM":
            count = layer.input(0).size // (layer.output.size if layer.operator == "SUM" else 1)
            return min(low, 0) * count, max(high, 0) * count
        case "BATCH_MATMUL":
            corners = np.outer(given[layer.input(0)], given[layer.input(1)])
            return interval_of(corners * (operator.macs(layer) // layer.output.size))
    return (rule.low, rule.high) if isinstance(rule, FixedRange) else None


def _weighted(layer: Layer, rule: Weighted, source: Interval) -> Interval | None:
    stored, bias = layer.input(rule.weights), layer.optional_input(rule.bias)
    if not stored.is_constant or (bias and not bias.is_constant):
        return None
    weights = np.moveaxis(reals_of(stored), rule.channel_axis, 0)
    ends = np.multiply.outer(hull([source, (0, 0)]), weights.reshape(len(weights), -1))
    offsets = reals_of(bias).ravel() if bias else 0
    return interval_of(np.stack([ends.min(0), ends.max(0)]).sum(-1) + offsets)


def _sampled(layer: Layer, given: Mapping[Tensor, Interval]) -> Interval | None:
    def points(low: float, high: float) -> Array:
        even = np.linspace(low, high, round(_POINTS ** (1 / len(given))))
        return np.append(even, np.clip(0, low, high))

    axes = np.meshgrid(*(points(*each) for each in given.values()))
    grid = {tensor: tensor.with_values(each) for tensor, each in zip(given, axes, strict=True)}
    result = replace(layer.output, shape=axes[0].shape)
    found = evaluate(replace(layer.reading(grid), outputs=(result,)))
    return interval_of(found[0]) if found else None
