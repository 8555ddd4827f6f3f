"""Builds a graph layer by layer. Output shapes come from the operators."""

import itertools
from dataclasses import replace

from mcutool.ir.graph import Layer, Origin, Tensor
from mcutool.ir.graph.options import Options
from mcutool.ops.registry import operators


class GraphBuilder:
    """A subclass may override `append`, to name or check each layer."""

    def __init__(self, origins: tuple[Origin, ...] = ()) -> None:
        self.inputs: list[Tensor] = []
        self.layers: list[Layer] = []
        self.origins = origins
        """The user's layers that those from `apply` stand for."""

    def append(self, layer: Layer) -> tuple[Tensor, ...]:
        """Adds a layer as it is, whether or not mcutool can run it, and returns its outputs."""
        self.layers.append(layer)
        return layer.outputs

    def add(self, layer: Layer) -> tuple[Tensor, ...]:
        """Adds a layer with the outputs that its operator infers."""
        return self.append(with_inferred_outputs(layer))

    def apply(
        self,
        operator: str,
        *inputs: Tensor | None,
        options: Options | None = None,
        like: Tensor | None = None,
    ) -> Tensor:
        """Adds a layer with one output, of the name and type of `like` or of its first input."""
        like = like or inputs[0]
        assert like is not None
        (output,) = self.add(Layer(operator, inputs, (like,), options, self.origins))
        return output


def with_inferred_outputs(layer: Layer) -> Layer:
    """New outputs, with the names and types of the layer's. Any that it lacks copy its first."""
    shapes = operators()[layer.kind].shapes(layer)
    patterns = itertools.chain(layer.outputs, itertools.cycle(layer.outputs[:1]))
    outputs = (
        Tensor(like.name, like.dtype, shape, like.quantization)
        for shape, like in zip(shapes, patterns, strict=False)
    )
    return replace(layer, outputs=tuple(outputs))
