"""Judges each choice by the model's outputs, on samples that it was not made on."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from mcutool.ir.graph import DType, Graph, Tensor
from mcutool.transforms.quantizing.calibration.clipping import narrowed_intervals
from mcutool.transforms.quantizing.calibration.equalizing import equalize
from mcutool.transforms.quantizing.calibration.extremes import Extremes
from mcutool.transforms.quantizing.calibration.finishing import integer_graph
from mcutool.transforms.quantizing.calibration.fitting import fit, linear_maps
from mcutool.transforms.quantizing.calibration.ranges import groups_of, types_of
from mcutool.transforms.quantizing.calibration.trial import (
    Dataset,
    Trial,
    error_of,
    kept_count,
    outputs_of,
    power_of,
)
from mcutool.transforms.quantizing.calibration.widths import least_harmful, narrowing_errors
from mcutool.transforms.quantizing.integers import Types

_JUDGING_SHARE = 4
_STRENGTHS = {False: (0.5, 0.8), True: (0.25,)}
"""How strongly to equalise, without int4 weights and with them, from the likeliest to be best."""
_DOUBT = 1.15
"""A few samples judge roughly, so a less likely choice must have this many times less error."""
_DOUBT_OF_CLIPPING = 1.5
"""Its harm comes from rare samples, which a few may well not include."""


@dataclass(frozen=True)
class Recipe:
    strength: float | None = None
    """None leaves the channels as they are."""
    clips: bool = False
    narrow: Collection[int] = ()
    """The places, among the layers with weights, of those that are int4."""


class Calibration:
    """For a graph from `float_graph`."""

    def __init__(self, graph: Graph, data: Dataset, activations: DType) -> None:
        self._graph, self._data, self._activations = graph, data, activations
        self._extremes = Extremes(graph, data)
        self._weights = [each.weights for each in linear_maps(graph)]
        self._errors: dict[Tensor, float] | None = None

    def weight_count(self, places: Collection[int] | None = None) -> int:
        """In all the layers with weights, or in some."""
        chosen = self._weights if places is None else (self._weights[n] for n in places)
        return sum(weights.size for weights in set(chosen))

    def narrowed(self, count: int) -> list[int]:
        """The layers to make int4, for that many weights or as many as can be."""
        if count <= 0:
            return []
        if self._errors is None:
            groups = groups_of(self._graph, self._extremes, self._activations)
            types = types_of(self._graph, groups, self._activations)
            self._errors = narrowing_errors(self._graph, types, self._data)
        chosen = least_harmful(self._errors, count)
        return [place for place, weights in enumerate(self._weights) if weights in chosen]

    def draft(self, narrow: Collection[int]) -> Graph:
        """A rough model, which has all but the same size and is far quicker to make."""
        return integer_graph(*self._follow(Recipe(narrow=narrow), self._data[:2], self._extremes))

    def quantize(self, narrow: Collection[int]) -> Graph:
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

        def best(doubt: float, *recipes: Recipe) -> Recipe:
            return min(recipes, key=lambda each: error(each) * doubt ** recipes.index(each))

        strengths = (*_STRENGTHS[bool(plain.narrow)], None)
        recipe = best(_DOUBT, *(replace(plain, strength=each) for each in strengths))
        if self._activations is DType.INT8:
            recipe = best(_DOUBT_OF_CLIPPING, recipe, replace(recipe, clips=True))
        return recipe

    def _follow(self, recipe: Recipe, data: Dataset, extremes: Extremes) -> tuple[Graph, Types]:
        graph = self._graph
        if recipe.strength is not None:
            graph = equalize(graph, extremes, recipe.strength)
            extremes = Extremes(graph, data)
        groups = groups_of(graph, extremes, self._activations)
        narrowed = narrowed_intervals(graph, groups, Trial(graph, data)) if recipe.clips else {}
        types = types_of(graph, groups, self._activations, narrowed)
        linears = linear_maps(graph)
        widths = {linears[place].weights: DType.INT4 for place in recipe.narrow}
        return fit(graph, types, widths, data), types
