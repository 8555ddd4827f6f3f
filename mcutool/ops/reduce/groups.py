"""Divides a tensor into the groups of elements that a reduction or normalisation combines."""

import math
from collections.abc import Collection
from dataclasses import replace

from mcutool.ir.graph import Array, Layer, Shape
from mcutool.ir.program import Context, Kernel, RowForm, Struct, View
from mcutool.ir.program.struct import Input, Output, Typed
from mcutool.ops.accumulate import RowInput
from mcutool.ops.arguments import constant_ints, positive_axis
from mcutool.ops.chunks import cut_dense
from mcutool.ops.refusal import require
from mcutool.ops.strided import Strided
from mcutool.ops.walk import Walk, dense_strides


class Groups(Struct):
    """A kernel finishes one group before the next, so its accumulator needs no memory."""

    starts: Walk
    """Over the axes that are kept: where each group begins."""
    within: Walk
    """Over the axes that are combined: how far each element is from the start of its group."""

    @classmethod
    def of(cls, shape: Shape, axes: Collection[int]) -> "Groups":
        strides = dense_strides(shape) if math.prod(shape) else (0,) * len(shape)

        def over(combined: bool) -> Walk:
            chosen = [axis for axis in range(len(shape)) if (axis in axes) == combined]
            return Walk.of(tuple(shape[a] for a in chosen), [tuple(strides[a] for a in chosen)])

        return cls(starts=over(combined=False), within=over(combined=True))

    @classmethod
    def rows_of(cls, shape: Shape) -> "Groups":
        """Along the last axis. A scalar is one row."""
        return cls.of(shape, [len(shape) - 1])

    @property
    def size(self) -> int:
        """The elements in each group."""
        return self.within.runs * self.within.length

    @property
    def are_rows(self) -> bool:
        """Whether each group is a run of adjacent elements, as along the last axis."""
        return self.within.table.tolist() == [[self.size], [1]] and self.starts.rank == 1

    def as_images(self) -> tuple[int, int, int] | None:
        """Images, pixels and channels, if each group is one channel of an image's many pixels."""
        starts, within = self.starts, self.within
        is_one_axis = starts.rank <= 2 and within.rank == 1 and within.length > 1
        if is_one_axis and within.table[1, 0] == starts.length > 0:
            return starts.runs, within.length, starts.length
        return None

    def indices(self) -> Array:
        """The positions of the elements, with a row for each group."""
        return self.starts.indices(0)[:, None] + self.within.indices(0)


class GroupKernel(Kernel):
    """Gives a result for each group."""

    input: Typed[Input]
    output: Output
    groups: Groups

    def by_rows(self, most: int) -> RowForm | None:
        groups = self.groups
        match groups.as_images():
            case (1, pixels, channels):
                feed = RowInput.of(Strided.of(self.input, (pixels, channels)), most)
                return self.accumulating(feed) if feed else None
        count = groups.starts.length
        cut = cut_dense([self.input, self.output], count, most) if groups.are_rows else None
        if cut is None:
            return None
        calls, (source, result) = cut
        fewer = Groups.rows_of((count // calls, groups.size))
        return RowForm(replace(self, input=source, output=result, groups=fewer), calls)

    def accumulating(self, feed: RowInput) -> RowForm | None:
        """The row form, if it has one, where each group is a channel of one image."""
        return None

    def rows(self, context: Context) -> Array:
        """The input, with a row for each group."""
        return context.read(self.input).ravel()[self.groups.indices()]

    def write(self, context: Context, results: Array) -> None:
        context.write(self.output, results.reshape(self.output.shape))


class MappingKernel(GroupKernel):
    """Gives a result for each element, and never reads an element after storing its result."""

    def in_place(self) -> tuple[View, ...]:
        return (self.input,)

    def write(self, context: Context, results: Array) -> None:
        context.write(self.output.reshape((self.output.size,)), results, self.groups.indices())


def constant_axis(layer: Layer) -> int:
    """The axis of the first input that the second names."""
    listed = constant_ints(layer, 1, "axis")
    require(len(listed) == 1, f"it must have one axis, not {len(listed)}")
    return positive_axis(listed[0], layer.input(0).rank)
