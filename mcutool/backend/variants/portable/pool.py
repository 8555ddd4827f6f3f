"""Averages and maxima over windows of up to 4 by 4, with every tap written out."""

from typing import Any, Generic, Self, TypeVar

from mcutool.ir.program import Variant
from mcutool.ir.program.struct import Fixed
from mcutool.ops.pool import Pool, PoolFloat, Pooling, PoolKernel
from mcutool.targets.cpu import Feature

_MOST_TAPS = 4
"""Along each axis."""

_PoolT = TypeVar("_PoolT", bound=PoolKernel)


class SmallPool(Variant[_PoolT], Generic[_PoolT]):
    needs = Feature.NONE
    suits_updates = True

    height: Fixed[int]
    width: Fixed[int]
    channels: Fixed[int]
    stride: Fixed[int]
    first_inner: Fixed[int]
    end_inner: Fixed[int]
    """The output columns that meet no padding."""
    is_padded: Fixed[bool]

    @classmethod
    def cycles(cls, kernel: _PoolT) -> int | None:
        window = kernel.window
        applies = (
            kernel.pooling is not Pooling.L2
            and kernel.output.size > 0
            and all(
                a.taps <= _MOST_TAPS and a.dilation == 1 and a.inner for a in (window.y, window.x)
            )
        )
        per_tap = 4 if kernel.pooling is Pooling.MAX else 2
        per_pixel = 8 + window.input_channels * (10 + per_tap * window.taps)
        return 100 * kernel.row_count + window.output_pixels * per_pixel if applies else None

    @classmethod
    def over(cls, kernel: _PoolT, /, **fields: Any) -> Self:
        window, x = kernel.window, kernel.window.x
        return cls(
            height=window.y.taps,
            width=x.taps,
            channels=window.input_channels,
            stride=x.stride if len(x.inner) > 1 else 1,
            first_inner=x.inner.start,
            end_inner=x.inner.stop,
            is_padded=window.is_padded,
            **fields,
        )


class PoolPortable(SmallPool[Pool]):
    source = "kernels/portable/pool.h"
    replaces = Pool

    kernel: Pool
    is_clamped: Fixed[bool]

    @classmethod
    def of(cls, kernel: Pool) -> Self:
        limits = kernel.range.low, kernel.range.high
        is_clamped = kernel.is_updatable or limits != kernel.output.dtype.limits
        return cls.over(kernel, kernel=kernel, is_clamped=is_clamped)


class PoolFloatPortable(SmallPool[PoolFloat]):
    source = "kernels/portable/pool.h"
    replaces = PoolFloat

    kernel: PoolFloat

    @classmethod
    def cycles(cls, kernel: PoolFloat) -> int | None:
        return super().cycles(kernel) if kernel.range.high > 0 else None

    @classmethod
    def of(cls, kernel: PoolFloat) -> Self:
        return cls.over(kernel, kernel=kernel)
