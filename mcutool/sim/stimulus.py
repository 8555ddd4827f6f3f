"""Seeded inputs, for testing a model when the user brings none."""

import contextlib
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mcutool.backend.plan import Plan
from mcutool.ir.graph import Array, DType, Tensor
from mcutool.sim.executor import Executor
from mcutool.sim.trace import Result, trace
from mcutool.support.errors import InferenceError

Sample = tuple[Array, ...]

_PATCHES = 6
"""Along each axis of smooth noise."""
_GRAIN = 0.25
"""The share of smooth noise that still differs from one element to the next."""
_KINDS_KEPT = 3
_LEVELS = 256
_FLOAT_EXTREMES = 2.0, 4.0
"""Floats have no useful limits, and constant ones leave a normalisation only rounding to scale."""


@dataclass(frozen=True)
class Noise:
    """A distribution of inputs."""

    spread: float = 1.0
    is_smooth: bool = False
    """Whether neighbours are alike, as in images and spectra. Pooling averages other noise away."""
    is_centred: bool = False
    """Whether it lies round the middle of a quantised range, and not round the zero point."""

    def draw(self, tensor: Tensor, random: np.random.Generator) -> Array:
        if tensor.dtype.is_float:
            reals = self._shape(random.standard_normal(tensor.shape)) * self.spread
            return np.asarray(reals, tensor.dtype.numpy)
        low, high = _limits(tensor)
        values: Array = random.integers(low, high + 1, tensor.shape)
        if tensor.quantization and tensor.dtype is not DType.BOOL:
            centre = (low + high) / 2 if self.is_centred else tensor.quantization.zero_points[0]
            values = np.rint(centre + (self._shape(values) - centre) * self.spread)
        return np.asarray(np.clip(values, low, high), tensor.dtype.numpy)

    def _shape(self, white: Array) -> Array:
        if not self.is_smooth or not white.size:
            return white
        corners = (np.arange(n) - np.arange(n) % math.ceil(n / _PATCHES) for n in white.shape)
        return np.asarray((1 - _GRAIN) * white[np.ix_(*corners)] + _GRAIN * white)


_KINDS = tuple(
    Noise(spread, is_smooth, is_centred)
    for spread, is_centred in ((1.0, False), (0.25, False), (0.25, True), (0.05, False))
    for is_smooth in (False, True)
)


def lively_samples(plan: Plan, count: int, random: np.random.Generator) -> list[Sample]:
    """Random samples, of the kinds that saturate the model's layers least in the simulator."""
    scores, failures = {}, []
    for kind in _KINDS:
        try:
            scores[kind] = liveliness(plan, _draw(kind, plan, random))
        except InferenceError as error:
            failures.append(error)
    if not scores:
        raise failures[0]
    best = sorted(scores, key=lambda kind: -scores[kind])[:_KINDS_KEPT]
    return [_draw(kind, plan, random) for kind in itertools.islice(itertools.cycle(best), count)]


def extreme_samples(plan: Plan, random: np.random.Generator) -> list[Sample]:
    """All low, all high and a mix of the two, less any that the model refuses."""
    samples = []
    for share in (0.0, 1.0, 0.5) if plan.program.inputs else ():
        sample = tuple(_extreme(port.tensor, share, random) for port in plan.program.inputs)
        with contextlib.suppress(InferenceError):
            Executor(plan).invoke(sample)
            samples.append(sample)
    return samples


def liveliness(plan: Plan, sample: Sample) -> float:
    """From 0 to 1: how varied the layers' results are. The outputs weigh as much as all others."""
    results = trace(Executor(plan), sample).results
    outputs = {port.tensor for port in plan.program.outputs}
    return (_mean_variety(results) + _mean_variety([r for r in results if r.tensor in outputs])) / 2


def _mean_variety(results: Sequence[Result]) -> float:
    scores = [_variety(result) for result in results if result.values.size]
    return sum(scores) / max(len(scores), 1)


def _variety(result: Result) -> float:
    """The entropy of the values as a share of the most possible. Saturated ones add nothing."""
    values, tensor = result.values.ravel(), result.tensor
    if tensor.dtype.is_float:
        live = values[np.isfinite(values)].astype(np.float64)
        live = np.rint(live / (np.abs(live).max(initial=0) or 1) * _LEVELS)
        live = live[live != 0]
    elif tensor.quantization:
        low, high = _limits(tensor)
        live = values[(values > low) & (values < high)].astype(np.int32)
    else:
        return 0.0
    counts = np.unique(live, return_counts=True)[1]
    entropy = float(counts @ np.log((values.size + 1) / counts)) / values.size
    return min(entropy / math.log(min(values.size, _LEVELS) + 1), 1.0)


def _draw(kind: Noise, plan: Plan, random: np.random.Generator) -> Sample:
    return tuple(kind.draw(port.tensor, random) for port in plan.program.inputs)


def _extreme(tensor: Tensor, share_high: float, random: np.random.Generator) -> Array:
    is_high = random.random(tensor.shape) < share_high
    if tensor.dtype.is_float:
        size = random.uniform(*_FLOAT_EXTREMES, tensor.shape)
        return np.asarray(np.where(is_high, size, -size), tensor.dtype.numpy)
    low, high = _limits(tensor)
    return np.asarray(np.where(is_high, high, low), tensor.dtype.numpy)


def _limits(tensor: Tensor) -> tuple[int, int]:
    # Plain integers are counts or indices, and large ones would be out of range.
    is_plain = tensor.dtype is DType.BOOL or tensor.quantization is None
    return (0, 1) if is_plain else tensor.dtype.limits
