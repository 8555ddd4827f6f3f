"""Holds a graph to the limits, in time that grows only with what a file stores of it."""

from collections.abc import Iterable
from typing import NamedTuple

from mcutool.ir.graph.graph import Graph
from mcutool.ir.graph.tensor import Tensor, short_name
from mcutool.support import limits


class _Size(NamedTuple):
    """Of a graph with all that it runs. One that is called twice is compiled and counted twice."""

    layers: int
    tensors: int
    levels: int


def check_size(graph: Graph, subject: str = "The model") -> None:
    sizes: dict[Graph, _Size] = {}

    def measure(each: Graph, depth: int) -> _Size:
        limits.NESTING.check(depth + (sizes[each].levels if each in sizes else 0), subject)
        if each not in sizes:
            tensors = each.tensors()
            for tensor in tensors:
                check_rank(tensor.name, tensor.rank)
            nested = [measure(g, depth + 1) for layer in each.layers for g in layer.subgraphs]
            sizes[each] = _Size(
                len(each.layers) + sum(size.layers for size in nested),
                len(tensors) + sum(size.tensors for size in nested),
                max((size.levels + 1 for size in nested), default=0),
            )
        return sizes[each]

    whole = measure(graph, 0)
    limits.LAYERS.check(whole.layers, subject)
    limits.TENSORS.check(whole.tensors, subject)


def check_rank(name: str, rank: int) -> None:
    limits.RANK.check(rank, f"The tensor {short_name(name)!r}")


def weight_bytes(graph: Graph) -> int:
    """The bytes of the graph's constants, with those of its nested graphs."""
    return constant_bytes(tensor for each in graph.walk() for tensor in each.tensors())


def constant_bytes(tensors: Iterable[Tensor]) -> int:
    return sum(tensor.nbytes for tensor in set(tensors) if tensor.is_constant)
