"""Builds graphs in Python. Output shapes come from the operators, so they cannot be wrong."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from mcutool.errors import ModelError
from mcutool.graph import DType, Graph, Layer, Quantization, Shape, Tensor
from mcutool.graph.graph import number_layers
from mcutool.graph.options import Options
from mcutool.graph.verify import find_faults
from mcutool.ops.refusal import LayerError
from mcutool.ops.registry import operators


class GraphBuilder:
    def __init__(self, name: str = "main") -> None:
        self._name = name
        self._inputs: list[Tensor] = []
        self._layers: list[Layer] = []
        self._constants = 0

    def input(
        self,
        shape: Shape,
        dtype: DType = DType.FLOAT32,
        quantization: Quantization | None = None,
        name: str | None = None,
    ) -> Tensor:
        self._inputs.append(
            Tensor(name or f"input_{len(self._inputs)}", dtype, shape, quantization)
        )
        return self._inputs[-1]

    def constant(
        self,
        values: ArrayLike,
        dtype: DType,
        quantization: Quantization | None = None,
        name: str | None = None,
    ) -> Tensor:
        data = np.array(values, dtype.numpy, order="C")
        self._constants += 1
        return Tensor(name or f"constant_{self._constants}", dtype, data.shape, quantization, data)

    def layer(
        self,
        operator: str,
        inputs: Sequence[Tensor | None],
        options: Options | None = None,
        *,
        dtype: DType | None = None,
        quantization: Quantization | None = None,
        name: str | None = None,
    ) -> Tensor:
        """Adds a layer with one output. That has the first input's type and quantisation, unless
        either is given."""
        draft = Layer(operator, tuple(inputs), (), options)
        name = name or f"{operator.lower()}_{len(self._layers)}"
        try:
            (shape,) = operators()[operator].shapes(draft)
        except LayerError as error:
            raise ModelError(f"Cannot add {name!r}: {error}.", "Change its inputs.") from error
        if dtype is None:
            dtype, quantization = draft.input(0).dtype, quantization or draft.input(0).quantization
        output = Tensor(name, dtype, shape, quantization)
        self.append(Layer(operator, draft.inputs, (output,), options))
        return output

    def append(self, layer: Layer) -> None:
        """Adds a layer as it is, whether or not mcutool can run it."""
        self._layers.append(layer)

    def finish(self, *outputs: Tensor) -> Graph:
        graph = Graph(self._name, tuple(self._inputs), outputs, number_layers(self._layers))
        for fault in find_faults(graph):
            raise ModelError(
                f"The graph is not well formed: {fault}.", "Use this builder's tensors."
            )
        return graph
