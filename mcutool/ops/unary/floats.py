"""The functions of one real number, and the kernel that applies one to floats."""

import enum
import math
from collections.abc import Callable

import numpy as np

from mcutool.ir.graph import Array
from mcutool.ir.program.struct import Fixed
from mcutool.ops.unary.mapping import MapKernel

GELU_CUBIC = 0.044715
erfc = np.vectorize(math.erfc, otypes=[np.float64])


class Curve(enum.Enum):
    ABS = enum.auto()
    CEIL = enum.auto()
    COS = enum.auto()
    ELU = enum.auto()
    EXP = enum.auto()
    FLOOR = enum.auto()
    GELU = enum.auto()
    GELU_TANH = enum.auto()
    HARD_SWISH = enum.auto()
    LEAKY_RELU = enum.auto()
    LOG = enum.auto()
    LOGISTIC = enum.auto()
    NEG = enum.auto()
    RELU = enum.auto()
    RELU6 = enum.auto()
    RELU_N1_TO_1 = enum.auto()
    ROUND = enum.auto()
    RSQRT = enum.auto()
    SIN = enum.auto()
    SQRT = enum.auto()
    SQUARE = enum.auto()
    TANH = enum.auto()

    def exact(self, values: Array, slope: float = 0.0) -> Array:
        """In float64. `slope` is LEAKY_RELU's."""
        x = values.astype(np.float64)
        with np.errstate(all="ignore"):
            return np.where(x > 0, x, x * slope) if self is Curve.LEAKY_RELU else _EXACT[self](x)


def logistic(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-x)))


def _gated(x: Array, gate: Array) -> Array:
    """The gate closes faster than x falls, so minus infinity gives zero."""
    return np.where(gate == 0, -0.0, x * gate)


def _clipped(low: float, high: float) -> Callable[[Array], Array]:
    return lambda x: np.where(x < low, low, np.where(x > high, high, x))


_EXACT: dict[Curve, Callable[[Array], Array]] = {
    Curve.ABS: np.abs,
    Curve.CEIL: np.ceil,
    Curve.COS: np.cos,
    Curve.ELU: lambda x: np.where(x < 0, np.expm1(x), x),
    Curve.EXP: np.exp,
    Curve.FLOOR: np.floor,
    Curve.GELU: lambda x: _gated(x, erfc(-x / math.sqrt(2)) / 2),
    Curve.GELU_TANH: lambda x: _gated(
        x, logistic(math.sqrt(8 / math.pi) * (x + GELU_CUBIC * x**3))
    ),
    Curve.HARD_SWISH: lambda x: _gated(x, np.clip(x + 3, 0, 6) / 6),
    Curve.LOG: np.log,
    Curve.LOGISTIC: logistic,
    Curve.NEG: np.negative,
    Curve.RELU: _clipped(0, math.inf),
    Curve.RELU6: _clipped(0, 6),
    Curve.RELU_N1_TO_1: _clipped(-1, 1),
    Curve.ROUND: np.rint,
    Curve.RSQRT: lambda x: 1 / np.sqrt(x),
    Curve.SIN: np.sin,
    Curve.SQRT: np.sqrt,
    Curve.SQUARE: np.square,
    Curve.TANH: np.tanh,
}


class MapFloat(MapKernel):
    source = "kernels/unary_float.h"

    curve: Fixed[Curve]
    slope: float = 0.0

    def apply(self, values: Array) -> Array:
        is_log = self.curve is Curve.LOG
        return _log_as_in_c(values) if is_log else self.curve.exact(values, self.slope)


def _log_as_in_c(x: Array) -> Array:
    """Bit for bit, since the logarithms of a spectrum are usually quantised next."""
    significands, exponents = np.frexp(x)
    is_high = significands > np.float32(math.sqrt(0.5))
    n, f = (exponents - 1 + is_high).astype(np.float32), np.where(is_high, 1, 2).astype(np.float32)
    with np.errstate(all="ignore"):
        f = significands * f - 1
        s = f / (2 + f)
        z = s * s
        series = z * (2 / 3 + z * (2 / 5 + z * (2 / 7 + z * (2 / 9))))
        result = n * 0.693145752 + (f - (s * (f - series) - n * 1.42860677e-6))
        return np.where((x > 0) & (x < math.inf), result, np.log(x))
