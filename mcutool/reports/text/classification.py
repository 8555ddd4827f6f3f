"""Lays out the classes that a model gave, and how they differ from the true ones."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from mcutool.ir.graph import short_name
from mcutool.reports.text.layout import columns

if TYPE_CHECKING:
    from mcutool.reports.evaluation import Evaluation

_MATRIX_CLASSES = 20
"""A matrix of more would not fit a terminal."""
_LISTED = 10


def classes(result: Evaluation, top: int, places: Sequence[int] | None = None) -> list[str]:
    """A line for each sample, or for those at `places`."""
    if result.scores is None:
        return []
    rows, wrong = [], set(result.misclassified)
    for place in range(len(result.samples)) if places is None else places:
        scores = result.scores[place]
        best = (-scores.astype(float)).argsort(kind="stable")[:top]
        row = [result.samples[place], *(f"{_label(result, n)} {scores[n]:.3f}" for n in best)]
        if result.expected_classes:
            wanted = result.expected_classes[place]
            row.append(f"WRONG: expected {_label(result, wanted)}" if place in wrong else "")
        rows.append(row)
    return columns(rows)


def breakdown(result: Evaluation, top: int) -> Iterator[str]:
    """Its length is bounded, however many samples and classes there are."""
    if result.expected_classes is None:
        return
    pairs = Counter(zip(result.expected_classes, result.classes, strict=True))
    seen = sorted({each for pair in pairs for each in pair})
    if len(seen) <= _MATRIX_CLASSES:
        yield from _matrix(result, pairs, seen)
    else:
        yield from _worst_classes(result, pairs)
    if wrong := result.misclassified:
        yield ""
        rest = f", the first {_LISTED} of {len(wrong):,} (--top 1 lists every sample)"
        yield f"Misclassified{rest if len(wrong) > _LISTED else ''}:"
        yield from classes(result, top, wrong[:_LISTED])
    yield ""


def _matrix(result: Evaluation, pairs: Counter[tuple[int, int]], seen: Sequence[int]) -> list[str]:
    rows = [["True \\ predicted", *map(str, seen), "Recall"]]
    for true, recall in result.recalls.items():
        name = f"{true} {short_name(result.labels[true])}" if result.labels else str(true)
        counts = (f"{pairs[true, given]:,}" if pairs[true, given] else "." for given in seen)
        rows.append([name, *counts, f"{recall:.1%}"])
    return columns(rows, right_aligned=range(1, len(seen) + 2))


def _worst_classes(result: Evaluation, pairs: Counter[tuple[int, int]]) -> Iterator[str]:
    recalls, totals = result.recalls, Counter(result.expected_classes)
    lowest = sorted(recalls, key=recalls.__getitem__)[:_LISTED]
    yield f"Lowest recall, of {len(recalls):,} classes:"
    rows = ([_label(result, n), f"{recalls[n]:.1%}", f"of {totals[n]:,}"] for n in lowest)
    yield from columns(rows, right_aligned=(1,))
    if confused := [(pair, n) for pair, n in pairs.most_common() if pair[0] != pair[1]]:
        yield ""
        yield "Most often confused:"
        yield from columns(
            [
                _label(result, true),
                f"taken for {_label(result, given)}",
                f"{n:,} of {totals[true]:,}",
            ]
            for (true, given), n in confused[:_LISTED]
        )


def _label(result: Evaluation, number: int) -> str:
    return result.labels[number] if result.labels else f"class {number}"
