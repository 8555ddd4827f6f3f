"""Runs a model so that every layer's result can be seen, or replaced."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mcutool.backend.compiler import compile_graph
from mcutool.backend.plan import Plan
from mcutool.formats.gains import gains_in
from mcutool.ir.graph import Array, DType, Graph, Layer, Shape, Tensor
from mcutool.options.settings import Settings
from mcutool.samples.shapes import essential
from mcutool.samples.values import dequantize, nearest_in
from mcutool.sim.executor import Executor

Values = Mapping[Tensor, Array]


@dataclass(frozen=True)
class ExposedModel:
    """A model whose outputs are the real-valued results of all its layers."""

    graph: Graph
    settings: Settings
    writers: Mapping[Tensor, Layer]
    """Of each such result, in order."""
    resolved: Mapping[Tensor, Tensor]
    """The inputs, and the results whose shape does not depend on data, with final shapes."""
    plan: Plan
    gains: Mapping[Tensor, Array]
    """By what quantising multiplied the channels of some results. Their values here are without."""

    @classmethod
    def of(cls, graph: Graph, settings: Settings) -> "ExposedModel":
        # Passes would fuse layers. Saving RAM would only slow the simulator.
        settings = replace(settings, passes=False, ram_budget=None, optimize="speed")
        writers = dict(_real_results(graph))
        exposed = replace(graph, outputs=tuple(writers), signatures=())
        plan = compile_graph(exposed, settings=settings)
        ports = zip(exposed.ports, (*plan.program.inputs, *plan.program.outputs), strict=True)
        resolved = {tensor: port.tensor for tensor, port in ports if not port.extents}
        return cls(exposed, settings, writers, resolved, plan, gains_in(graph))

    @property
    def results(self) -> list[Tensor]:
        """Those that can be compared."""
        return [tensor for tensor in self.writers if tensor in self.resolved]

    def shape(self, tensor: Tensor) -> Shape:
        return essential(self.resolved[tensor].shape)

    def run(self, executor: Executor, inputs: Sequence[Array]) -> Values:
        """The real values of the inputs and results."""
        pairs = zip(self.graph.ports, (*inputs, *executor.invoke(inputs)), strict=True)
        return {t: self._gained(t, dequantize(values, t), -1) for t, values in pairs}

    def stored(self, tensor: Tensor, reals: Array) -> Array:
        """The nearest that one of its results comes to values as `run` gives them."""
        return in_type_of(self.resolved[tensor], self._gained(tensor, reals, 1))

    def _gained(self, tensor: Tensor, values: Array, power: int) -> Array:
        if tensor not in self.gains:
            return values
        return np.asarray(values * np.resize(self.gains[tensor] ** power, values.shape))

    def cut_at(self, tensors: Sequence[Tensor]) -> "ExposedModel":
        """Its layers read new inputs, which follow the model's own, in place of `tensors`."""
        given = {
            tensor: replace(self.resolved[tensor], name=f"(cut {number})", open_axes=(), data=None)
            for number, tensor in enumerate(tensors)
        }
        graph = replace(
            self.graph,
            inputs=(*self.graph.inputs, *given.values()),
            layers=tuple(layer.reading(given) for layer in self.graph.layers),
        )
        return replace(self, graph=graph, plan=compile_graph(graph, settings=self.settings))


def _real_results(graph: Graph) -> Iterator[tuple[Tensor, Layer]]:
    """Those of layers that work on the inputs or on state, and not only on weights."""
    varying = set(graph.inputs)
    for layer in graph.layers:
        if layer.has_effects or not varying.isdisjoint(layer.operands):
            varying.update(layer.outputs)
            real = (t for t in layer.outputs if t.dtype is DType.FLOAT32 or t.is_quantized)
            yield from ((tensor, layer) for tensor in real)


def in_type_of(tensor: Tensor, reals: Array) -> Array:
    """The nearest values that the tensor can hold, in its shape."""
    return nearest_in(tensor, reals.reshape(tensor.shape))
