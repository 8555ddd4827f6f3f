"""A convolution whose result is added to another tensor at once, as in a residual block."""

import functools
from collections.abc import Mapping
from dataclasses import replace
from typing import Self

import numpy as np

from mcutool.ir.program import AccessPattern, Buffer, Context, Struct, View
from mcutool.ir.program.struct import Input, Level
from mcutool.ops.binary.plain import Arithmetic
from mcutool.ops.binary.quantized import Add, Term
from mcutool.ops.conv import Conv
from mcutool.ops.quantization import Range, Scale
from mcutool.ops.window import held_in


class Addition(Struct):
    """The arithmetic of a quantised ADD."""

    result_term: Term
    addend_term: Term
    scale: Scale
    zero_point: Level
    range: Range


class ConvAdd(Conv):
    """The convolution's result is rounded and clamped as if it were stored."""

    source = "kernels/conv_add.h"

    addend: Input
    """It has the output's type and rows, with row `r` at `r % addend_rows_held`."""
    addend_rows_held: int
    addition: Addition

    @functools.cached_property
    def add(self) -> Add:
        """The addition as a kernel of its own, with the convolution's result on the left."""
        addition, view = self.addition, self.output
        return Add.over(
            view,
            view,
            view,
            operation=Arithmetic.ADD,
            left_term=addition.result_term,
            right_term=addition.addend_term,
            output_scale=addition.scale,
            output_zero_point=addition.zero_point,
            range=addition.range,
        )

    def pattern(self, name: str) -> AccessPattern | None:
        if name == "addend" and self.pattern("output"):
            return self.window.sweep_as_output(self.addend, self.addend_rows_held)
        return super().pattern(name)

    def upright(self) -> Self:
        turned = super().upright()
        return replace(turned, addend_rows_held=turned.window.output_rows_held)

    def in_line_buffers(self, lines: Mapping[Buffer, Buffer]) -> Self:
        addend, held = held_in(lines, self.addend, self.addend_rows_held)
        return replace(super().in_line_buffers(lines), addend=addend, addend_rows_held=held)

    def simulate(self, context: Context) -> None:
        window = self.window
        asked = context.rows
        rows = np.arange(asked.start, min(asked.stop, window.output_rows))
        rows = rows[-window.output_rows_held :]
        held = context.read(self.addend).reshape(self.addend_rows_held, -1)
        addends = held[rows % self.addend_rows_held]
        super().simulate(context)
        output = self.output.reshape((window.output_rows_held, held.shape[1]))
        places = rows % window.output_rows_held
        context.write(output, self.add.combine(context.read(output)[places], addends), places)

    def in_place(self) -> tuple[View, ...]:
        return replaceable_addend(self.input, self.addend, self.output)


def replaceable_addend(source: View, addend: View, output: View) -> tuple[View, ...]:
    """The addend, unless its rows lie otherwise than the output's or windows read it too."""
    is_apart = (
        addend.buffer is not source.buffer
        or addend.offset + addend.nbytes <= source.offset
        or source.offset + source.nbytes <= addend.offset
    )
    return (addend,) if addend.size == output.size and is_apart else ()
