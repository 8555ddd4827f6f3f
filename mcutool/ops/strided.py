"""Strided windows onto views, in which slices, transposes and broadcasts are only arithmetic."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from mcutool.ir.graph import Shape
from mcutool.ir.program import View
from mcutool.ops.walk import Strides, Walk, dense_strides


@dataclass(frozen=True)
class Strided:
    """An array whose element at `index` is number `start + index . strides` of `view`."""

    view: View
    shape: Shape
    strides: Strides
    start: int = 0

    @classmethod
    def of(cls, view: View, shape: Shape | None = None) -> "Strided":
        """All of `view` in order, in its own shape or another."""
        shape = view.shape if shape is None else shape
        assert math.prod(shape) == view.size
        return cls(view, shape, dense_strides(shape))

    @classmethod
    def along(cls, walk: Walk, array: int, view: View, start: int = 0) -> "Strided":
        """One of the arrays of a walk."""
        extents, strides = walk.table[[0, 1 + array]].tolist()
        return cls(view, tuple(extents), tuple(strides), start)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_whole(self) -> bool:
        """Whether it has all the elements of its view, in their order."""
        walk = Walk.of(self.shape, [self.strides])
        return self.start == 0 and walk.table.tolist() == [[self.view.size], [1]]

    def select(self, axis: int, indices: range) -> "Strided":
        """Keeps some indices of one axis."""
        shape, strides = list(self.shape), list(self.strides)
        shape[axis] = len(indices)
        strides[axis] *= indices.step
        start = self.start + indices.start * self.strides[axis]
        return Strided(self.view, tuple(shape), tuple(strides), start)

    def crop(self, kept: Sequence[range]) -> "Strided":
        """Keeps some indices of each of the first axes."""
        part = self
        for axis, indices in enumerate(kept):
            part = part.select(axis, indices)
        return part

    def transpose(self, order: Sequence[int]) -> "Strided":
        return replace(
            self,
            shape=tuple(self.shape[axis] for axis in order),
            strides=tuple(self.strides[axis] for axis in order),
        )

    def broadcast(self, shape: Shape) -> "Strided":
        kept = (s if n > 1 else 0 for n, s in zip(self.shape, self.strides, strict=True))
        return replace(self, shape=shape, strides=(0,) * (len(shape) - len(self.shape)) + (*kept,))

    def repeat(self, counts: Sequence[int], *, each: bool) -> "Strided":
        """Gives every axis a second that repeats `each` of its indices, or else all of them."""
        axes: list[tuple[int, int]] = []
        for extent, stride, count in zip(self.shape, self.strides, counts, strict=True):
            axes += [(extent, stride), (count, 0)] if each else [(count, 0), (extent, stride)]
        return replace(self, shape=tuple(n for n, _ in axes), strides=tuple(s for _, s in axes))
