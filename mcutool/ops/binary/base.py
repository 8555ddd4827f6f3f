"""What the kernels of this family share: operands that broadcast, and one loop over them."""

import abc
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

from mcutool.ir.graph import Array, Layer, Shape, Tensor
from mcutool.ir.program import Context, Kernel, RowForm, View
from mcutool.ir.program.struct import Input, Output
from mcutool.ops.chunks import cut_into_rows
from mcutool.ops.forms import QUANTIZED
from mcutool.ops.strided import Strided
from mcutool.ops.walk import Walk, broadcast_shape


class Binary(Kernel):
    """A subclass repeats an operand as `Typed` where its C needs the type."""

    left: Input
    right: Input
    output: Output
    walk: Walk

    @classmethod
    def over(cls, left: View, right: View, output: View, **parameters: Any) -> Self:
        walk = Walk.broadcasting(left.shape, right.shape)
        return cls(left=left, right=right, output=output, walk=walk, **parameters)

    @abc.abstractmethod
    def combine(self, left: Array, right: Array) -> Array: ...

    def simulate(self, context: Context) -> None:
        left = context.read(self.left).ravel()[self.walk.indices(0)]
        right = context.read(self.right).ravel()[self.walk.indices(1)]
        context.write(self.output, self.combine(left, right).reshape(self.output.shape))

    def in_place(self) -> tuple[View, ...]:
        return replaceable(self.output, self.left, self.right)

    def by_rows(self, most: int) -> RowForm | None:
        return elementwise_by_rows(self, self.walk, self.output, ("left", "right"), most)


def elementwise_by_rows(
    kernel: Kernel, walk: Walk, output: View, inputs: Sequence[str], most: int
) -> RowForm | None:
    """The row form of a kernel that walks its fields `inputs` and fills `output` in order."""
    arrays = [Strided.along(walk, at, getattr(kernel, name)) for at, name in enumerate(inputs)]
    result = Strided.of(output, arrays[0].shape)
    chunks = cut_into_rows([*arrays, result], most)
    if chunks is None:
        return None
    *arrays, result = chunks.arrays
    changes: dict[str, Any] = {name: a.view for name, a in zip(inputs, arrays, strict=True)}
    changes |= {"output": result.view, "walk": Walk.of(result.shape, [a.strides for a in arrays])}
    return RowForm(replace(kernel, **changes), chunks.count)


def replaceable(output: View, *operands: View) -> tuple[View, ...]:
    """The operands whose elements lie just where the output's will."""
    return tuple(v for v in operands if (v.dtype, v.size) == (output.dtype, output.size))


def broadcast_shapes(layer: Layer) -> list[Shape]:
    return [broadcast_shape(*(tensor.shape for tensor in layer.operands))]


def are_quantized(*tensors: Tensor) -> bool:
    """Narrow integers with no scale are plain integers."""
    return any(tensor.dtype in QUANTIZED and tensor.quantization for tensor in tensors)


def share_quantization(*tensors: Tensor) -> bool:
    """Whether an integer stands for the same number wherever it is in any of them."""
    found = {tensor.quantization for tensor in tensors}
    return len(found) == 1 and not any(each and each.per_channel for each in found)
