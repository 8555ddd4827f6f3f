"""Squashed layers: custom layers that carry a subnet of ordinary ones.

A subnet's inputs and outputs are the very tensors of the layer that carries it, so its layers can
stand in that layer's place as they are.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mcutool.ir.graph.graph import Graph, Layer
from mcutool.ir.graph.options import CustomOptions
from mcutool.ir.graph.tensor import Tensor


class SquashedOptions(CustomOptions):
    """Those of the custom layer that carries a subnet."""

    name: str = "MCUTOOL_SUBNET"
    subnet: Graph | None = None


def squashed_layer(subnet: Graph) -> Layer:
    return Layer("CUSTOM", subnet.inputs, subnet.outputs, SquashedOptions(subnet=subnet))


def subnet_of(layer: Layer) -> Graph | None:
    """The graph that a squashed layer carries, or None for any other layer."""
    return layer.options_as(SquashedOptions).subnet


def is_squashed(graph: Graph) -> bool:
    """Whether any layer is, at any depth."""
    return any(subnet_of(layer) for each in graph.walk() for layer in each.layers)


def inline_subnets(graph: Graph) -> Graph:
    """Puts each subnet's layers in its squashed layer's place. They keep their origins."""
    if not is_squashed(graph):
        return graph
    graph = graph.map_nested(inline_subnets)
    return replace(graph, layers=tuple(_inlined(graph)))


def _inlined(graph: Graph) -> Iterator[Layer]:
    outside = defaultdict(list)
    for tensor in graph.tensors():
        outside[tensor.name].append(tensor)

    def shared(tensor: Tensor) -> Tensor:
        """A file holds a constant twice if layers both in and out of the subnet read it."""
        return next((t for t in outside[tensor.name] if _is_same_constant(t, tensor)), tensor)

    for layer in graph.layers:
        if subnet := subnet_of(layer):
            for inner in subnet.layers:
                yield replace(inner, inputs=tuple(t and shared(t) for t in inner.inputs))
        else:
            yield layer


def _is_same_constant(a: Tensor, b: Tensor) -> bool:
    if a.data is None or b.data is None or a.is_variable or b.is_variable:
        return False
    is_alike = (a.dtype, a.shape, a.quantization) == (b.dtype, b.shape, b.quantization)
    return is_alike and np.array_equal(a.data.ravel().view(np.uint8), b.data.ravel().view(np.uint8))
