"""Gives each layer the integer weights and the bias that come nearest to the float layer's sums.

Layers are fitted in their order, to the inputs that the quantised layers before them really give,
so each also undoes some of the error that reaches it.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mcutool.ir.graph import Array, DType, Graph, Layer, Quantization, Tensor
from mcutool.ir.graph.options import ActivatedOptions
from mcutool.ops.quantization import FloatRange
from mcutool.support.progress import with_progress
from mcutool.transforms.passes.parts import with_input
from mcutool.transforms.quantizing.calibration.batches import Evaluator, Values, has_state
from mcutool.transforms.quantizing.calibration.products import LinearMap
from mcutool.transforms.quantizing.calibration.ranges import integer_layers
from mcutool.transforms.quantizing.calibration.rounding import round_weights
from mcutool.transforms.quantizing.calibration.trial import Dataset, kept_count, run_batches
from mcutool.transforms.quantizing.integers import Types

Widths = Mapping[Tensor, DType]
"""The type for some float weights. Others get int8."""

_BLOCK = 1024
"""The most inputs whose covariance is kept together."""
_ROWS = 8192
_ELEMENTS = 1 << 23
"""A layer is fitted to no more windows than these, with no more elements in all."""
_WORK_BY_FILTER = 1 << 33
_SIZE_BY_FILTER = 1 << 22
_CLAMPED = 0.05
"""How much a sum counts where the activation clamps it anyway."""
_DAMPING = 0.003
_SHRINKAGE = 0.3
"""Few windows say little of how inputs are correlated. This many times inputs over windows is
how much they are taken to be independent."""
_BIAS_STEPS = 2**30


@dataclass
class Moments:
    """Weighted sums over a layer's windows. Each has a first axis of groups, or of filters."""

    count: Array
    inputs: Array
    misses: Array
    """What the float weights leave of the wanted sums."""
    squares: list[Array]
    """Of the inputs with each other, in blocks."""
    crossed: Array
    """Of the inputs with the misses."""

    @classmethod
    def of(cls, linear: LinearMap, given: Array, exact: Array, by_filter: bool) -> "Moments":
        """For a layer that reads `given` where the float model's reads `exact`."""
        filters, windows = linear.filters, linear.windows(given)
        total = int(np.prod(windows.shape[:3]))
        count = min(total, _ROWS, max(_ELEMENTS // windows[0, 0, 0].size, 64))
        numbers = np.sort(np.random.default_rng(0).choice(total, count, replace=False))
        places = np.unravel_index(numbers, windows.shape[:3])
        rows, true_rows = (
            linear.grouped(each[places]) for each in (windows, linear.windows(exact))
        )
        matrix = filters.reshape(len(rows), -1, rows.shape[2]).mT
        misses = (true_rows - rows) @ matrix
        # About their mean, so that float32 loses nothing of the covariance.
        mean = rows.mean(1, keepdims=True)
        centred = rows - mean
        is_cheap = (
            filters.size * rows.shape[2] < _SIZE_BY_FILTER
            and filters.size * rows[0].size < _WORK_BY_FILTER
        )
        activation = linear.layer.options_as(ActivatedOptions).activation
        if not (by_filter and is_cheap and activation.value):
            return cls._summed(mean, centred, misses, np.ones((1, count, 1), np.float32))
        sums = true_rows @ matrix + linear.bias.reshape(len(rows), 1, -1)
        clamp = FloatRange.of(activation)
        shares = np.where((clamp.low < sums) & (sums < clamp.high), 1, _CLAMPED).astype(np.float32)
        parts = [
            cls._summed(mean, centred, misses[..., n : n + 1], shares[..., n : n + 1])
            for n in range(matrix.shape[2])
        ]
        return cls._joined(parts, lambda arrays: np.concatenate(np.stack(arrays, axis=1)))

    @classmethod
    def _summed(cls, mean: Array, centred: Array, misses: Array, shares: Array) -> "Moments":
        weighted = centred * shares
        count = np.broadcast_to(shares.sum(1, keepdims=True, dtype=float), (len(mean), 1, 1))
        offsets, missed = ((shares.mT @ each).astype(float) for each in (centred, misses))
        inputs, squares = offsets + count * mean, []
        for part in (slice(n, n + _BLOCK) for n in range(0, mean.shape[2], _BLOCK)):
            shift = inputs[..., part].mT * mean[..., part] + mean[..., part].mT * offsets[..., part]
            squares.append(weighted[..., part].mT @ centred[..., part] + shift)
        return cls(count, inputs, missed, squares, weighted.mT @ misses + mean.mT * missed)

    @classmethod
    def _joined(
        cls, parts: Sequence["Moments"], join: Callable[[Sequence[Array]], Array]
    ) -> "Moments":
        plain = ((each.count, each.inputs, each.misses, each.crossed) for each in parts)
        count, inputs, misses, crossed = map(join, zip(*plain, strict=True))
        squares = list(map(join, zip(*(each.squares for each in parts), strict=True)))
        return cls(count, inputs, misses, squares, crossed)

    def __add__(self, other: "Moments") -> "Moments":
        return self._joined([self, other], lambda pair: pair[0] + pair[1])

    def covariances(self) -> list[Array]:
        """Damped, so that they are positive definite."""
        blocks = []
        for number, squares in enumerate(self.squares):
            mean = self.inputs[..., number * _BLOCK :][..., :_BLOCK] / self.count
            block = squares / self.count - mean.mT * mean
            variances = np.maximum(np.diagonal(block, axis1=1, axis2=2)[:, None], 0)
            floor = (variances + mean**2 / 100).mean(2, keepdims=True) * _DAMPING + 1e-20
            doubt = (variances + variances.mean(2, keepdims=True)) / 2 * len(block[0]) / self.count
            blocks.append(block + np.eye(len(block[0])) * (floor + doubt * _SHRINKAGE))
        return blocks


@dataclass(frozen=True)
class Fitted:
    weights: Tensor
    shift: Array
    """What to add to the bias."""

    @classmethod
    def of(cls, linear: LinearMap, moments: Moments, dtype: DType, step: float) -> "Fitted":
        """`step` is the scale of the layer's input."""
        covariances, groups = moments.covariances(), len(moments.count)
        mean, missed = moments.inputs / moments.count, moments.misses / moments.count
        old = linear.filters.reshape(groups, -1, mean.shape[2]).astype(float)
        new = old
        if len(covariances) == 1:
            crossed = moments.crossed / moments.count - mean.mT * missed
            new = old + np.linalg.solve(covariances[0], crossed).mT
        least = np.maximum(np.abs(linear.bias) / step / _BIAS_STEPS, 1e-20).reshape(groups, -1)
        # A filter of zeros takes a scale like the others', which any runtime can multiply by.
        least = np.where(new.any(2), least, np.maximum(least, np.abs(new).max() / 128))
        integers, scales = round_weights(new, covariances, dtype, least)
        shift = missed.mT - (integers * scales[..., None] - old) @ mean.mT
        quantization = Quantization.of(scales.ravel(), 0, linear.rule.channel_axis)
        like = Tensor(linear.weights.name, dtype, (), quantization)
        return cls(like.with_values(linear.as_stored(integers)), shift.ravel())

    def applied(self, layer: Layer) -> Layer:
        linear = LinearMap.of(layer)
        assert linear is not None
        bias = Tensor(f"{layer.name} (bias)", DType.FLOAT32, ())
        layer = with_input(layer, linear.rule.bias, bias.with_values(linear.bias + self.shift))
        return with_input(layer, linear.rule.weights, self.weights)


def linear_maps(graph: Graph) -> list[LinearMap]:
    """Those that are to run on integers."""
    found = filter(None, map(LinearMap.of, integer_layers(graph)))
    return [each for each in found if not each.source.is_constant]


def with_fitted(graph: Graph, fitted: Mapping[Tensor, Fitted]) -> Graph:
    """`fitted` is by float weights."""

    def changed(layer: Layer) -> Layer:
        linear = LinearMap.of(layer)
        if linear and linear.weights in fitted:
            return fitted[linear.weights].applied(layer)
        return layer.map_subgraphs(lambda nested: with_fitted(nested, fitted))

    return replace(graph, layers=tuple(map(changed, graph.layers)))


def fit_apart(
    graph: Graph, linears: Sequence[LinearMap], types: Types, widths: Widths, data: Dataset
) -> dict[Tensor, Fitted]:
    """Fits each to the float model's own inputs, over every use of its weights."""
    by_layer, moments = {each.layer: each for each in linears}, dict[Tensor, Moments]()

    def watch(layer: Layer, values: Values) -> None:
        if linear := by_layer.get(layer):
            exact = values[linear.source]
            new = Moments.of(linear, types[linear.source].rounded(exact), exact, by_filter=False)
            old = moments.get(linear.weights)
            moments[linear.weights] = old + new if old else new

    for _ in run_batches(graph, data[: kept_count(graph)], watch=watch) if linears else ():
        pass
    fitted = {}
    # Shared weights must suit the finest input, whose bias takes the most steps.
    for linear in sorted(linears, key=lambda each: types[each.source].scale):
        if (weights := linear.weights) not in fitted:
            found = moments.get(weights) or _unseen(linear)
            dtype = widths.get(weights, DType.INT8)
            fitted[weights] = Fitted.of(linear, found, dtype, types[linear.source].scale)
    return fitted


def _unseen(linear: LinearMap) -> Moments:
    zeros = np.zeros((1, *linear.source.shape), np.float32)
    return Moments.of(linear, zeros, zeros, by_filter=False)


def fit(graph: Graph, types: Types, widths: Widths, data: Dataset) -> Graph:
    """The graph with integer weights, and as yet float activations."""
    linears = linear_maps(graph)
    uses = Counter(each.weights for each in linears)
    in_turn = {
        each.layer: each
        for each in linears
        if each.layer in graph.layers and uses[each.weights] == 1 and not has_state(graph)
    }
    # Loops, state and shared weights leave no order to go by.
    others = [each for each in linears if each.layer not in in_turn]
    fitted = fit_apart(graph, others, types, widths, data)
    layers = list(with_fitted(graph, fitted).layers)
    if not in_turn:
        return replace(graph, layers=tuple(layers))
    plain, rounding = Evaluator(), Evaluator({t: each.rounded for t, each in types.items()})
    exact = dict(zip(graph.inputs, data[: kept_count(graph)].arrays, strict=True))
    given = rounding.changed(exact)
    last_reader = {tensor: layer for layer in graph.layers for tensor in layer.operands}
    for place in with_progress("Fitting", range(len(layers))):
        layer = graph.layers[place]
        if linear := in_turn.get(layer):
            dtype, source = widths.get(linear.weights, DType.INT8), linear.source
            moments = Moments.of(linear, given[source], exact[source], dtype is DType.INT4)
            layers[place] = Fitted.of(linear, moments, dtype, types[source].scale).applied(layer)
        exact |= plain.results(layer, exact)
        given |= rounding.results(layers[place], given)
        for tensor in {t for t in layer.operands if last_reader[t] is layer and t in exact}:
            del exact[tensor], given[tensor]
    return replace(graph, layers=tuple(layers))
