"""State that a builder's user declares: what writes it, and how a file says an update."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from mcutool.frontend.types import holding
from mcutool.ir.graph import DType, Graph, Layer, Tensor
from mcutool.ir.graph.control import CallOnceOptions
from mcutool.ir.graph.options import VarHandleOptions
from mcutool.ir.program import Step
from mcutool.ops.lowering import Lowering
from mcutool.support.errors import UsageError
from mcutool.transforms.substitution import substituted, unique_names


def with_updates(graph: Graph, updates: Mapping[Tensor, Tensor], container: str) -> Graph:
    """Makes each updated state a resource variable, read first and assigned last."""
    if not updates:
        return graph
    values = {state: replace(state, is_variable=False) for state in updates}
    names = unique_names(updates)  # Variables of one name would be one variable.
    clearing: list[Layer] = []
    first, last = [], []
    for state, value in updates.items():
        naming = _handle(names[state], container)
        first += [naming, Layer("READ_VARIABLE", naming.outputs, (values[state],))]
        last.append(Layer("ASSIGN_VARIABLE", (naming.output, values.get(value, value)), ()))
        # Other runtimes refuse to read a variable that was never assigned.
        naming = _handle(names[state], container)
        clearing += [naming, Layer("ASSIGN_VARIABLE", (naming.output, _zeros(state)), ())]
    start = CallOnceOptions(init_subgraph=Graph(f"{container}_start", (), (), tuple(clearing)))
    graph = substituted(graph, values)
    return replace(graph, layers=(Layer("CALL_ONCE", (), (), start), *first, *graph.layers, *last))


def _handle(name: str, container: str) -> Layer:
    options = VarHandleOptions(container=container, shared_name=name)
    return Layer("VAR_HANDLE", (), (Tensor(f"{name}/handle", DType.RESOURCE, ()),), options)


def _zeros(state: Tensor) -> Tensor:
    zero = state.quantization.zero_points[0] if state.quantization else 0
    return replace(holding(np.full(state.shape, zero), state), name=f"{state.name}/zeros")


def require_written(graph: Graph, states: frozenset[Tensor]) -> None:
    """State that nothing writes would be zero for ever."""
    uses = ((layer, tensor) for layer in graph.layers for tensor in layer.operands)
    written = {tensor for layer, tensor in uses if tensor in states and _may_write(layer, tensor)}
    for state in graph.tensors():
        if state in states and state not in written:
            raise UsageError(
                f"Nothing writes the state {state.name!r}, so it would always be zero.",
                "Give it its next value with `update(state, value)`, or use a `constant`.",
            )


def _may_write(layer: Layer, state: Tensor) -> bool:
    emit = Lowering()
    emit.graph(Graph("", (), (), (layer,)))
    buffer = emit.view(state).buffer
    operands = (each for item in emit.body if isinstance(item, Step) for each in item.operands)
    # A layer that mcutool cannot run may be meant for another runtime.
    return bool(emit.refusals) or any(o.is_written and o.view.buffer is buffer for o in operands)
