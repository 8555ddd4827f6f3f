"""Measures the error in each layer of model B, and the part of it that the layer adds."""

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from mcutool.ir.graph import Origin, Tensor
from mcutool.reports.comparison.difference import Difference
from mcutool.reports.comparison.exposing import ExposedModel, Values
from mcutool.reports.comparison.matching import match_by_name, match_by_order, past_clamps
from mcutool.reports.comparison.result import LayerComparison
from mcutool.samples.collection import Samples
from mcutool.sim.executor import Executor
from mcutool.support.progress import with_progress
from mcutool.transforms.quantizing.intervals import FLAT_BEYOND
from mcutool.transforms.quantizing.types import Interval

_MATCHING_SAMPLES = 4


@dataclass(frozen=True)
class LayerErrors:
    samples: int
    layers: tuple[LayerComparison, ...]
    unmatched_a: tuple[Origin, ...]
    unmatched_b: tuple[Origin, ...]


def compare_layers(
    a: ExposedModel, b: ExposedModel, for_a: Samples, for_b: Samples, most: int
) -> LayerErrors:
    """Uses up to `most` samples. Memory does not grow with their number."""
    has_state = bool(a.plan.recurrent_state or b.plan.recurrent_state)
    chosen = _choose(len(for_a), most, is_sequence=has_state and for_a.has_sequences)
    runs = zip(_run(a, for_a, chosen), _run(b, for_b, chosen), strict=True)
    first = list(itertools.islice(runs, _MATCHING_SAMPLES))

    inputs = dict(zip(b.graph.inputs, a.graph.inputs, strict=True))
    named = match_by_name(a, b)
    found = past_clamps(a, inputs | named | match_by_order(a, b, inputs | named, first), first)
    matches = {tensor: found[tensor] for tensor in b.graph.ports if tensor in found}

    cut = a.cut_at(list(matches.values()))
    executor, bounds = Executor(cut.plan), _unsaturated_ranges(b)
    total, own = ({tensor: Difference() for tensor in matches} for _ in range(2))
    numbered = zip(with_progress("Comparing", chosen), itertools.chain(first, runs), strict=True)
    for number, (in_a, in_b) in numbered:
        if number in for_a.starts:
            executor.reset()
        given = (a.stored(theirs, in_b[ours]) for ours, theirs in matches.items())
        in_cut = cut.run(executor, [*for_a[number], *given])
        for ours, theirs in matches.items():
            values = [in_a[theirs], in_cut[theirs], in_b[ours]]
            if ours in bounds:
                values = [each.clip(*bounds[ours]) for each in values]
            total[ours].add(values[0], values[2])
            own[ours].add(values[1], values[2])

    layers = tuple(
        LayerComparison(
            name=ours.name,
            a=_origin(a, theirs),
            b=_origin(b, ours),
            matched_by="name" if ours in named else "order",
            rms_error=total[ours].rms,
            largest_error=total[ours].largest,
            relative_error=total[ours].relative,
            own_error=own[ours].relative,
        )
        for ours, theirs in matches.items()
    )
    reverse = {theirs: ours for ours, theirs in matches.items()}
    return LayerErrors(len(chosen), layers, _unmatched(a, reverse), _unmatched(b, matches))


def _unsaturated_ranges(model: ExposedModel) -> dict[Tensor, Interval]:
    """For results that only a curve reads. A quantiser may clip them where that is flat."""
    layers = model.graph.layers
    readers = Counter(tensor for layer in layers for tensor in layer.operands)
    curves = (layer for layer in layers if layer.operator in FLAT_BEYOND)
    return {e.input(0): FLAT_BEYOND[e.operator] for e in curves if readers[e.input(0)] == 1}


def _choose(count: int, most: int, is_sequence: bool) -> list[int]:
    """Evenly spread, since samples are often sorted by class. A sequence must have no gaps."""
    if is_sequence or count <= most:
        return list(range(min(count, most)))
    return [place * count // most for place in range(most)]


def _run(model: ExposedModel, samples: Samples, chosen: Sequence[int]) -> Iterator[Values]:
    executor = Executor(model.plan)
    for number in chosen:
        if number in samples.starts:
            executor.reset()
        yield model.run(executor, samples[number])


def _origin(model: ExposedModel, tensor: Tensor) -> Origin | None:
    layer = model.writers.get(tensor)
    return layer.origins[0] if layer and layer.origins else None


def _unmatched(model: ExposedModel, matches: Mapping[Tensor, Tensor]) -> tuple[Origin, ...]:
    origins = (_origin(model, tensor) for tensor in model.writers if tensor not in matches)
    return tuple(dict.fromkeys(filter(None, origins)))
