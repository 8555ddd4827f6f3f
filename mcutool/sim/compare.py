"""Decides whether two results are the same."""

import numpy as np

from mcutool.graph import Array

FLOAT_TOLERANCE = 1e-4
"""Of the largest expected magnitude in the tensor. Sums in float32 depend on their order."""


def differing(actual: Array, expected: Array) -> Array:
    """Marks the elements that differ. Integers must be equal, and NaN equals NaN."""
    if expected.dtype.kind != "f":
        return np.asarray(actual != expected)
    largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    # Below the smallest normal number, floats have too few bits for a relative bound.
    tolerance = max(FLOAT_TOLERANCE * float(largest), float(np.finfo(np.float32).tiny))
    close = np.isclose(actual.astype(np.float64), expected, rtol=0, atol=tolerance, equal_nan=True)
    return np.asarray(~close)
