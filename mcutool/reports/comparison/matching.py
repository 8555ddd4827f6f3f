"""Finds which result of model A stands for each result of model B."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from mcutool.formats.gains import unmarked
from mcutool.ir.graph import Layer, Tensor
from mcutool.reports.comparison.difference import Difference
from mcutool.reports.comparison.exposing import ExposedModel, Values

_CONVERSIONS = ("QUANTIZE", "DEQUANTIZE")
_CLAMPS = ("RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1")
_ALIKE = 0.5
"""The relative error below which two results are taken to be the same one."""

_Sources = frozenset[Tensor]


def match_by_name(a: ExposedModel, b: ExposedModel) -> dict[Tensor, Tensor]:
    """B's results, each with the one in A that has its name and shape.

    A converter moves an output's name to the DEQUANTIZE that it adds, which is not that layer.
    """
    named = _by_unique_name(a)
    return {
        ours: theirs
        for name, ours in _by_unique_name(b).items()
        if (theirs := named.get(name))
        and a.shape(theirs) == b.shape(ours)
        and _converts(a.writers[theirs]) == _converts(b.writers[ours])
    }


def match_by_order(
    a: ExposedModel,
    b: ExposedModel,
    known: Mapping[Tensor, Tensor],
    runs: Sequence[tuple[Values, Values]],
) -> dict[Tensor, Tensor]:
    """Matches for more of B's results, given `known` ones and both models' values in some `runs`.

    A candidate has the same shape, and follows the same matched tensor. Values choose among
    several, since one converter may fuse an activation or order branches as another does not.
    """
    matches = dict(known)
    for ours in b.results:
        if ours in matches:
            continue
        layer = b.writers[ours]
        wanted = frozenset(map(matches.__getitem__, _nearest_matched(b, matches)[ours]))
        taken = set(matches.values())
        sources = _nearest_matched(a, taken)
        errors = {
            theirs: _error(theirs, ours, runs)
            for theirs in a.results
            if theirs not in taken
            and a.shape(theirs) == b.shape(ours)
            and _converts(a.writers[theirs]) == _converts(layer)
            and (sources[theirs] & wanted or sources[theirs] == wanted)
        }
        twins = [t for t in errors if a.writers[t].kind == layer.kind and sources[t] == wanted]
        closest = min([*twins, *errors], key=errors.__getitem__, default=None)
        if closest and errors[closest] < _ALIKE:
            matches[ours] = closest
        elif twins:
            matches[ours] = twins[0]
    return {ours: theirs for ours, theirs in matches.items() if ours not in known}


def past_clamps(
    a: ExposedModel, matches: Mapping[Tensor, Tensor], runs: Sequence[tuple[Values, Values]]
) -> dict[Tensor, Tensor]:
    """Moves a match on to A's RELU, where B's result is already clamped like that RELU's.

    A quantiser may give a result only the range that the RELU keeps, which loses nothing.
    """
    readers = Counter(tensor for layer in a.graph.layers for tensor in layer.operands)
    clamps = (t for t in a.results if a.writers[t].operator in _CLAMPS)
    clamped = {a.writers[t].input(0): t for t in clamps if readers[a.writers[t].input(0)] == 1}
    moved, taken = dict(matches), set(matches.values())
    for ours, theirs in matches.items():
        after = clamped.get(theirs) if theirs in a.writers else None
        if after and _error(after, ours, runs) < _error(theirs, ours, runs):
            if after in taken:  # B has the RELU too, and is compared there.
                del moved[ours]
            else:
                moved[ours] = after
    return moved


def _by_unique_name(model: ExposedModel) -> dict[str, Tensor]:
    names = {tensor: unmarked(tensor.name) for tensor in model.results}
    counts = Counter(names.values())
    return {name: tensor for tensor, name in names.items() if name and counts[name] == 1}


def _converts(layer: Layer) -> bool:
    return layer.operator in _CONVERSIONS


def _nearest_matched(model: ExposedModel, matched: Collection[Tensor]) -> dict[Tensor, _Sources]:
    """For each result, the matched tensors that lead to it through no other matched one."""
    found: dict[Tensor, _Sources] = {}
    for layer in model.graph.layers:
        parts = ({t} if t in matched else found.get(t, ()) for t in layer.operands)
        found |= dict.fromkeys(layer.outputs, _Sources().union(*parts))
    return found


def _error(theirs: Tensor, ours: Tensor, runs: Sequence[tuple[Values, Values]]) -> float:
    difference = Difference()
    for in_a, in_b in runs:
        difference.add(in_a[theirs], in_b[ours])
    return difference.relative
