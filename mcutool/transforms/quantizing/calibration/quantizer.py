"""Makes the choices, and judges each by the model's outputs on samples that it was not made on."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

from mcutool.ir.graph import DType, Graph, Tensor
from mcutool.ir.program.status import KernelError
from mcutool.ops.forms import QUANTIZED
from mcutool.options.settings import Settings
from mcutool.support.errors import DoesNotFitError, InferenceError, UsageError
from mcutool.transforms.quantizing.calibration.clipping import narrowed_intervals
from mcutool.transforms.quantizing.calibration.equalizing import equalize
from mcutool.transforms.quantizing.calibration.fitting import fit, linear_maps
from mcutool.transforms.quantizing.calibration.preparing import (
    float_graph,
    has_sizes_from_data,
    integer_graph,
    with_custom_options,
)
from mcutool.transforms.quantizing.calibration.ranges import Extremes, groups_of, types_of
from mcutool.transforms.quantizing.calibration.trial import (
    Dataset,
    Trial,
    error_of,
    kept_count,
    outputs_of,
    power_of,
)
from mcutool.transforms.quantizing.calibration.widths import least_harmful, narrowing_errors
from mcutool.transforms.quantizing.integers import Types, to_integers
from mcutool.transforms.quantizing.types import floats

_INT4_SHARE = 0.71
"""The least part of the weights that is int4 when that is asked for."""

_JUDGING_SHARE = 4
_STRENGTHS = {False: (0.75, 0.5), True: (0.5, 0.25)}
"""How strongly to equalise, without int4 weights and with them, from the likeliest to be best."""
_DOUBT = 1.15
"""A few samples judge roughly, so a less likely choice must have this many times less error."""


@dataclass(frozen=True)
class Goal:
    weights: DType
    activations: DType
    flash_budget: int | None
    constant_bytes: Callable[[Graph], int]
    """What an integer graph takes of that budget."""


def require_float(graph: Graph) -> None:
    tensors = [t for each in graph.walk() for t in each.tensors() if not t.is_constant]
    if any(t.is_quantized and t.dtype in QUANTIZED for t in tensors) or not floats(tensors):
        raise UsageError(
            "The model's activations are integers already.", "Give the float model instead."
        )
    if not graph.inputs:
        raise UsageError("The model has no inputs to calibrate with.", "Give a model that has.")


def quantize_graph(graph: Graph, data: Dataset, goal: Goal, settings: Settings) -> Graph:
    prepared = float_graph(graph, goal.activations, settings)
    try:
        if has_sizes_from_data(prepared):
            return _with_integer_ports(graph, prepared, data, goal)
        return with_custom_options(_Quantizer(prepared, data, goal.activations).reach(goal), graph)
    except KernelError as error:
        raise InferenceError(
            f"On these samples, the float model stops: {error.status.meaning}.",
            "`mcutool run` names the layer.",
        ) from error


def _with_integer_ports(graph: Graph, prepared: Graph, data: Dataset, goal: Goal) -> Graph:
    """`prepared` has layers that no file can say, so those of `graph` stay as they are."""
    types = types_of(prepared, groups_of(prepared, Extremes(prepared, data)), goal.activations)
    inputs, outputs = (list(map(types.get, side)) for side in (prepared.inputs, prepared.outputs))
    result = to_integers(graph, {}, inputs=inputs, outputs=outputs)
    if goal.flash_budget is not None and (size := goal.constant_bytes(result)) > goal.flash_budget:
        raise _over_budget(size, goal.flash_budget)
    return result


def _over_budget(size: int, budget: int) -> DoesNotFitError:
    return DoesNotFitError(
        f"With all the int4 weights that it can have, the model has {size:,} bytes of constants, "
        f"and its budget is {budget:,}.",
        f"Raise --flash-budget to {size}, or train a smaller model.",
    )


@dataclass(frozen=True)
class Recipe:
    strength: float | None = None
    """None leaves the channels as they are."""
    clips: bool = False
    narrow: Collection[int] = ()
    """The places, among the layers with weights, of those that are int4."""


class _Quantizer:
    """For a graph from `float_graph`."""

    def __init__(self, graph: Graph, data: Dataset, activations: DType) -> None:
        self._graph, self._data, self._activations = graph, data, activations
        self._extremes = Extremes(graph, data)
        self._weights = [each.weights for each in linear_maps(graph)]
        self._errors: dict[Tensor, float] | None = None

    def reach(self, goal: Goal) -> Graph:
        total = sum(weights.size for weights in set(self._weights))
        count = math.ceil(total * _INT4_SHARE) if goal.weights is DType.INT4 else 0
        if goal.flash_budget is None:
            return self._quantize(self._narrowed(count))
        # A rough model has all but the same size, and is far quicker to make.
        for make in (self._sketch, self._quantize):
            while True:
                result = make(narrow := self._narrowed(count))
                if (excess := goal.constant_bytes(result) - goal.flash_budget) <= 0:
                    break
                if count >= total:
                    raise _over_budget(goal.flash_budget + excess, goal.flash_budget)
                taken = sum(weights.size for weights in {self._weights[n] for n in narrow})
                count = max(count, taken) + 2 * excess
        return result

    def _narrowed(self, count: int) -> list[int]:
        """The layers to make int4, for that many weights or as many as can be."""
        if count <= 0:
            return []
        if self._errors is None:
            types = types_of(self._graph, groups_of(self._graph, self._extremes), self._activations)
            self._errors = narrowing_errors(self._graph, types, self._data)
        chosen = least_harmful(self._errors, count)
        return [place for place, weights in enumerate(self._weights) if weights in chosen]

    def _sketch(self, narrow: Collection[int]) -> Graph:
        return integer_graph(*self._follow(Recipe(narrow=narrow), self._data[:2], self._extremes))

    def _quantize(self, narrow: Collection[int]) -> Graph:
        recipe = self._best_recipe(Recipe(narrow=narrow))
        return integer_graph(*self._follow(recipe, self._data, self._extremes))

    def _best_recipe(self, plain: Recipe) -> Recipe:
        data = self._data[: kept_count(self._graph)]
        cut = len(data) - max(len(data) // _JUDGING_SHARE, 1)
        making, judging = data[:cut], data[cut:]
        extremes, want = Extremes(self._graph, making), outputs_of(self._graph, judging)
        errors: dict[tuple[float | None, bool], float] = {}

        def error(recipe: Recipe) -> float:
            if (key := (recipe.strength, recipe.clips)) not in errors:
                graph, types = self._follow(recipe, making, extremes)
                got = outputs_of(graph, judging, {t: each.rounded for t, each in types.items()})
                errors[key] = error_of(got, want, power_of(want))
            return errors[key]

        def best(*recipes: Recipe) -> Recipe:
            return min(recipes, key=lambda each: error(each) * _DOUBT ** recipes.index(each))

        strengths = (*_STRENGTHS[bool(plain.narrow)], None)
        recipe = best(*(replace(plain, strength=each) for each in strengths))
        if self._activations is DType.INT8:
            recipe = best(replace(recipe, clips=True), recipe)
        return recipe

    def _follow(self, recipe: Recipe, data: Dataset, extremes: Extremes) -> tuple[Graph, Types]:
        graph = self._graph
        if recipe.strength is not None:
            graph = equalize(graph, extremes, recipe.strength)
            extremes = Extremes(graph, data)
        groups = groups_of(graph, extremes)
        narrowed = narrowed_intervals(graph, groups, Trial(graph, data)) if recipe.clips else {}
        types = types_of(graph, groups, self._activations, narrowed)
        linears = linear_maps(graph)
        widths = {linears[place].weights: DType.INT4 for place in recipe.narrow}
        return fit(graph, types, widths, data), types
