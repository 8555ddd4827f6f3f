"""Lays out what `compare` found."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from mcutool.ir.graph import Origin, short_name
from mcutool.reports.text.layout import columns, count, share_of

if TYPE_CHECKING:
    from mcutool.reports.comparison.result import Comparison, LayerComparison

_UNMATCHED_SHOWN = 10


def describe(result: Comparison) -> Iterator[str]:
    yield f"B, {result.b}, against A, {result.a}. Errors are in real values."
    yield f"Layers, on {count(result.layer_samples, 'sample')}:"
    yield ""
    headings = ["A", "B", "Operator", "RMS error", "Largest", "Relative", "Own", "Match", "Name"]
    yield from columns([headings, *map(_row, result.layers)], right_aligned=(0, 1, 3, 4, 5, 6))
    yield ""
    yield "Relative: the error so far, as a share of A's values. Own: what the layer adds to it."
    yield from _unmatched("A", result.unmatched_a)
    yield from _unmatched("B", result.unmatched_b)
    if worst := result.worst:
        yield f"Loses most: {subject(worst)}, with an error of its own of {share(worst.own_error)}"
    else:
        yield "No matched layer differs."
    yield ""
    total = result.samples
    yield f"Outputs, on {count(total, 'sample')}:"
    for index, each in enumerate(result.outputs):
        yield (
            f"out{index}  {short_name(each.name)}  RMS error {each.rms_error:.3g} "
            f"({share(each.relative_error)}), largest {each.largest_error:.3g}"
        )
    shares = [("Same class in both", result.agreement)]
    for letter, evaluation in zip("AB", result.evaluations, strict=True):
        shares.append((f"Accuracy of {letter}", evaluation.accuracy))
        shares.append((f"Agreement of {letter} with what is expected", evaluation.agreement))
    for name, part in shares:
        if part is not None:
            yield f"{name}: {share_of(part, total)}"
    for letter, evaluation in zip("AB", result.evaluations, strict=True):
        for index, most in enumerate(evaluation.largest_differences or ()):
            yield f"out{index} of {letter} differs from what is expected by at most {most:.6g}"


def subject(layer: LayerComparison) -> str:
    return f"B's {layer.b}" if layer.b else f"B's input {short_name(layer.name)!r}"


def share(error: float) -> str:
    if math.isinf(error):
        return "infinite"
    return "<0.01%" if 0 < error < 1e-4 else f"{error:,.2%}"


def _row(layer: LayerComparison) -> list[str]:
    return [
        *(str(origin.number) if origin else "" for origin in (layer.a, layer.b)),
        layer.b.operator if layer.b else "(input)",
        f"{layer.rms_error:.3g}",
        f"{layer.largest_error:.3g}",
        share(layer.relative_error),
        share(layer.own_error),
        layer.matched_by,
        short_name(layer.name),
    ]


def _unmatched(model: str, origins: Sequence[Origin]) -> Iterator[str]:
    if origins:
        shown = ", ".join(f"{each.number} {each.operator}" for each in origins[:_UNMATCHED_SHOWN])
        rest = len(origins) - _UNMATCHED_SHOWN
        yield f"Not matched in {model}: {shown}{f' and {rest:,} more' if rest > 0 else ''}"
