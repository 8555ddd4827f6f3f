"""What every operator and kernel of one operand shares."""

import abc
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

from mcutool.ir.graph import Array, Layer
from mcutool.ir.program import Context, Kernel, RowForm, View
from mcutool.ir.program.struct import Input, Output, Typed
from mcutool.ops.arguments import same_shape
from mcutool.ops.chunks import cut_into_rows
from mcutool.ops.emitter import Emitter
from mcutool.ops.forms import Form
from mcutool.ops.registry import Lower, operator
from mcutool.ops.scale_rules import FREE, ScaleRule
from mcutool.ops.strided import Strided


def unary_operator(
    name: str, *forms: Form, scales: ScaleRule = FREE, note: str = ""
) -> Callable[[Lower], Lower]:
    return operator(
        name, forms=forms, shapes=same_shape, scales=scales, elementwise=True, note=note
    )


class MapKernel(Kernel):
    """Makes each element of the output from the same element of the input."""

    source = "kernels/unary.h"

    input: Typed[Input]
    output: Typed[Output]
    count: int

    @classmethod
    def over(cls, layer: Layer, emit: Emitter, **parameters: Any) -> Self:
        """The call from the layer's input to its output."""
        source, result = emit.view(layer.input(0)), emit.view(layer.output)
        return cls(input=source, output=result, count=source.size, **parameters)

    @abc.abstractmethod
    def apply(self, values: Array) -> Array:
        """Takes and gives flat arrays."""

    def simulate(self, context: Context) -> None:
        results = self.apply(context.read(self.input).ravel())
        context.write(self.output, results.reshape(self.output.shape))

    def by_rows(self, most: int) -> RowForm | None:
        arrays = [Strided.of(view, (self.count,)) for view in (self.input, self.output)]
        chunks = cut_into_rows(arrays, most)
        if chunks is None:
            return None
        source, result = (array.view for array in chunks.arrays)
        return RowForm(replace(self, input=source, output=result, count=source.size), chunks.count)

    def in_place(self) -> tuple[View, ...]:
        # C lets memory be used as two types at once only if they are bytes.
        taken, given = self.input.dtype, self.output.dtype
        return (self.input,) if taken is given or taken.nbytes(2) == given.nbytes(2) == 2 else ()
