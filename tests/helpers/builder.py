"""Shorthand for writing graphs in tests, with a name made up for every tensor."""

from dataclasses import replace

from mcutool.ir.graph import DType, Graph, Layer, Tensor
from mcutool.ir.graph.graph import number_layers
from mcutool.ir.graph.verify import find_faults
from mcutool.ops.graph_builder import GraphBuilder, with_inferred_outputs
from mcutool.ops.refusal import LayerError
from mcutool.support.errors import ModelError


class NamingBuilder(GraphBuilder):
    def __init__(self, name="main"):
        super().__init__()
        self.name = name
        self._constants = 0

    def input(self, shape, dtype=DType.FLOAT32, quantization=None, name=None):
        """A size of None is left open."""
        sizes = tuple(1 if size is None else size for size in shape)
        open_axes = tuple(axis for axis, size in enumerate(shape) if size is None)
        name = name or f"input_{len(self.inputs)}"
        self.inputs.append(Tensor(name, dtype, sizes, quantization, open_axes=open_axes))
        return self.inputs[-1]

    def constant(self, values, dtype, quantization=None, name=None):
        self._constants += 1
        name = name or f"constant_{self._constants}"
        return Tensor(name, dtype, (), quantization).with_values(values)

    def variable(self, shape, dtype, quantization=None):
        """State for a recurrent layer to update."""
        self._constants += 1
        return Tensor(f"state_{self._constants}", dtype, shape, quantization, is_variable=True)

    def layer(self, operator, inputs, options=None, *, dtype=None, quantization=None, name=None):
        """Adds a layer with one output, by default typed and quantised as its first input."""
        if dtype is None:
            dtype, quantization = inputs[0].dtype, quantization or inputs[0].quantization
        like = Tensor(name or f"{operator.lower()}_{len(self.layers)}", dtype, (), quantization)
        (output,) = self.layer_with_outputs(operator, inputs, options, like)
        return output

    def layer_with_outputs(self, operator, inputs, options, like):
        try:
            layer = with_inferred_outputs(Layer(operator, tuple(inputs), (like,), options))
        except LayerError as error:
            raise ModelError(f"Cannot add {like.name!r}: {error}.", "Change its inputs.") from error
        rest = (replace(t, name=f"{like.name}:{n}") for n, t in enumerate(layer.outputs[1:], 1))
        return self.append(replace(layer, outputs=(*layer.outputs[:1], *rest)))

    def finish(self, *outputs):
        graph = Graph(self.name, tuple(self.inputs), outputs, number_layers(self.layers))
        assert list(find_faults(graph)) == []
        return graph
