"""The model as its author saw it: layers over single-assignment tensors. It knows no targets."""

from mcutool.ir.graph.dtype import DType
from mcutool.ir.graph.graph import Graph, Layer, Origin
from mcutool.ir.graph.tensor import Array, Quantization, Shape, Tensor, short_name

__all__ = [
    "Array",
    "DType",
    "Graph",
    "Layer",
    "Origin",
    "Quantization",
    "Shape",
    "Tensor",
    "short_name",
]
