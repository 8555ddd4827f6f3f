"""Builds graphs in Python. Output shapes come from the operators, so they cannot be wrong."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from mcutool.ir.graph import DType, Graph, Layer, Quantization, Shape, Tensor
from mcutool.ir.graph.graph import number_layers
from mcutool.ir.graph.options import Options
from mcutool.ir.graph.tensor import pack_int4
from mcutool.ir.graph.verify import find_faults
from mcutool.ops.refusal import LayerError
from mcutool.ops.registry import operators
from mcutool.support.errors import ModelError


class GraphBuilder:
    def __init__(self, name: str = "main") -> None:
        self.name = name
        self._inputs: list[Tensor] = []
        self._layers: list[Layer] = []
        self._constants = 0

    def input(
        self,
        shape: Sequence[int | None],
        dtype: DType = DType.FLOAT32,
        quantization: Quantization | None = None,
        name: str | None = None,
    ) -> Tensor:
        """A size of None is left open."""
        sizes = tuple(1 if size is None else size for size in shape)
        open_axes = tuple(axis for axis, size in enumerate(shape) if size is None)
        name = name or f"input_{len(self._inputs)}"
        self._inputs.append(Tensor(name, dtype, sizes, quantization, open_axes=open_axes))
        return self._inputs[-1]

    def constant(
        self,
        values: ArrayLike,
        dtype: DType,
        quantization: Quantization | None = None,
        name: str | None = None,
    ) -> Tensor:
        elements = np.array(values, dtype.numpy, order="C")
        data = pack_int4(elements) if dtype is DType.INT4 else elements
        self._constants += 1
        return Tensor(
            name or f"constant_{self._constants}", dtype, elements.shape, quantization, data
        )

    def variable(
        self, shape: Shape, dtype: DType, quantization: Quantization | None = None
    ) -> Tensor:
        """State for a recurrent layer to update."""
        self._constants += 1
        return Tensor(f"state_{self._constants}", dtype, shape, quantization, is_variable=True)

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
        """Adds a layer with one output, by default typed and quantised as its first input."""
        if dtype is None:
            assert inputs[0] is not None
            dtype, quantization = inputs[0].dtype, quantization or inputs[0].quantization
        name = name or f"{operator.lower()}_{len(self._layers)}"
        (output,) = self.layer_with_outputs(
            operator, inputs, options, Tensor(name, dtype, (), quantization)
        )
        return output

    def layer_with_outputs(
        self, operator: str, inputs: Sequence[Tensor | None], options: Options | None, like: Tensor
    ) -> tuple[Tensor, ...]:
        """Adds a layer with any number of outputs, each named, typed and quantised as `like`."""
        draft = Layer(operator, tuple(inputs), (), options)
        try:
            shapes = operators()[draft.kind].shapes(draft)
        except LayerError as error:
            raise ModelError(f"Cannot add {like.name!r}: {error}.", "Change its inputs.") from error
        outputs = tuple(
            Tensor(f"{like.name}:{n}" if n else like.name, like.dtype, shape, like.quantization)
            for n, shape in enumerate(shapes)
        )
        self.append(replace(draft, outputs=outputs))
        return outputs

    def append(self, layer: Layer) -> None:
        """Adds a layer as it is, whether or not mcutool can run it."""
        self._layers.append(layer)

    @property
    def layers(self) -> tuple[Layer, ...]:
        return tuple(self._layers)

    def finish(self, *outputs: Tensor) -> Graph:
        graph = Graph(self.name, tuple(self._inputs), outputs, number_layers(self._layers))
        for fault in find_faults(graph):
            raise ModelError(
                f"The graph is not well formed: {fault}.", "Use this builder's tensors."
            )
        return graph
