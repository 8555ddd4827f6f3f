"""A series of samples, with where each came from."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from mcutool.ir.graph import Array
from mcutool.support.errors import InputError


@dataclass(frozen=True)
class Samples:
    """Values for some tensors: an array each, whose first axis counts the samples."""

    arrays: tuple[Array, ...]
    is_single: bool = False
    """Whether this is one sample that was given without that axis."""
    sources: tuple[Path, ...] = ()
    """The file of each sample, if they came from files."""
    starts: frozenset[int] = frozenset({0})
    """The samples that start from fresh state: the first of each file."""
    count_without_arrays: int = 1
    """How often a model that has no inputs runs."""
    labels: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The names of the classes that the model remembers, by the name of its output."""
    spans: tuple[range, ...] = ()
    """If they were cut from logs, the rows of each, counted through all the logs in turn."""
    rows: int = 0
    """How many those logs have."""
    is_recording: bool = False
    """Whether each file was one log or sound, so that one class may stand for all its samples."""

    def __len__(self) -> int:
        return len(self.arrays[0]) if self.arrays else self.count_without_arrays

    def __getitem__(self, index: int) -> tuple[Array, ...]:
        return tuple(array[index] for array in self.arrays)

    @property
    def has_sequences(self) -> bool:
        """Whether any sample goes on from the state that the one before it left."""
        return len(self.starts) < len(self)

    def as_given(self, results: Array) -> Array:
        """Without the axis of samples, if these came without it."""
        return results[0, ...] if self.is_single else results


def side_by_side(parts: Sequence[Samples]) -> Samples:
    """Joins the values of different tensors for the same samples."""
    counts = [len(part) for part in parts]
    if len(set(counts)) > 1 or 0 in counts:
        raise InputError(
            f"The arrays hold {counts} samples.", "Give each the same number, and at least one."
        )
    arrays = tuple(array for part in parts for array in part.arrays)
    first = parts[0] if parts else Samples(())
    return replace(first, arrays=arrays, is_single=all(part.is_single for part in parts))


def in_turn(parts: Sequence[Samples]) -> Samples:
    """Joins the samples of several files, each of which starts from fresh state."""
    return Samples(
        tuple(map(np.concatenate, zip(*(part.arrays for part in parts), strict=True))),
        is_single=len(parts) == 1 and parts[0].is_single,
        sources=tuple(path for part in parts for path in part.sources),
        starts=frozenset(itertools.accumulate(map(len, parts[:-1]), initial=0)),
        spans=_spans_in_turn(parts),
        rows=sum(part.rows for part in parts),
        is_recording=all(part.is_recording for part in parts),
    )


def _spans_in_turn(parts: Sequence[Samples]) -> tuple[range, ...]:
    if not all(part.spans for part in parts):
        return ()
    offsets = itertools.accumulate((part.rows for part in parts), initial=0)
    pairs = zip(parts, offsets, strict=False)
    return tuple(range(n + s.start, n + s.stop) for part, n in pairs for s in part.spans)
