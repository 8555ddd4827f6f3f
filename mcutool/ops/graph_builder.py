"""Builds a graph layer by layer. Output shapes come from the operators."""

import itertools
from dataclasses import replace

from mcutool.formats.options import TABLES
from mcutool.ir.graph import Layer, Origin, Tensor, options
from mcutool.ir.graph.options import Options
from mcutool.ir.graph.tensor import constant
from mcutool.ops.registry import operators

_TABLES = {name.lower(): kind for name, kind in TABLES.items()}
_SHARED_TABLES: dict[str, type[Options]] = {
    **dict.fromkeys(("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"), options.Pool2DOptions),
    **dict.fromkeys(("MEAN", "SUM"), options.ReducerOptions),
    "REDUCE": options.ReducerOptions,
    "L2_NORMALIZATION": options.L2NormOptions,
}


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

    def copy(self, source: Tensor) -> Tensor:
        """A graph's output must be a tensor of its own. Compiling takes the copy out again."""
        return self.apply("RESHAPE", source, constant(source.shape))


def options_table(operator: str) -> type[Options] | None:
    shared = _SHARED_TABLES.get("REDUCE" if operator.startswith("REDUCE_") else operator)
    return shared or _TABLES.get(f"{operator.replace('_', '').lower()}options")


def default_options(operator: str) -> Options | None:
    table = options_table(operator)
    return table() if table else None


def with_inferred_outputs(layer: Layer) -> Layer:
    """New outputs, with the names and types of the layer's. Any that it lacks copy its first."""
    shapes = operators()[layer.kind].shapes(layer)
    patterns = itertools.chain(layer.outputs, itertools.cycle(layer.outputs[:1]))
    outputs = (
        Tensor(like.name, like.dtype, shape, like.quantization)
        for shape, like in zip(shapes, patterns, strict=False)
    )
    return replace(layer, outputs=tuple(outputs))
