"""Pooling with any padding. Images are NHWC here."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from mcutool.frontend.arguments import pair
from mcutool.frontend.checked_builder import CheckedBuilder
from mcutool.frontend.geometry import Margins, Pair, exact_padding, slide
from mcutool.frontend.types import holding
from mcutool.ir.graph import Shape, Tensor
from mcutool.ir.graph.options import Padding, Pool2DOptions
from mcutool.ops.window import Axis
from mcutool.support.errors import UsageError
from mcutool.transforms.axes import overhang


def pool_axes(
    image: Tensor, size: Pair, stride: Pair | None, padding: Margins, ceil: bool
) -> tuple[list[Axis], list[Shape]]:
    taps = pair("size", size)
    axes, margins = slide(
        image.shape[1:3], taps, taps if stride is None else stride, 1, padding, ceil
    )
    if any(max(margin) >= count for margin, count in zip(margins, taps, strict=True)):
        raise UsageError(
            f"With the padding {padding!r}, a window of {size!r} could hold no input at all.",
            "Make the padding smaller than the window.",
        )
    return axes, margins


def max_pool(b: CheckedBuilder, image: Tensor, axes: Sequence[Axis]) -> Tensor:
    marked = exact_padding(axes)
    if marked is None:
        image = pad_with_least(b, image, axes)
    return b.apply("MAX_POOL_2D", image, options=_options(axes, marked or Padding.VALID))


def pad_with_least(b: CheckedBuilder, image: Tensor, axes: Sequence[Axis]) -> Tensor:
    # The operator's results stop at the least finite float, so that serves as minus infinity.
    least = float(np.finfo("f4").min) if image.dtype.is_float else image.dtype.limits[0]
    margins = [(axis.padding, overhang(axis)) for axis in axes]
    return b.pad(image, margins, holding([least], image))


def average_with_padding(
    b: CheckedBuilder, image: Tensor, axes: Sequence[Axis], margins: Sequence[Shape]
) -> Tensor:
    """The margins count as zeros. What a last window takes in beyond them still does not count."""
    image = b.pad(image, margins)
    sizes = zip(axes, image.shape[1:3], strict=True)
    return average(b, image, [replace(axis, input=size, padding=0) for axis, size in sizes])


def average(b: CheckedBuilder, image: Tensor, axes: Sequence[Axis]) -> Tensor:
    """Padding does not count. If SAME cannot say it, the edges get smaller pools of their own.

    Unlike a correcting multiplication, that rounds only once.
    """
    if marked := exact_padding(axes):
        return b.apply("AVERAGE_POOL_2D", image, options=_options(axes, marked))

    def piece(y: tuple[range, Axis], x: tuple[range, Axis]) -> Tensor:
        return average(b, b.crop(image, {1: y[0], 2: x[0]}), (y[1], x[1]))

    rows = [b.join([piece(y, x) for x in _runs(axes[1])], axis=2) for y in _runs(axes[0])]
    return b.join(rows, axis=1)


def _runs(axis: Axis) -> Iterator[tuple[range, Axis]]:
    """The whole windows together, and each of the others apart: their inputs, and a VALID axis."""
    starts = (output * axis.stride - axis.padding for output in range(axis.output))
    windows = (range(max(start, 0), min(start + axis.taps, axis.input)) for start in starts)
    runs = itertools.groupby(enumerate(windows), lambda w: -1 if len(w[1]) == axis.taps else w[0])
    for _, run in runs:
        alike = [window for _, window in run]
        inputs = range(alike[0].start, alike[-1].stop)
        stride = axis.stride if len(alike) > 1 else 1
        yield inputs, Axis(input=len(inputs), output=len(alike), taps=len(alike[0]), stride=stride)


def _options(axes: Sequence[Axis], padding: Padding) -> Pool2DOptions:
    y, x = axes
    return Pool2DOptions(
        padding=padding,
        stride_h=y.stride,
        stride_w=x.stride,
        filter_height=y.taps,
        filter_width=x.taps,
    )
