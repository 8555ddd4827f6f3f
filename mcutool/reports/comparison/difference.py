"""The difference between two series of arrays, summed up as they come."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from mcutool.ir.graph import Array


@dataclass
class Difference:
    """Like values differ by nothing, NaN included. Else a NaN or an infinity is infinitely off."""

    largest: float = 0
    _count: int = 0
    _squared_errors: float = 0
    _squared_values: float = 0

    @classmethod
    def between(cls, references: Iterable[Array], others: Iterable[Array]) -> "Difference":
        difference = cls()
        for pair in zip(references, others, strict=True):
            difference.add(*pair)
        return difference

    def add(self, reference: Array, other: Array) -> None:
        wanted, found = (np.asarray(each, np.float64).ravel() for each in (reference, other))
        if wanted.size != found.size:  # Where it depends on data.
            errors = np.array([math.inf])
        else:
            differs = (wanted != found) & ~(np.isnan(wanted) & np.isnan(found))
            errors = np.abs(wanted[differs] - found[differs])
            errors[np.isnan(errors)] = math.inf
        self.largest = max(self.largest, float(errors.max(initial=0)))
        self._count += wanted.size
        self._squared_errors += float(np.square(errors).sum())
        self._squared_values += float(np.square(wanted[np.isfinite(wanted)]).sum())

    @property
    def rms(self) -> float:
        return math.sqrt(self._squared_errors / max(self._count, 1))

    @property
    def relative(self) -> float:
        if not self._squared_values:
            return math.inf if self._squared_errors else 0.0
        return math.sqrt(self._squared_errors / self._squared_values)
