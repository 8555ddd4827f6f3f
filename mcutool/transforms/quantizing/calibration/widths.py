"""Chooses which layers' weights go to four bits."""

from collections.abc import Iterator, Mapping

import numpy as np

from mcutool.ir.graph import DType, Graph, Tensor
from mcutool.ops.registry import weighted_operators
from mcutool.support.errors import UsageError
from mcutool.support.progress import with_progress
from mcutool.transforms.quantizing.calibration.fitting import fit_apart, linear_maps, with_fitted
from mcutool.transforms.quantizing.calibration.ranges import integer_layers
from mcutool.transforms.quantizing.calibration.trial import Dataset, Trial
from mcutool.transforms.quantizing.integers import Types

_RESOLUTION = 4096
_HARMLESS = 0.01
"""A layer that adds less than this part to the others' error may as well be narrow too."""


def narrowing_errors(graph: Graph, types: Types, data: Dataset) -> dict[Tensor, float]:
    """For the weights that may be int4, the outputs' error if they alone are."""
    linears = linear_maps(graph)
    # TFLite Micro has no int4 form of this one.
    barred = {each.weights for each in linears if each.layer.operator == "TRANSPOSE_CONV"}
    linears = [each for each in linears if each.weights not in barred]
    widths = dict.fromkeys((each.weights for each in linears), DType.INT4)
    fitted, trial = list(fit_apart(graph, linears, types, widths, data).items()), Trial(graph, data)
    errors = {}
    for weights, each in (fitted[n] for n in with_progress("Narrowing", range(len(fitted)))):
        changed = with_fitted(graph, {weights: each})
        errors[weights] = min(trial.error(changed, trial.first_use([weights]), {}), 1e6)
    return errors


def least_harmful(errors: Mapping[Tensor, float], count: int) -> list[Tensor]:
    """Weights with `count` elements or more in all, and the least error. Failing that, all."""
    unit = max(count // _RESOLUTION, 1)
    wanted = -(-count // unit)
    # A knapsack: the best choice so far that has at least each number of units.
    costs, taken = np.append(0, np.full(wanted, np.inf)), []
    for weights, error in errors.items():
        with_it = costs[np.maximum(np.arange(wanted + 1) - weights.size // unit, 0)] + error
        taken.append(with_it < costs)
        costs = np.minimum(costs, with_it)
    if np.isinf(costs[-1]):
        return list(errors)
    chosen = []
    for weights, is_taken in zip(reversed(list(errors)), reversed(taken), strict=True):
        if is_taken[wanted] or errors[weights] < _HARMLESS * costs[-1]:
            chosen.append(weights)
        wanted = max(wanted - weights.size // unit, 0) if is_taken[wanted] else wanted
    return chosen


def narrowed_like(graph: Graph, earlier: Graph) -> list[int]:
    """The places, among the layers with weights, of those that are int4 in `earlier`.

    That is the same network as it was once quantised, perhaps with features before it.
    """
    ours = [(len(each.filters), each.weights.size) for each in linear_maps(graph)]
    theirs = list(_stored_weights(earlier))
    while len(theirs) > len(ours) and theirs[0][1].dtype.is_float:
        del theirs[0]
    if ours != [(filters, weights.size) for filters, weights in theirs]:
        raise UsageError(
            "The model given to --like is another network: its weights have other shapes.",
            "Give what `quantize` made of this network before it was retrained.",
        )
    if theirs and all(weights.dtype.is_float for _, weights in theirs):
        raise UsageError(
            "The model given to --like has float weights.", "Give what `quantize` made of it."
        )
    return [place for place, (_, weights) in enumerate(theirs) if weights.dtype is DType.INT4]


def _stored_weights(graph: Graph) -> Iterator[tuple[int, Tensor]]:
    """Each layer's number of filters and its weights, in the order of `linear_maps`."""
    for layer in integer_layers(graph):
        rule = weighted_operators().get(layer.operator)
        if rule and (weights := layer.input(rule.weights)).is_constant:
            yield weights.shape[rule.channel_axis], weights
