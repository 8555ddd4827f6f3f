"""ONNX tensors, whose axes may be stored in another order than the model sees them in.

Transposes and most reshapes only change that order, so they cost nothing. An image stays NHWC from
one convolution to the next, and elements move only where a layer needs them in another order.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from mcutool.ir.graph import Array, DType, Shape, Tensor
from mcutool.transforms.axes import Order, inverse, long_axes, permuted, with_last


@dataclass(frozen=True)
class OnnxValue:
    tensor: Tensor
    """The elements, in `order`. Its own shape may be any of that size."""
    shape: Shape
    order: Order
    """The model's axes, from the outermost in memory to the innermost."""
    is_dequantized: bool = False
    """A constant that is stored as integers, and stands for their real values."""

    @classmethod
    def of(cls, tensor: Tensor, order: Sequence[int] | None = None) -> "OnnxValue":
        """The axes of `tensor` are those of `order`."""
        order = tuple(range(tensor.rank) if order is None else order)
        return cls(tensor, permuted(tensor.shape, inverse(order)), order)

    @classmethod
    def constant(cls, values: ArrayLike, dtype: DType | None = None) -> "OnnxValue":
        array = np.asarray(values)
        return cls.of(Tensor("", dtype or DType.of(array), ()).with_values(array))

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def dtype(self) -> DType:
        return DType.FLOAT32 if self.is_dequantized else self.tensor.dtype

    @property
    def is_constant(self) -> bool:
        return self.tensor.is_constant

    @property
    def array(self) -> Array:
        """A constant's values, as the model sees them."""
        values = self.tensor.values()
        if self.is_dequantized:
            values = self.tensor.dequantize(values).astype(np.float32)
        return self.view(values)

    def view(self, stored: Array) -> Array:
        """An array that broadcasts against the tensor, with its axes as the model sees them."""
        whole = np.broadcast_to(stored, self.tensor.shape)
        return whole.reshape(permuted(self.shape, self.order)).transpose(inverse(self.order))

    def is_in(self, order: Sequence[int]) -> bool:
        """Axes of one element may stand anywhere."""
        return not self.size or self._long(order) == self._long(self.order)

    def transposed(self, axes: Sequence[int]) -> "OnnxValue":
        """As `numpy.transpose`."""
        order = permuted(inverse(axes), self.order)
        return replace(self, shape=permuted(self.shape, axes), order=order)

    def orders_for(self, shape: Shape) -> tuple[Order, Order]:
        """An order of these axes, near to the present one, and the same order of `shape`'s."""
        if not self.size:
            return self.order, tuple(range(len(shape)))
        groups = sorted(
            _matching_runs(self.shape, shape), key=lambda pair: min(map(self.order.index, pair[0]))
        )
        before, after = ([axis for pair in groups for axis in pair[side]] for side in (0, 1))
        return _with_short_axes(before, self.rank), _with_short_axes(after, len(shape))

    def _long(self, order: Sequence[int]) -> list[int]:
        return [axis for axis in order if self.shape[axis] != 1]


def channels_last(rank: int) -> Order:
    return with_last(range(rank), 1)


def _matching_runs(old: Shape, new: Shape) -> Iterator[tuple[list[int], list[int]]]:
    """The shortest runs of long axes that hold the same elements before and after a reshape."""
    olds, news = long_axes(old), long_axes(new)
    while olds:
        before, after = [olds.pop(0)], [news.pop(0)]
        while excess := math.prod(permuted(old, before)) - math.prod(permuted(new, after)):
            run, rest = (after, news) if excess > 0 else (before, olds)
            run.append(rest.pop(0))
        yield before, after


def _with_short_axes(long: Sequence[int], rank: int) -> Order:
    order = list(long)
    for axis in range(rank):
        if axis not in long:
            order.insert(axis, axis)
    return tuple(order)
