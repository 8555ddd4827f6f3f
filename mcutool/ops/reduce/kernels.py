"""Kernels that make one number of each group. A pool cannot: it knows only height and width."""

import enum
from dataclasses import replace

import numpy as np

from mcutool.ir.graph import DType
from mcutool.ir.program import Context, RowForm
from mcutool.ir.program.struct import Fixed, Input
from mcutool.ops.accumulate import Finish, FinishFloat, RowInput
from mcutool.ops.bounds import Bounds
from mcutool.ops.fixedpoint import INT32_MAX, rescale_wide, wrap
from mcutool.ops.quantization import FLOAT_MAX, UNBOUNDED
from mcutool.ops.reduce.groups import GroupKernel, Groups
from mcutool.ops.reduce.rescaling import Rescaling


class Reduction(enum.Enum):
    SUM = enum.auto()
    MEAN = enum.auto()
    PRODUCT = enum.auto()
    MAX = enum.auto()
    MIN = enum.auto()

    def identity(self, dtype: DType) -> float:
        """The result for a group with no elements."""
        if self not in (Reduction.MAX, Reduction.MIN):
            return int(self is Reduction.PRODUCT)
        unusual = {DType.FLOAT32: (-FLOAT_MAX, FLOAT_MAX), DType.BOOL: (0, 1)}
        low, high = unusual.get(dtype) or dtype.limits
        return low if self is Reduction.MAX else high


_UFUNCS: dict[Reduction, np.ufunc] = {
    Reduction.SUM: np.add,
    Reduction.MEAN: np.add,
    Reduction.PRODUCT: np.multiply,
    Reduction.MAX: np.fmax,
    Reduction.MIN: np.fmin,
}


class Reducer(GroupKernel):
    source = "kernels/reduce.h"

    reduction: Fixed[Reduction]

    def accumulating(self, feed: RowInput) -> RowForm | None:
        if self.reduction not in (Reduction.MAX, Reduction.MIN):
            return None
        extremes = feed.extremes(largest=self.reduction is Reduction.MAX)
        singly = Groups.of((feed.channels,), ())
        return extremes.then(replace(self, input=extremes.totals, groups=singly))


class Reduce(Reducer):
    """On plain integers, which wrap. A mean is rounded towards zero."""

    identity: Input

    def simulate(self, context: Context) -> None:
        rows, initial = self.rows(context).astype(np.int64), context.read(self.identity).item()
        results = _UFUNCS[self.reduction].reduce(rows, axis=1, initial=initial)
        if self.reduction is Reduction.MEAN and self.groups.size:
            results = (results - np.fmod(results, self.groups.size)) // self.groups.size
        self.write(context, results)


class ReduceFloat(Reducer):
    """As in the reference, a maximum or minimum passes over NaN."""

    identity: float

    def accumulating(self, feed: RowInput) -> RowForm | None:
        if self.reduction not in (Reduction.SUM, Reduction.MEAN):
            return super().accumulating(feed)
        count = self.groups.size if self.reduction is Reduction.MEAN else 1
        sums = feed.float_sums(compensated=True)
        return sums.finish(FinishFloat, self.output, count, range=UNBOUNDED)

    def simulate(self, context: Context) -> None:
        # A product stays in single precision, where it may overflow or vanish part of the way.
        precision = np.float32 if self.reduction is Reduction.PRODUCT else np.float64
        results = _UFUNCS[self.reduction].reduce(
            self.rows(context), axis=1, dtype=precision, initial=self.identity
        )
        if self.reduction is Reduction.MEAN and self.groups.size:
            # The sum is rounded first, as in a stream, so that the plan changes no bit.
            results = results.astype(np.float32) / np.float32(self.groups.size)
        self.write(context, results)


class QuantizedSum(GroupKernel):
    """A sum in 32 bits, taken to the output's scale. For a mean, the scale also divides."""

    source = "kernels/reduce.h"

    rescaling: Rescaling

    def simulate(self, context: Context) -> None:
        sums = wrap(self.rescaling.centre(self.rows(context)).sum(axis=1))
        self.write(context, self.rescaling.finish(self.rescaling.scale.apply(sums)))

    def overflow(self) -> str | None:
        return self.rescaling.sum_overflow(self.input, self.groups.size)

    def accumulating(self, feed: RowInput) -> RowForm:
        return feed.sums().finish(
            FinishSum, self.output, self.groups.size, rescaling=self.rescaling
        )


class FinishSum(Finish):
    source = "kernels/reduce.h"

    rescaling: Rescaling

    def simulate(self, context: Context) -> None:
        to = self.rescaling
        sums = wrap(context.read(self.sums).astype(np.int64) - to.input_zero_point * self.count)
        self.write(context, to.finish(to.scale.apply(sums)))

    def overflow(self) -> str | None:
        return self.rescaling.sum_overflow(self.output, self.count)


class QuantizedProduct(GroupKernel):
    """Applies the scale once for each factor, so that partial products stay in range."""

    source = "kernels/reduce.h"

    rescaling: Rescaling

    def simulate(self, context: Context) -> None:
        first, *others = self.rescaling.centre(self.rows(context)).T
        product, scale = first, self.rescaling.scale
        for factor in (*others, 1):
            product = rescale_wide(product * factor, scale.multiplier, scale.shift)
        self.write(context, self.rescaling.finish(product))

    def overflow(self) -> str | None:
        factor, scale = Bounds.of(self.input, self.rescaling.input_zero_point), self.rescaling.scale
        largest = float(max(-factor.low, factor.high))
        step = scale.multiplier * 2.0 ** (scale.shift - 31)
        # Products grow or shrink all the way, so the largest is at one end.
        with np.errstate(over="ignore"):
            peak = largest * np.power(largest * step, self.groups.size - 1) * max(step, 1)
        return "a partial product could leave int32" if peak > INT32_MAX else None
