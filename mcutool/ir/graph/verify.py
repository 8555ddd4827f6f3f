"""The rules that every graph obeys, whether it came from a file, the builder or a pass."""

from collections.abc import Iterator

from mcutool.ir.graph.custom import MappedOptions
from mcutool.ir.graph.graph import Graph
from mcutool.ir.graph.tensor import Tensor


def find_faults(graph: Graph) -> Iterator[str]:
    """Describes each way in which `graph`, or one nested in it, is not well formed."""
    for each in graph.walk():
        yield from _dataflow_faults(each)
        for tensor in each.tensors():
            if fault := _tensor_fault(tensor):
                yield f"tensor {tensor.label} {fault}"


def _dataflow_faults(graph: Graph) -> Iterator[str]:
    defined = {tensor for tensor in graph.tensors() if tensor.is_constant or tensor.is_variable}
    for tensor in graph.inputs:
        if tensor in defined:
            yield f"input {tensor.label} is listed twice, or is a constant or a variable"
        defined.add(tensor)
    for layer in graph.layers:
        # Another's custom operator, such as Ethos-U's, may be handed its scratch memory this way.
        is_foreign = layer.operator == "CUSTOM" and not isinstance(layer.options, MappedOptions)
        for tensor in layer.operands:
            if tensor not in defined and not is_foreign:
                yield f"{layer.label} reads {tensor.label}, which nothing before it writes"
        for tensor in layer.outputs:
            if tensor in defined:
                yield f"{layer.label} writes {tensor.label}, which already has a value"
            defined.add(tensor)
    for tensor in graph.outputs:
        if tensor not in defined:
            yield f"nothing writes the output {tensor.label}"


def _tensor_fault(tensor: Tensor) -> str | None:
    if any(extent < 0 for extent in tensor.shape):
        return f"has a negative size in its shape {list(tensor.shape)}"
    is_plain = not (tensor.encoding or tensor.dtype.is_opaque)
    if is_plain and tensor.nbytes != tensor.dtype.nbytes(tensor.size):
        return f"is {tensor.describe()} but holds {tensor.nbytes} bytes"
    return None
