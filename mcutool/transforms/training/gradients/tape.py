"""What a rule works with: the gradients so far, and the layers that make them."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from mcutool.ir.graph import DType, Layer, Origin, Shape, Tensor
from mcutool.ir.graph.options import Options, ReshapeOptions
from mcutool.ops.gradient.spread import SpreadOptions
from mcutool.ops.gradient.totals import TotalsOptions
from mcutool.ops.refusal import UnsupportedLayerError
from mcutool.ops.registry import operators
from mcutool.ops.walk import broadcast_strides, dense_strides


class Tape:
    def __init__(self, wanted: Collection[Tensor], sums: Mapping[Tensor, Tensor]) -> None:
        self.layers: list[Layer] = []
        self.gradients: dict[Tensor, Tensor] = {}
        self._wanted = wanted
        self._sums = sums
        self._name = "gradient"
        self._origins: tuple[Origin, ...] = ()

    def begin(self, forward: Layer) -> None:
        """The layers that follow go by the name of this one."""
        self._name, self._origins = f"{forward.name} (gradient)", forward.origins

    def wants(self, tensor: Tensor | None) -> bool:
        """Whether anything that is trained depends on the gradient of `tensor`."""
        return tensor in self._wanted

    def layer(
        self,
        operator: str,
        inputs: Sequence[Tensor | None],
        options: Options | None = None,
        dtype: DType = DType.FLOAT32,
    ) -> Tensor:
        (output,) = self._append(operator, inputs, options, dtype)
        return output

    def reshaped(self, tensor: Tensor, shape: Shape) -> Tensor:
        if tensor.shape == shape:
            return tensor
        return self.layer("RESHAPE", [tensor], ReshapeOptions(new_shape=shape))

    def give(self, tensor: Tensor, gradient: Tensor, factor: float = 1.0) -> None:
        """Adds to the gradient of `tensor`, summing over the axes along which it was broadcast."""
        if not self.wants(tensor):
            return
        if gradient.size == tensor.size and factor == 1 and tensor not in self._sums:
            self._join(tensor, self.reshaped(gradient, tensor.shape))
            return
        options = SpreadOptions(
            extents=gradient.shape,
            gradient_strides=dense_strides(gradient.shape),
            total_strides=broadcast_strides(tensor.shape, gradient.rank),
            factor=factor,
        )
        self.accumulate([tensor], "SPREAD_GRADIENT", [gradient], options)

    def accumulate(
        self,
        tensors: Sequence[Tensor],
        operator: str,
        inputs: Sequence[Tensor | None],
        options: TotalsOptions,
    ) -> None:
        """Has a gradient operator add to the gradients of `tensors`: in state, if they have any."""
        for each in inputs:
            if each is not None and each.dtype is not DType.FLOAT32:
                raise UnsupportedLayerError(f"its gradient needs {each.label} in float32")
        options = replace(options, shapes=tuple(tensor.shape for tensor in tensors))
        outputs = self._append(operator, [*inputs, *map(self._sums.get, tensors)], options)
        in_arena = (tensor for tensor in tensors if tensor not in self._sums)
        for tensor, output in zip(in_arena, outputs, strict=True):
            self._join(tensor, output)

    def _join(self, tensor: Tensor, gradient: Tensor) -> None:
        earlier = self.gradients.get(tensor)
        self.gradients[tensor] = self.layer("ADD", [earlier, gradient]) if earlier else gradient

    def _append(
        self,
        operator: str,
        inputs: Sequence[Tensor | None],
        options: Options | None,
        dtype: DType = DType.FLOAT32,
    ) -> tuple[Tensor, ...]:
        draft = Layer(operator, tuple(inputs), (), options, self._origins)
        shapes = operators()[operator].shapes(draft)
        outputs = tuple(Tensor(self._name, dtype, shape) for shape in shapes)
        self.layers.append(replace(draft, outputs=outputs))
        return outputs


Rule = Callable[[Layer, Tape], None]
"""Passes the gradients of a layer's outputs on to those of its inputs that the tape wants."""


def indices(values: Sequence[int]) -> Tensor:
    return Tensor("indices", DType.INT32, (len(values),), data=np.array(values, np.int32))
