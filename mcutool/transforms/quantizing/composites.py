"""Other ways to compute a float layer, in operators whose integer forms do better."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from mcutool.ir.graph import Array, DType, Layer, Quantization, Tensor
from mcutool.ir.graph.options import (
    ActivatedOptions,
    Activation,
    AddOptions,
    MulOptions,
    Options,
    ReducerOptions,
)
from mcutool.ir.graph.tensor import constant
from mcutool.ops.graph_builder import GraphBuilder, default_options
from mcutool.ops.quantization import quantization_of
from mcutool.ops.registry import weighted_operators
from mcutool.transforms.axes import long_axes
from mcutool.transforms.passes.parts import behind_view, sole_producer, with_input, writing
from mcutool.transforms.passes.rewrite import Patch, Rule, RuleContext
from mcutool.transforms.quantizing.types import Interval, reals_of

_TERMS: Mapping[str, Callable[[Array], Array]] = {
    "ADD": np.positive,
    "SUB": np.negative,
    "MUL": np.positive,
    "DIV": np.reciprocal,
}
"""From the second operand to what is added, or to the factor."""
_FAINTEST = 1 / 1024
"""The least peak, as a part of the whole range, that a norm still amplifies in full."""
_LEAST_ROOT = 2**-14
"""About a step of int16, which keeps a group of zeros from dividing by zero."""


class _Composer(GraphBuilder):
    """Writes the layers that stand for one. It notes bounds that interval analysis cannot see."""

    def __init__(self, layer: Layer, bounds: dict[Tensor, Interval]) -> None:
        super().__init__(layer.origins)
        self._result, self._bounds = layer.output, bounds

    def __call__(
        self,
        operator: str,
        *terms: Tensor | float,
        within: Interval | None = None,
        options: Options | None = None,
    ) -> Tensor:
        operands = (t if isinstance(t, Tensor) else constant(t, DType.FLOAT32) for t in terms)
        like = replace(self._result, name=f"{self._result.name}/{len(self.layers)}")
        options = options or default_options(operator)
        result = self.apply(operator, *operands, options=options, like=like)
        if within:
            self._bounds[result] = within
        return result

    def reduce(self, operator: str, x: Tensor, axes: Tensor, within: Interval | None) -> Tensor:
        return self(operator, x, axes, within=within, options=ReducerOptions(keep_dims=True))

    def patch(self) -> Patch:
        *others, last = self.layers
        if last.output in self._bounds:
            self._bounds[self._result] = self._bounds[last.output]
        return Patch((*others, *writing(last, last.output.shape, self._result)))


def in_standard_operators(
    is_chosen: Callable[[Layer], bool], bounds: dict[Tensor, Interval]
) -> Rule:
    """Expands the chosen layers, if LiteRT has integer kernels for their parts."""

    def expand(layer: Layer, context: RuleContext) -> Patch | None:
        if len(layer.outputs) != 1 or not layer.output.dtype.is_float or not is_chosen(layer):
            return None
        do, x = _Composer(layer, bounds), layer.input(0)
        match layer.operator:
            case "SQUARE":
                do("MUL", x, x)
            case "NEG":
                do("MUL", x, -1)
            case "DIV" if layer.input(1).is_constant and layer.input(1).values().all():
                options = MulOptions(activation=layer.options_as(ActivatedOptions).activation)
                divisor = layer.input(1)
                do("MUL", x, divisor.with_values(1 / divisor.values()), options=options)
            case "SQUARED_DIFFERENCE":
                difference = do("SUB", x, layer.input(1))
                do("MUL", difference, difference)
            case "HARD_SWISH":
                gate = do("ADD", x, 3, options=AddOptions(activation=Activation.RELU6))
                do("MUL", x, do("MUL", gate, 1 / 6))
            case "PRELU":
                do("ADD", do("RELU", x), do("MUL", do("MINIMUM", x, 0), layer.input(1)))
            case "LOG_SOFTMAX":
                _log_softmax(do, x, bounds.get(x))
            case _:
                return None
        return do.patch()

    return expand


def _log_softmax(do: _Composer, x: Tensor, interval: Interval | None) -> None:
    axes, count = constant([x.rank - 1]), x.shape[-1]
    largest = do.reduce("REDUCE_MAX", x, axes, interval)
    distance = do("SUB", x, largest, within=interval and (interval[0] - interval[1], 0))
    powers = do("EXP", do("MAXIMUM", distance, -12), within=(0, 1))
    do("SUB", distance, do("LOG", do.reduce("SUM", powers, axes, (1, count))))


def rescale_norms(is_chosen: Callable[[Layer], bool], bounds: dict[Tensor, Interval]) -> Rule:
    """Divides each group by its peak before x / sqrt(mean(x * x) + epsilon).

    The mean square of a faint group is too small for int16. That way, none is faint.
    """

    def rescale(layer: Layer, context: RuleContext) -> Patch | None:
        found = _norm_of(layer, context) if is_chosen(layer) else None
        if found is None or layer.input(0) not in bounds:
            return None
        (mean, epsilon), do = found, _Composer(layer, bounds)
        shape, axes, count = mean.input(0).shape, mean.input(1), layer.output.size
        count //= mean.output.size
        reach = max(map(abs, bounds[layer.input(0)]))
        least = max(reach * _FAINTEST, math.sqrt(epsilon))
        x = do("RESHAPE", layer.input(0), constant(shape))
        peak = do("MAXIMUM", do.reduce("REDUCE_MAX", do("ABS", x), axes, (0, reach)), least)
        # The gain cancels, so it matters little that it is rounded.
        gain = do("DIV", 1, peak, within=(0, 1 / least))
        unit = do("MUL", x, gain, within=(-1.05, 1.05))
        power = do.reduce("MEAN", do("MUL", unit, unit), axes, (0, 1.11))
        noise = do("MUL", gain, math.sqrt(epsilon))
        root = do("SQRT", do("ADD", power, do("MUL", noise, noise)))
        # Only integers saturate on a fainter group, so that a trial against floats finds it.
        factor = do("DIV", 1, do("MAXIMUM", root, _LEAST_ROOT), within=(0, math.sqrt(count) / 0.9))
        do("MUL", unit, factor, within=(-math.sqrt(count), math.sqrt(count)))
        return do.patch()

    return rescale


def _norm_of(layer: Layer, context: RuleContext) -> tuple[Layer, float] | None:
    """The MEAN and the epsilon, if the layer is the last of such a norm."""
    if layer.operator != "MUL" or layer.options_as(ActivatedOptions).activation.value:
        return None
    (x, source), chain = layer.operands, []
    for operator in ("RSQRT", "ADD", "MEAN", "SQUARE"):
        if (producer := context.producer(behind_view(context, source), operator)) is None:
            return None
        chain.append(producer)
        source = producer.input(0)
    _, add, mean, _ = chain
    epsilon = add.input(1)
    is_same = behind_view(context, source) is behind_view(context, x)
    if not (is_same and epsilon.is_constant and epsilon.size == 1 and epsilon.values() >= 0):
        return None
    if _groups(x, layer.input(1)) != _groups(mean.input(0), mean.output):
        return None
    return mean, epsilon.values().item()


def _groups(whole: Tensor, reduced: Tensor) -> Sequence[tuple[int, int]]:
    sizes = (1,) * (whole.rank - reduced.rank) + reduced.shape
    return [(whole.shape[axis], sizes[axis]) for axis in long_axes(whole.shape)]


def fold_into_scales(constants: Mapping[Tensor, Array]) -> Rule:
    """Folds arithmetic with a constant for each channel into a layer with integer weights."""

    def fold(layer: Layer, context: RuleContext) -> Patch | None:
        if layer.operator not in _TERMS or layer.output.dtype is not DType.FLOAT32:
            return None
        source, term = layer.operands
        if layer.operator in ("ADD", "MUL") and (source.is_constant or source in constants):
            source, term = term, source
        producer = sole_producer(context, source, *weighted_operators())
        values = reals_of(term) if term.is_constant else constants.get(term)
        if producer is None or values is None or source.size != layer.output.size:
            return None
        options, channels = producer.options, producer.output.shape[-1]
        if not isinstance(options, ActivatedOptions) or options.activation is not Activation.NONE:
            return None
        if term.size != 1 and not term.size == channels == term.shape[-1] == source.shape[-1]:
            return None
        with np.errstate(all="ignore"):
            values = np.broadcast_to(_TERMS[layer.operator](values.ravel()), channels)
        folded = _folded(producer, layer.operator in ("ADD", "SUB"), values)
        if folded is None:
            return None
        options = replace(options, activation=layer.options_as(ActivatedOptions).activation)
        layers = writing(replace(folded, options=options), producer.output.shape, layer.output)
        return Patch(layers, fused=(layer,))

    return fold


def _folded(layer: Layer, is_sum: bool, values: Array) -> Layer | None:
    rule = weighted_operators()[layer.operator]
    weights, bias = layer.input(rule.weights), layer.optional_input(rule.bias)
    if not (weights.is_quantized and bias and bias.is_constant and np.isfinite(values).all()):
        return None
    if is_sum:
        return with_input(layer, rule.bias, bias.with_values(bias.values() + values))
    found, (low, high) = quantization_of(weights), weights.dtype.limits
    scales = np.abs(values) * found.scales
    zeros = np.broadcast_to(found.zero_points, scales.shape)
    # A negative factor negates a channel's integers. Where that could leave the type's range, or
    # move the zero point out of it, they are reflected about the middle of the range instead.
    steps = np.moveaxis(weights.values().astype(np.int64), rule.channel_axis, -1)
    has_least = (steps == low).reshape(-1, len(values)).any(0)
    mirror = np.where((low == 0) | (zeros != 0) | has_least, low + high, 0)
    steps, zeros = (np.where(values < 0, mirror - each, each) for each in (steps, zeros))
    if not scales.all():
        return None
    count = 1 if np.ptp(scales) == np.ptp(zeros) == 0 else None
    quantization = Quantization.of(scales[:count], zeros[:count], rule.channel_axis)
    new = replace(weights, quantization=quantization)
    layer = with_input(
        layer, rule.weights, new.with_values(np.moveaxis(steps, -1, rule.channel_axis))
    )
    return with_input(layer, rule.bias, bias.with_values(bias.values() * values))
