"""Narrows ranges where the model's outputs gain more from finer steps than they lose by it.

A tensor's own error is no guide: its rare large values may be the ones that decide the answer.
"""

import functools
from collections.abc import Sequence

import numpy as np

from mcutool.ir.graph import DType, Graph
from mcutool.support.progress import with_progress
from mcutool.transforms.quantizing.calibration.ranges import Group
from mcutool.transforms.quantizing.calibration.trial import Trial
from mcutool.transforms.quantizing.types import Interval

_FACTORS = (0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1)
_CAUTION = 4
"""Other samples will reach further than these, so the loss by clipping counts this many times."""
_NEGLIGIBLE = 0.01
"""A part of the rounding error, and of a range, that is not worth a search."""
_MOST_GROUPS = 48
"""Trying one runs all the layers after it, so a limit keeps the time linear in the depth."""


def narrowed_intervals(
    graph: Graph, groups: Sequence[Group], trial: Trial
) -> dict[Group, Interval]:
    """For int8. Inputs and outputs keep all of their range."""
    inner = [
        group
        for group in groups
        if group.used
        and not group.is_fixed
        and all(t in trial.values and t not in graph.ports for t in group.members)
    ]
    peakiest = set(sorted(inner, key=lambda group: -_crest(group, trial))[:_MOST_GROUPS])
    inner, noises = [group for group in inner if group in peakiest], []
    for number in with_progress("Weighing", range(len(inner))):
        group = inner[number]
        changes = dict.fromkeys(group.used, group.type(DType.INT8).rounded)
        noises.append(trial.error(graph, _after(graph, group, trial), changes))
    chosen = [n for n, noise in enumerate(noises) if noise > _NEGLIGIBLE * sum(noises)]
    return {
        inner[n]: _narrowed(graph, inner[n], trial, noises[n])
        for n in with_progress("Clipping", chosen)
    }


def _crest(group: Group, trial: Trial) -> float:
    """Its range over its values' spread. The higher that is, the more clipping can gain."""
    spread = max(float(np.std(trial.values[tensor])) for tensor in group.used)
    return (group.interval[1] - group.interval[0]) / spread if spread else 0


def _after(graph: Graph, group: Group, trial: Trial) -> int:
    return trial.first_use(group.used) + 1


def _narrowed(graph: Graph, group: Group, trial: Trial, noise: float) -> Interval:
    """`noise` is the outputs' error from rounding over the whole range. It goes with the step."""
    ends = [min(group.interval[0], 0), max(group.interval[1], 0)]
    whole = ends[1] - ends[0]
    rows = [trial.values[t].reshape(len(trial.values[t]), -1) for t in group.used]
    for side, sign in ((1, 1), (0, -1)):
        peaks = functools.reduce(np.maximum, ((sign * each).max(1) for each in rows))
        end, other = ends[side], ends[1 - side]
        best = noise * ((end - other) / whole) ** 2
        for bound in (end * each for each in _FACTORS if abs(end) > _NEGLIGIBLE * whole):
            clip = functools.partial(np.minimum if side else np.maximum, np.float32(bound))
            cost = noise * ((bound - other) / whole) ** 2
            if (samples := np.flatnonzero(np.broadcast_to(peaks, len(trial)) > abs(bound))).size:
                changes = dict.fromkeys(group.used, clip)
                cost += _CAUTION * trial.error(graph, _after(graph, group, trial), changes, samples)
            # A bound that no sample here reaches is not one that they speak for.
            if cost > best:
                break
            if samples.size:
                best, ends[side] = cost, bound
    return ends[0], ends[1]
