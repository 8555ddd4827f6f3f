"""Builds a graph in which layers of constants give way to their results."""

from collections.abc import Sequence
from dataclasses import replace

from mcutool.ir.graph import DType, Layer, Origin, Shape, Tensor
from mcutool.ir.graph.options import Options
from mcutool.ir.graph.tensor import constant
from mcutool.ops.refusal import LayerError
from mcutool.ops.registry import operator_for
from mcutool.transforms.evaluation import evaluate

_SMALL_BYTES = 256

Known = tuple[int | None, ...]
"""Integers of which some are known at build time."""


def is_worth_folding(layer: Layer, only_shapes: bool) -> bool:
    """Shape arithmetic always is. Anything else is, unless that would take more flash."""
    if layer.operator == "SHAPE":
        return True
    if layer.has_effects or not all(tensor.is_constant for tensor in layer.operands):
        return False
    scalings = (tensor.quantization for tensor in layer.outputs)
    if layer.operator == "QUANTIZE" and any(each and each.per_channel for each in scalings):
        return True  # Only a constant may have a scale per channel.
    before, after = (sum(t.nbytes for t in side) for side in (layer.operands, layer.outputs))
    if only_shapes:
        return max(before, after) <= _SMALL_BYTES and not any(t.quantization for t in layer.outputs)
    is_bias = layer.operator == "DEQUANTIZE" and layer.outputs[0].rank <= 1
    return is_bias or after <= max(before, _SMALL_BYTES)


def inferred_shapes(layer: Layer) -> Sequence[Shape] | None:
    """The shapes of a layer's outputs, or None if lowering will refuse it."""
    try:
        shapes = operator_for(layer).shapes(layer)
    except LayerError:
        return None
    return shapes if len(shapes) == len(layer.outputs) else None


class FoldingBuilder:
    """A graph under construction. Each new layer gets its shapes, and is folded if it can be."""

    def __init__(self, folds_only_shapes: bool) -> None:
        self.layers: list[Layer] = []
        self.origins: tuple[Origin, ...] = ()
        """The user's layers that those from `apply` stand for."""
        self._folds_only_shapes = folds_only_shapes
        self._producers: dict[Tensor, Layer] = {}

    def add(self, layer: Layer, shapes: Sequence[Shape] | None = None) -> tuple[Tensor, ...]:
        """Gives the layer new outputs like its own, in `shapes`. They are constants if it folds."""
        shapes = shapes or [tensor.shape for tensor in layer.outputs]
        pairs = zip(layer.outputs, shapes, strict=True)
        layer = replace(layer, outputs=tuple(replace(t, shape=tuple(s)) for t, s in pairs))
        if is_worth_folding(layer, self._folds_only_shapes) and (values := evaluate(layer)):
            return tuple(replace(t, data=v) for t, v in zip(layer.outputs, values, strict=True))
        self.layers.append(layer)
        self._producers.update(dict.fromkeys(layer.outputs, layer))
        return layer.outputs

    def apply(
        self,
        operator: str,
        *inputs: Tensor | int | Sequence[int],
        options: Options | None = None,
        like: Tensor | DType = DType.INT32,
        shape: Shape = (),
    ) -> Tensor:
        """Adds a layer with one output. Python integers become int32 constants."""
        if isinstance(like, DType):
            like = Tensor(f"size of {self.origins[0].name}" if self.origins else "size", like, ())
        operands = tuple(each if isinstance(each, Tensor) else constant(each) for each in inputs)
        output = Tensor(like.name, like.dtype, shape, like.quantization)
        layer = Layer(operator, operands, (output,), options, self.origins)
        return self.add(layer, inferred_shapes(layer))[0]

    def known(self, tensor: Tensor) -> Known:
        """Sees through the packing of a vector from constants and values that are computed."""
        if tensor.data is not None:
            return tuple(tensor.data.ravel().tolist())
        producer = self._producers.get(tensor)
        if producer and tensor.rank == 1 and producer.operator in ("PACK", "CONCATENATION"):
            return tuple(each for part in producer.operands for each in self.known(part))
        return (None,) * tensor.size
