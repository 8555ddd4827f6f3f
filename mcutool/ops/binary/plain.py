"""Arithmetic on floats, and on integers that have no scale. The operation is a constant."""

import enum
from collections.abc import Callable

import numpy as np

from mcutool.ir.graph import Array
from mcutool.ir.program.status import KernelError, Status
from mcutool.ir.program.struct import Fixed, Input, Typed
from mcutool.ops.binary.base import Binary
from mcutool.ops.quantization import UNBOUNDED, FloatRange


class Arithmetic(enum.Enum):
    """Named as the operators are."""

    ADD = enum.auto()
    SUB = enum.auto()
    MUL = enum.auto()
    DIV = enum.auto()
    FLOOR_DIV = enum.auto()
    FLOOR_MOD = enum.auto()
    SQUARED_DIFFERENCE = enum.auto()
    MAXIMUM = enum.auto()
    MINIMUM = enum.auto()
    PRELU = enum.auto()
    POW = enum.auto()

    @property
    def divides(self) -> bool:
        return self in (Arithmetic.DIV, Arithmetic.FLOOR_DIV, Arithmetic.FLOOR_MOD)

    def on_floats(self, left: Array, right: Array) -> Array:
        return _ON_FLOATS[self](left, right)

    def on_integers(self, left: Array, right: Array) -> Array:
        """Results wrap within the operands' type."""
        if self.divides:
            check_divisors(right)
        if self is Arithmetic.POW and np.any(right < 0):
            raise KernelError(Status.BAD_VALUE)
        return _ON_INTEGERS[self](left, right)


_Function = Callable[[Array, Array], Array]
_ON_FLOATS: dict[Arithmetic, _Function] = {
    Arithmetic.ADD: np.add,
    Arithmetic.SUB: np.subtract,
    Arithmetic.MUL: np.multiply,
    Arithmetic.DIV: np.divide,
    # In float32, a quotient just short of a whole number would round up to it.
    Arithmetic.FLOOR_DIV: lambda a, b: np.floor(a.astype(np.float64) / b).astype(np.float32),
    Arithmetic.FLOOR_MOD: np.mod,
    Arithmetic.SQUARED_DIFFERENCE: lambda a, b: np.square(a - b),
    # Unlike NumPy's, the reference's extremes give the right operand if either is NaN.
    Arithmetic.MAXIMUM: lambda a, b: np.where(a > b, a, b),
    Arithmetic.MINIMUM: lambda a, b: np.where(a < b, a, b),
    Arithmetic.PRELU: lambda a, b: np.where(a >= 0, a, a * b),
    # np.power may take a square root, which differs from C's power at -0 and -infinity.
    Arithmetic.POW: lambda a, b: np.float_power(a, b).astype(np.float32),
}
_ON_INTEGERS: dict[Arithmetic, _Function] = _ON_FLOATS | {
    Arithmetic.DIV: lambda a, b: (a - np.fmod(a, b)) // b,
    Arithmetic.FLOOR_DIV: np.floor_divide,
    Arithmetic.POW: np.power,
}


def check_divisors(divisors: Array) -> None:
    if not divisors.all():
        raise KernelError(Status.BAD_VALUE)


class CombineFloat(Binary):
    source = "kernels/binary/plain.h"

    operation: Fixed[Arithmetic]
    range: FloatRange = UNBOUNDED

    def combine(self, left: Array, right: Array) -> Array:
        return self.range.apply(self.operation.on_floats(left, right))


class CombineInteger(Binary):
    """The output has the type of `left`, which may be wider than that of `right`."""

    source = "kernels/binary/plain.h"

    left: Typed[Input]
    right: Typed[Input]
    operation: Fixed[Arithmetic]

    def combine(self, left: Array, right: Array) -> Array:
        return self.operation.on_integers(left, right)
