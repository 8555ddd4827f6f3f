"""What the kernels of this family share: operands that broadcast, and one loop over them."""

import abc
from dataclasses import dataclass
from typing import Any, Self

from mcutool.graph import Array, Layer, Shape, Tensor
from mcutool.ops.forms import QUANTIZED
from mcutool.ops.walk import Walk, broadcast_shape
from mcutool.program import Kernel, Machine, View
from mcutool.program.struct import Input, Output


@dataclass(frozen=True, eq=False, kw_only=True)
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

    def simulate(self, machine: Machine) -> None:
        left = machine.read(self.left).ravel()[self.walk.indices(0)]
        right = machine.read(self.right).ravel()[self.walk.indices(1)]
        machine.write(self.output, self.combine(left, right).reshape(self.output.shape))

    def in_place(self) -> tuple[View, ...]:
        return replaceable(self.output, self.left, self.right)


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
