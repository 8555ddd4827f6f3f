"""How real values become integers, in the compiler, the simulator and the readers of samples."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


def round_away(values: ArrayLike) -> NDArray[np.float64]:
    """Rounds to the nearest integer, and halves away from zero, as C's round does."""
    exact = np.asarray(values, np.float64)
    whole = np.trunc(exact)
    with np.errstate(invalid="ignore"):
        return np.asarray(whole + np.sign(exact) * (np.abs(exact - whole) >= 0.5))


def quantize(reals: NDArray[Any], scales: ArrayLike, zero_points: ArrayLike) -> NDArray[np.float64]:
    """The nearest integers, not yet clipped. Float32 divides in float32, as TFLite Micro does."""
    with np.errstate(over="ignore"):
        steps = reals / np.asarray(scales, np.float32)
    return np.asarray(round_away(steps) + np.asarray(zero_points))
