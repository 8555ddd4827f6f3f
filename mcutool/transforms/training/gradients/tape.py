"""What a rule works with: the gradients so far, and the layers that make them."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace

from mcutool.ir.graph import DType, Layer, Shape, Tensor
from mcutool.ir.graph.options import Options, ReshapeOptions
from mcutool.ops.gradient.spread import SpreadOptions
from mcutool.ops.gradient.totals import TotalsOptions
from mcutool.ops.graph_builder import GraphBuilder
from mcutool.ops.refusal import UnsupportedLayerError
from mcutool.ops.walk import broadcast_strides, dense_strides


class Tape(GraphBuilder):
    def __init__(self, wanted: Collection[Tensor], sums: Mapping[Tensor, Tensor]) -> None:
        super().__init__()
        self.gradients: dict[Tensor, Tensor] = {}
        self._wanted = wanted
        self._sums = sums
        self._name = "gradient"

    def begin(self, forward: Layer) -> None:
        """The layers that follow go by the name of this one."""
        self._name, self.origins = f"{forward.name} (gradient)", forward.origins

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
        return self.apply(operator, *inputs, options=options, like=Tensor(self._name, dtype, ()))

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
        operands = *inputs, *map(self._sums.get, tensors)
        like = Tensor(self._name, DType.FLOAT32, ())
        outputs = self.add(Layer(operator, operands, (like,), options, self.origins))
        in_arena = (tensor for tensor in tensors if tensor not in self._sums)
        for tensor, output in zip(in_arena, outputs, strict=True):
            self._join(tensor, output)

    def _join(self, tensor: Tensor, gradient: Tensor) -> None:
        earlier = self.gradients.get(tensor)
        self.gradients[tensor] = self.layer("ADD", [earlier, gradient]) if earlier else gradient


Rule = Callable[[Layer, Tape], None]
"""Passes the gradients of a layer's outputs on to those of its inputs that the tape wants."""
