"""Runs layers at build time, with the kernels' own arithmetic and no plan of their memory."""

from collections.abc import Sequence

import numpy as np

from mcutool.ir.graph import Array, Graph, Layer, Tensor
from mcutool.ir.program import Label, Step
from mcutool.ir.program.context import Heap
from mcutool.ir.program.status import KernelError
from mcutool.ops.lowering import Lowering, explain, find_refusals
from mcutool.support.errors import ModelError, UnsupportedError


class Interpreter:
    """It keeps state from call to call. A kernel that stops raises its `KernelError`."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._emit, self._memory = graph, Lowering(), Heap()
        self._emit.graph(graph)
        if self._emit.refusals:
            raise explain(self._emit.refusals)
        body = self._emit.body
        self._places = {item: at for at, item in enumerate(body) if isinstance(item, Label)}

    def __call__(self, inputs: Sequence[Array]) -> list[Array]:
        memory, body, place = self._memory, self._emit.body, 0
        for tensor, values in zip(self._graph.inputs, inputs, strict=True):
            memory.write(self._emit.view(tensor), values)
        with np.errstate(all="ignore"):
            while place < len(body):
                item, memory.jump = body[place], None
                if isinstance(item, Step):
                    item.kernel.simulate(memory)
                place = place + 1 if memory.jump is None else self._places[memory.jump]
        return [self.value_of(tensor) for tensor in self._graph.outputs]

    def value_of(self, tensor: Tensor) -> Array:
        return self._memory.read(self._emit.view(tensor)).copy()


def evaluate(layer: Layer) -> list[Array] | None:
    """The outputs of a layer of constants. None if it is refused or fails, as later stages say."""
    try:
        return Interpreter(Graph("", (), layer.outputs, (layer,)))([])
    except (ModelError, UnsupportedError, KernelError):
        return None


def can_lower(layer: Layer) -> bool:
    return not find_refusals(Graph("", (), (), (layer,)))
