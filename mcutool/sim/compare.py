"""Decides whether two results are the same."""

import numpy as np

from mcutool.ir.graph import Array

_DEVICE_TOLERANCE = 1e-4
"""A share of the tensor's largest expected magnitude. Float32 sums depend on their order."""


def tolerance_for(expected: Array) -> float:
    """How far any element of a tensor may be off."""
    if expected.dtype.kind != "f":
        return 0
    # Layers clamp infinity to the largest float, beside which any other error would pass.
    magnitudes = np.abs(expected)
    largest = magnitudes[magnitudes < np.finfo(np.float32).max].max(initial=0)
    # Below the smallest normal number, floats have too few bits for a relative bound.
    return max(_DEVICE_TOLERANCE * float(largest), float(np.finfo(np.float32).tiny))


def differing(actual: Array, expected: Array) -> Array:
    """Marks the elements that differ. Integers must be equal, and NaN equals NaN."""
    if expected.dtype.kind != "f":
        return np.asarray(actual != expected)
    # An element's own size adds to the tolerance only for a clamped infinity.
    own = _DEVICE_TOLERANCE * np.abs(np.nan_to_num(expected))
    tolerance = np.maximum(tolerance_for(expected), own)
    close = np.isclose(actual.astype(np.float64), expected, rtol=0, atol=tolerance, equal_nan=True)
    return np.asarray(~close)
