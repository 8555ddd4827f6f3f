"""Where a window lies along the rows and columns, and whether SAME or VALID can say so."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

from mcutool.frontend.arguments import choice, pair
from mcutool.ir.graph import Shape
from mcutool.ir.graph.options import Padding
from mcutool.ops.window import Axis
from mcutool.support.errors import UsageError
from mcutool.transforms.axes import overhang, reach

Pair = int | Sequence[int]
Margins = int | Sequence[Pair] | Literal["same", "valid"]


def margins_of(padding: Margins, same: Sequence[int]) -> list[Shape]:
    """Before and after, for rows and for columns. `same` is what "same" adds to each in all."""
    if isinstance(padding, str):
        is_same = choice("padding", padding.lower(), ("same", "valid")) == "same"
        return [(total // 2, total - total // 2) if is_same else (0, 0) for total in same]
    sides: Sequence[Any] = padding if isinstance(padding, Sequence) else (padding, padding)
    if len(sides) != 2:
        raise UsageError(
            f"The padding {padding!r} is ambiguous: frameworks order its sides differently.",
            "Give one number, (rows, columns) or ((top, bottom), (left, right)).",
        )
    return [pair("padding", each, least=0) for each in sides]


def slide(
    sizes: Shape, taps: Shape, stride: Pair, dilation: Pair, padding: Margins, ceil: bool = False
) -> tuple[list[Axis], list[Shape]]:
    """The axes of a convolution or a pool, and its margins."""
    steps = zip(sizes, taps, pair("stride", stride), pair("dilation", dilation), strict=True)
    same = [Axis(input=n, output=-(-n // s), taps=k, stride=s, dilation=d) for n, k, s, d in steps]
    margins = margins_of(padding, [overhang(axis) for axis in same])
    axes = []
    for axis, (before, after) in zip(same, margins, strict=True):
        room = before + axis.input + after - reach(axis)
        output = room // axis.stride + 1
        # Rounding up adds a window, unless that would start beyond the input.
        if ceil and room % axis.stride and output * axis.stride < before + axis.input:
            output += 1
        if output < 1:
            raise UsageError(
                f"A window of {reach(axis)} does not fit in {room + reach(axis)} rows or columns.",
                "Check the layouts, or add padding.",
            )
        axes.append(replace(axis, output=output, padding=before))
    return axes, margins


def exact_padding(axes: Sequence[Axis]) -> Padding | None:
    """The padding that gives just as many windows, in just the same places, if either does."""
    for padding in (Padding.VALID, Padding.SAME):
        if all(_is_exact(axis, padding) for axis in axes):
            return padding
    return None


def _is_exact(axis: Axis, padding: Padding) -> bool:
    if padding is Padding.VALID and axis.input < reach(axis):
        return False
    marked = Axis.of(axis.input, axis.taps, axis.stride, axis.dilation, padding)
    return (marked.output, marked.padding) == (axis.output, axis.padding)
