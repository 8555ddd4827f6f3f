"""Arithmetic on shapes, on orders of axes, and on a window's extent along an axis."""

from collections.abc import Sequence

from mcutool.ir.graph import Shape
from mcutool.ops.window import Axis

Order = tuple[int, ...]
"""A permutation: for each axis of a result, the axis of the source that it is."""


def permuted(items: Sequence[int], order: Sequence[int]) -> tuple[int, ...]:
    return tuple(items[axis] for axis in order)


def inverse(order: Sequence[int]) -> Order:
    return tuple(sorted(range(len(order)), key=order.__getitem__))


def with_last(order: Sequence[int], *axes: int) -> Order:
    return (*(axis for axis in order if axis not in axes), *axes)


def long_axes(shape: Shape) -> list[int]:
    """The axes that decide where an element lies: those longer than 1."""
    return [axis for axis, extent in enumerate(shape) if extent != 1]


def matching_axes(before: Shape, after: Shape) -> dict[int, int] | None:
    """Where each long axis goes, if a reshape only adds and removes axes of length 1."""
    old, new = long_axes(before), long_axes(after)
    if [before[axis] for axis in old] != [after[axis] for axis in new]:
        return None
    return dict(zip(old, new, strict=True))


def resized(shape: Sequence[int], axis: int, size: int) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


def reach(axis: Axis) -> int:
    return (axis.taps - 1) * axis.dilation + 1


def overhang(axis: Axis) -> int:
    """How far the last window passes the end of the input."""
    return max((axis.output - 1) * axis.stride + reach(axis) - axis.padding - axis.input, 0)
