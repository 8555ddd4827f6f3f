"""Which layers use which variables, since a variable must live in one part."""

from collections.abc import Collection, Hashable
from dataclasses import replace

from mcutool.ir.graph import DType, Graph, Layer, Tensor
from mcutool.ir.graph.options import VarHandleOptions
from mcutool.transforms.passes.dead import remove_dead_layers

Variable = Tensor | VarHandleOptions
"""A recurrent layer's state, or the name of a resource variable."""


def variable_name(variable: Variable) -> str:
    return variable.name if isinstance(variable, Tensor) else variable.shared_name


def variables_used(graph: Graph) -> dict[Layer, tuple[Variable, ...]]:
    """The variables that each layer uses, in its nested graphs too. Naming one is not a use."""
    handles: dict[Hashable, tuple[Variable, ...]] = {}
    used = {}
    for layer in graph.layers:
        found: list[Variable] = [tensor for tensor in layer.operands if tensor.is_variable]
        found += (each for tensor in layer.operands for each in handles.get(tensor, ()))
        for nested in layer.subgraphs:
            found += (each for uses in variables_used(nested).values() for each in uses)
        used[layer] = named = tuple(dict.fromkeys(found))
        if layer.operator == "VAR_HANDLE":
            named = (layer.options_as(VarHandleOptions),)
        handles |= {tensor: named for tensor in layer.outputs if tensor.dtype is DType.RESOURCE}
    return used


def is_initialiser(layer: Layer) -> bool:
    """Whether it is a CALL_ONCE that sets each variable by itself, and so can be shared out."""
    return layer.operator == "CALL_ONCE" and all(
        inner.operator in ("VAR_HANDLE", "ASSIGN_VARIABLE") or not inner.has_effects
        for graph in layer.subgraphs
        for inner in graph.layers
    )


def initialising(layer: Layer, variables: Collection[Variable]) -> Layer:
    """An initialiser that sets only `variables`."""

    def narrow(graph: Graph) -> Graph:
        uses = variables_used(graph)
        kept = [each for each in graph.layers if all(v in variables for v in uses[each])]
        read = {tensor for each in kept for tensor in each.operands}
        kept = [each for each in kept if each.operator != "VAR_HANDLE" or each.output in read]
        return remove_dead_layers(replace(graph, layers=tuple(kept)))

    return layer.map_subgraphs(narrow)
